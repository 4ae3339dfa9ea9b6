// A server that loads a model, warms a cache and answers requests. Much is still allocated when it ends, but
// only one line leaks: the early return forgets a few KiB.
#include <chrono>
#include <map>
#include <thread>

#include "common.hpp"

namespace {

CUdeviceptr allocate(std::size_t bytes) {
  CUdeviceptr block = 0;
  check(cuMemAlloc(&block, bytes));
  return block;
}

void answer(int request, std::map<int, CUdeviceptr>& plans) {
  if (!plans.contains(request % 24)) plans[request % 24] = allocate(4 * mib);

  CUdeviceptr tokens = 0;
  check(cuMemAlloc(&tokens, 48 * kib));  // Leaks.
  const bool is_empty = request % 4 == 0;
  if (is_empty) return;

  const CUdeviceptr scratch = allocate(32 * mib);
  std::this_thread::sleep_for(std::chrono::milliseconds(2));
  check(cuMemFree(scratch));
  check(cuMemFree(tokens));
}

}  // namespace

int main() {
  start_cuda();
  for (int layer = 0; layer < 32; ++layer) allocate(64 * mib);
  std::map<int, CUdeviceptr> plans;
  for (int request = 0; request < 400; ++request) answer(request, plans);
}
