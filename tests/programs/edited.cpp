// One program in two versions. The second has a new line among the old ones, a larger block, and one less.
#include "tests/programs/scenario.hpp"

namespace {

[[gnu::noinline]] void set_up() {
  CUdeviceptr block = 0;
#ifndef SECOND_VERSION
  OK(cuMemAlloc(&block, 10 * mib));
  OK(cuMemAlloc(&block, 20 * mib));
  OK(cuMemAlloc(&block, 30 * mib));
#else
  OK(cuMemAlloc(&block, 5 * mib)), MARK_LINE("new");
  OK(cuMemAlloc(&block, 10 * mib));
  OK(cuMemAlloc(&block, 64 * mib)), MARK_LINE("larger");
  OK(cuMemAlloc(&block, 30 * mib));
#endif
}

}  // namespace

SCENARIO(edited) {
  start_cuda();
  set_up();
#ifndef SECOND_VERSION
  allocate(2 * mib);
#endif
}
