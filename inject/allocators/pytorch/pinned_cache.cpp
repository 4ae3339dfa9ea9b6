#include "inject/allocators/pytorch/pinned_cache.hpp"

#include "inject/cuda/recorder.hpp"
#include "inject/host/redirect.hpp"

namespace memtally {
namespace {

/// This is at::getHostAllocator, which only reads an array.
constexpr const char* host_allocator_symbol = "_ZN2at16getHostAllocatorEN3c1010DeviceTypeE";

/// This has the layout of c10::DataPtr.
struct TorchDataPointer {
  void* data;
  std::array<void*, 3> context_deleter_and_device;
};

TorchDataPointer (*allocate_pinned_tensor)(void* self, std::size_t bytes) = nullptr;

TorchDataPointer on_pinned_request(void* self, std::size_t bytes) {
  const TorchDataPointer block = allocate_pinned_tensor(self, bytes);
  if (block.data != nullptr)
    record([&](Recorder& recorder) {
      recorder.emitter.push(event::PinnedRequest{address_of(block.data), bytes});
    });
  return block;
}

}  // namespace

void hook_pinned_cache() {
  constexpr std::int8_t cuda = 1;
  // In the vtable of c10::Allocator, allocate() follows the two forms of the destructor.
  constexpr std::size_t allocate_offset = 2 * sizeof(void*);
  if (allocate_pinned_tensor != nullptr) return;
  for (const LoadedModule& module : loaded_modules()) {
    if (!module.file_name().starts_with("libtorch_cpu")) continue;
    auto* const find_allocator =
        at_address<void*(std::int8_t)>(find_export(module, host_allocator_symbol).address);
    const void* allocator = find_allocator != nullptr ? find_allocator(cuda) : nullptr;
    if (allocator == nullptr) return;
    const std::uintptr_t slot = field_of<std::uintptr_t>(address_of(allocator), 0) + allocate_offset;
    allocate_pinned_tensor =
        at_address<TorchDataPointer(void*, std::size_t)>(field_of<std::uintptr_t>(slot, 0));
    redirect_slot(slot, reinterpret_cast<std::uintptr_t>(&on_pinned_request));
    return;
  }
}

}  // namespace memtally
