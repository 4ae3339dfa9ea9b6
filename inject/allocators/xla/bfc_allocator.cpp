// Follows tsl::BFCAllocator, from which JAX and TensorFlow cut their arrays, by replacing two entries of its
// vtable. Their positions differ between releases, so they are found by the symbols of the functions.
#include <algorithm>
#include <map>

#include "inject/allocators/adapter.hpp"
#include "inject/allocators/xla/running_function.hpp"
#include "inject/host/redirect.hpp"
#include "inject/host/symbol_table.hpp"

namespace memtally {
namespace {

constexpr const char* allocate_symbol = "_ZN3tsl12BFCAllocator11AllocateRawEmmRKNS_20AllocationAttributesE";
constexpr const char* deallocate_symbol = "_ZN3tsl12BFCAllocator13DeallocateRawEPv";
constexpr const char* allocated_size_symbol = "_ZNK3tsl12BFCAllocator13AllocatedSizeEPKv";

/// Each framework has a copy of the class in a library of its own.
struct BfcLibrary {
  std::span<const std::string_view> file_names;
  const AllocatorAdapter& adapter;
  bool is_hooked = false;
  void* (*allocate)(void* self, std::size_t alignment, std::size_t bytes, const void* attributes) = nullptr;
  void (*deallocate)(void* self, void* block) = nullptr;
  std::size_t (*allocated_size)(const void* self, const void* block) = nullptr;
};

/// The GPU of each instance that has handed out a block, or no_device for one of host memory.
struct BfcDevices {
  std::mutex mutex;
  LookupTable by_allocator;
};

BfcDevices& bfc_devices() {
  static auto* const devices = new BfcDevices;
  return *devices;
}

DeviceId device_of_arena(Recorder& recorder, const void* allocator, const void* block) {
  BfcDevices& known = bfc_devices();
  if (const auto device = known.by_allocator.find({address_of(allocator)}))
    return static_cast<DeviceId>(*device);
  const Driver& driver = recorder.driver;
  const bool is_on_gpu = driver.attribute_of<unsigned>(address_of(block), CU_POINTER_ATTRIBUTE_MEMORY_TYPE) ==
                         CU_MEMORYTYPE_DEVICE;
  const DeviceId device = is_on_gpu ? recorder.devices.by_ordinal(driver.attribute_of(
                                          address_of(block), CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, -1))
                                    : no_device;
  const std::scoped_lock lock(known.mutex);
  known.by_allocator.set({address_of(allocator)}, device);
  return device;
}

/// An instance that is refused its very first block has no GPU yet, and gets the thread's.
DeviceId device_of_refusal(Recorder& recorder, const void* allocator) {
  if (const auto device = bfc_devices().by_allocator.find({address_of(allocator)}))
    return static_cast<DeviceId>(*device);
  CUdevice current = 0;
  recorder.driver.current_device(&current);
  return recorder.devices.by_ordinal(current);
}

template <BfcLibrary& library>
void* on_bfc_allocate(void* self, std::size_t alignment, std::size_t bytes, const void* attributes) {
  void* block = library.allocate(self, alignment, bytes, attributes);
  if (bytes == 0) return block;
  record([&](Recorder& recorder) {
    const DeviceId device =
        block != nullptr ? device_of_arena(recorder, self, block) : device_of_refusal(recorder, self);
    if (device == no_device) return;
    const StackId stack = running_function() != 0 ? running_function() : recorder.stacks.capture();
    if (block == nullptr) return library.adapter.block_refused(recorder, device, bytes, stack);
    library.adapter.block_taken(recorder, device, address_of(block), library.allocated_size(self, block),
                                stack, {.requested_bytes = bytes});
  });
  return block;
}

template <BfcLibrary& library>
void on_bfc_deallocate(void* self, void* block) {
  record([&](Recorder& recorder) {
    if (block == nullptr) return;
    AllocatorAdapter::tell_size(recorder, address_of(block), [&] {
      return std::pair(device_of_arena(recorder, self, block), library.allocated_size(self, block));
    });
    if (bfc_devices().by_allocator.find({address_of(self)}).value_or(no_device) != no_device)
      library.adapter.block_returned(recorder, address_of(block));
  });
  library.deallocate(self, block);
}

template <BfcLibrary& library>
void hook_bfc(const LoadedModule& module) {
  const std::string file = module.file_name();
  if (library.is_hooked ||
      std::ranges::none_of(library.file_names, [&](std::string_view name) { return file.starts_with(name); }))
    return;
  SymbolsByName symbols;
  for_each_symbol_of(module, [&](std::string_view name, Export symbol) {
    if (name.find("BFCAllocator") != std::string_view::npos || is_about_pjrt(name))
      symbols.emplace(name, symbol);
  });
  const std::uintptr_t allocate = symbols[allocate_symbol].address;
  const std::uintptr_t deallocate = symbols[deallocate_symbol].address;
  const std::uintptr_t allocated_size = symbols[allocated_size_symbol].address;
  library.allocate = at_address<std::remove_pointer_t<decltype(library.allocate)>>(allocate);
  library.deallocate = at_address<std::remove_pointer_t<decltype(library.deallocate)>>(deallocate);
  library.allocated_size =
      at_address<std::remove_pointer_t<decltype(library.allocated_size)>>(allocated_size);
  // A subclass, such as TensorFlow's GPUBFCAllocator, has a vtable of its own. One that lacks any of the
  // three functions has a layout that is not known.
  for (const auto& [name, table] : symbols) {
    if (!name.starts_with("_ZTV") || slot_holding(table, allocated_size) == 0) continue;
    const std::uintptr_t allocate_slot = slot_holding(table, allocate);
    const std::uintptr_t deallocate_slot = slot_holding(table, deallocate);
    library.is_hooked |=
        allocate_slot != 0 && deallocate_slot != 0 &&
        redirect_slot(deallocate_slot, reinterpret_cast<std::uintptr_t>(&on_bfc_deallocate<library>)) &&
        redirect_slot(allocate_slot, reinterpret_cast<std::uintptr_t>(&on_bfc_allocate<library>));
  }
  if (!library.is_hooked) return;
  AllocatorAdapter::is_any_hooked = true;
  follow_compiled_functions(symbols);
}

constexpr auto jax_files =
    std::to_array<std::string_view>({"xla_cuda_plugin", "pjrt_c_api_gpu_plugin", "xla_extension"});
constexpr auto tensorflow_files = std::to_array<std::string_view>({"libtensorflow_framework"});

void hook_jax(const LoadedModule& module);
void hook_tensorflow(const LoadedModule& module);

const AllocatorAdapter jax_adapter("JAX", {hook_jax});
const AllocatorAdapter tensorflow_adapter("TensorFlow", {hook_tensorflow});
BfcLibrary jax_library{jax_files, jax_adapter};
BfcLibrary tensorflow_library{tensorflow_files, tensorflow_adapter};

void hook_jax(const LoadedModule& module) { hook_bfc<jax_library>(module); }

/// It may be another of TensorFlow's libraries that starts CUDA. Each of them depends on the one with the
/// allocator.
void hook_tensorflow(const LoadedModule& module) {
  if (!module.file_name().starts_with("libtensorflow")) return;
  for (const LoadedModule& other : loaded_modules()) hook_bfc<tensorflow_library>(other);
}

}  // namespace
}  // namespace memtally
