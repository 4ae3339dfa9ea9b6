// Follows PyTorch's caching allocator, through the two calls by which it reports to PyTorch's own profiler.
#include "inject/allocators/adapter.hpp"
#include "inject/host/dynamic_section.hpp"
#include "inject/host/log.hpp"
#include "inject/host/redirect.hpp"

namespace memtally {
namespace {

// These are c10::reportMemoryUsageToProfiler and c10::reportOutOfMemoryToProfiler, unchanged since
// PyTorch 2.1.
constexpr const char* usage_symbol = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE";
constexpr const char* refusal_symbol = "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE";

/// This has the layout of c10::Device.
struct TorchDevice {
  static constexpr std::int8_t cuda = 1;
  std::int8_t type;
  std::int8_t index;
};

/// This has the layout of c10::cuda::CUDAStream.
struct TorchStream {
  TorchDevice device;
  std::int64_t id;
};

// These are c10::cuda::getCurrentCUDAStream and CUDAStream::stream, which every PyTorch extension calls.
constexpr const char* current_stream_symbol = "_ZN3c104cuda20getCurrentCUDAStreamEa";
constexpr const char* stream_handle_symbol = "_ZNK3c104cuda10CUDAStream6streamEv";

TorchStream (*current_torch_stream)(std::int8_t device) = nullptr;
CUstream (*handle_of_torch_stream)(const TorchStream*) = nullptr;
void (*report_usage)(void*, std::int64_t, std::size_t, std::size_t, TorchDevice) = nullptr;
void (*report_refusal)(std::int64_t, std::size_t, std::size_t, TorchDevice) = nullptr;
std::atomic<const LoadedModule*> allocator_module{nullptr};

void hook_pytorch(const LoadedModule& module);
void record_if_tensor(Recorder& recorder, const event::Allocation& block);

const AllocatorAdapter pytorch_adapter("PyTorch", {hook_pytorch, record_if_tensor});

/// The hook is not told the block's stream, but tensors are allocated for the thread's current one. Neither
/// function takes the allocator's lock.
CUstream stream_on(TorchDevice device) {
  if (current_torch_stream == nullptr || handle_of_torch_stream == nullptr) return nullptr;
  const TorchStream stream = current_torch_stream(device.index);
  return handle_of_torch_stream(&stream);
}

// These two run under the allocator's lock, which puts their events in the right order.
void on_usage(void* pointer, std::int64_t change, std::size_t in_use, std::size_t reserved,
              TorchDevice device) {
  record([&](Recorder& recorder) {
    if (device.type != TorchDevice::cuda) return;
    if (change < 0) {
      pytorch_adapter.block_returned(recorder, address_of(pointer));
    } else {
      pytorch_adapter.block_taken(recorder, recorder.devices.by_ordinal(device.index), address_of(pointer),
                                  static_cast<std::uint64_t>(change), recorder.stacks.capture(),
                                  stream_on(device));
    }
  });
  report_usage(pointer, change, in_use, reserved, device);
}

void on_refusal(std::int64_t bytes, std::size_t in_use, std::size_t reserved, TorchDevice device) {
  record([&](Recorder& recorder) {
    if (device.type != TorchDevice::cuda) return;
    pytorch_adapter.block_refused(recorder, recorder.devices.by_ordinal(device.index),
                                  static_cast<std::uint64_t>(bytes), recorder.stacks.capture());
  });
  report_refusal(bytes, in_use, reserved, device);
}

void hook_pytorch(const LoadedModule& module) {
  if (allocator_module != nullptr || !module.file_name().starts_with("libc10_cuda")) return;
  // The originals are looked up in libc10, because an import slot that is bound lazily does not hold them
  // yet.
  for (const LoadedModule& other : loaded_modules()) {
    if (!other.file_name().starts_with("libc10.") && !other.file_name().starts_with("libc10-")) continue;
    report_usage =
        at_address<std::remove_pointer_t<decltype(report_usage)>>(find_export(other, usage_symbol).address);
    report_refusal = at_address<std::remove_pointer_t<decltype(report_refusal)>>(
        find_export(other, refusal_symbol).address);
  }
  current_torch_stream =
      at_address<TorchStream(std::int8_t)>(find_export(module, current_stream_symbol).address);
  handle_of_torch_stream =
      at_address<CUstream(const TorchStream*)>(find_export(module, stream_handle_symbol).address);
  const std::array<Redirection, 2> hooks{{{usage_symbol, on_usage}, {refusal_symbol, on_refusal}}};
  // No warning is needed here, since the report warns whenever PyTorch held memory and showed no block.
  if (report_usage == nullptr || report_refusal == nullptr ||
      !redirect_imports_of(at_address<void>(module.begin), hooks))
    log::detail("cannot hook " + module.path);
  allocator_module = new LoadedModule(module);
}

/// On its cudaMallocAsync back end, PyTorch has no cache and calls neither hook. Each block that it takes
/// from the driver is then a tensor, which ends when that block is freed.
void record_if_tensor(Recorder& recorder, const event::Allocation& block) {
  const LoadedModule* module = allocator_module;
  if (module != nullptr && module->contains(recorder.stacks.innermost_pc(block.stack)))
    pytorch_adapter.block_taken(recorder, block.device, block.key, block.bytes, block.stack);
}

}  // namespace
}  // namespace memtally
