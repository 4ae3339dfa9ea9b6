// Records the Views of Kokkos, each with its label. tool.cpp, which Kokkos loads, calls the two functions at
// the end.
#include "inject/allocators/adapter.hpp"

namespace memtally {
namespace {

const AllocatorAdapter kokkos_adapter("Kokkos", {});

}  // namespace
}  // namespace memtally

extern "C" __attribute__((visibility("default"))) void memtally_view_taken(const char* label,
                                                                           const void* block,
                                                                           std::uint64_t bytes) {
  using namespace memtally;
  record([&](Recorder& recorder) {
    const TextId name = label != nullptr && *label != 0
                            ? recorder.emitter.intern("the View \"" + std::string(label) + "\"")
                            : 0;
    kokkos_adapter.block_taken(recorder, no_device, address_of(block), bytes,
                               recorder.stacks.with_label(recorder.stacks.capture(), name));
  });
}

extern "C" __attribute__((visibility("default"))) void memtally_view_returned(const void* block) {
  using namespace memtally;
  record([&](Recorder& recorder) { kokkos_adapter.block_returned(recorder, address_of(block)); });
}
