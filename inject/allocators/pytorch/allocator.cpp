// Follows PyTorch's caching allocator, through the two calls by which it reports to PyTorch's own profiler.
#include <utility>

#include "inject/allocators/adapter.hpp"
#include "inject/allocators/pytorch/model_watcher.hpp"
#include "inject/allocators/pytorch/pinned_cache.hpp"
#include "inject/host/dynamic_section.hpp"
#include "inject/host/log.hpp"
#include "inject/host/redirect.hpp"
#include "schema/base/process.hpp"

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

// This is c10::GradMode::is_enabled, which reads a variable of the calling thread.
constexpr const char* grad_mode_symbol = "_ZN3c108GradMode10is_enabledEv";

// The allocator reports the size of a block, which may be up to a mebibyte more than was asked for. But just
// before, it passes the request to roundup_power2_divisions(size_t), which PyTorch 2.9 moved into libc10.
// Requests below 512 bytes do not come by there.
constexpr std::array rounding_symbols{
    "_ZN3c1016CachingAllocator26AcceleratorAllocatorConfig24roundup_power2_divisionsEm",
    "_ZN3c104cuda20CUDACachingAllocator19CUDAAllocatorConfig24roundup_power2_divisionsEm"};

thread_local std::size_t requested_bytes = 0;
std::size_t (*divisions_for)(std::size_t) = nullptr;
bool (*is_grad_enabled)() = nullptr;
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

/// PyTorch has read its variables by the time that it hands out its first block.
void record_settings(Recorder& recorder) {
  static std::atomic<bool> is_recorded{false};
  if (is_recorded.load(std::memory_order_relaxed) || is_recorded.exchange(true)) return;
  std::string settings = environment("PYTORCH_CUDA_ALLOC_CONF");
  if (settings.empty()) settings = environment("PYTORCH_ALLOC_CONF");
  if (settings.empty()) return;
  recorder.emitter.push(
      event::AllocatorSettings{pytorch_adapter.pool_name(recorder), recorder.emitter.intern(settings)});
}

BlockDetails details_of_new_block(Recorder& recorder, CUstream stream) {
  return {.stream = stream,
          .label = running_module(recorder),
          .grad_enabled = is_grad_enabled != nullptr && is_grad_enabled(),
          .requested_bytes = std::exchange(requested_bytes, 0)};
}

std::size_t on_rounding(std::size_t bytes) {
  requested_bytes = bytes;
  return divisions_for(bytes);
}

/// Without this hook, the sizes of requests are estimated from those of their blocks.
void hook_rounding(const LoadedModule& module, const LoadedModule& libc10) {
  for (const auto& [symbol, home] :
       {std::pair(rounding_symbols[0], &libc10), std::pair(rounding_symbols[1], &module)}) {
    const std::uintptr_t original = find_export(*home, symbol).address;
    if (divisions_for != nullptr || original == 0 || !imports_symbol(at_address<void>(module.begin), symbol))
      continue;
    divisions_for = at_address<std::size_t(std::size_t)>(original);
    const std::array<Redirection, 1> hook{{{symbol, on_rounding}}};
    redirect_imports_of(at_address<void>(module.begin), hook);
  }
}

// These two run under the allocator's lock, which puts their events in the right order.
void on_usage(void* pointer, std::int64_t change, std::size_t in_use, std::size_t reserved,
              TorchDevice device) {
  record([&](Recorder& recorder) {
    if (device.type != TorchDevice::cuda) return;
    if (change < 0) {
      AllocatorAdapter::tell_size(recorder, address_of(pointer), [&] {
        return std::pair(recorder.devices.by_ordinal(device.index), static_cast<std::uint64_t>(-change));
      });
      pytorch_adapter.block_returned(recorder, address_of(pointer));
    } else {
      record_settings(recorder);
      pytorch_adapter.block_taken(recorder, recorder.devices.by_ordinal(device.index), address_of(pointer),
                                  static_cast<std::uint64_t>(change), recorder.stacks.capture(),
                                  details_of_new_block(recorder, stream_on(device)));
    }
  });
  report_usage(pointer, change, in_use, reserved, device);
}

void on_refusal(std::int64_t bytes, std::size_t in_use, std::size_t reserved, TorchDevice device) {
  requested_bytes = 0;
  record([&](Recorder& recorder) {
    if (device.type != TorchDevice::cuda) return;
    pytorch_adapter.block_refused(recorder, recorder.devices.by_ordinal(device.index),
                                  static_cast<std::uint64_t>(bytes), recorder.stacks.capture());
  });
  report_refusal(bytes, in_use, reserved, device);
}

void hook_pytorch(const LoadedModule& module) {
  if (module.file_name().starts_with("libtorch") || module.file_name().starts_with("libc10_cuda"))
    hook_pinned_cache();
  if (allocator_module != nullptr || !module.file_name().starts_with("libc10_cuda")) return;
  // The originals are looked up in libc10, because an import slot that is bound lazily does not hold them
  // yet.
  for (const LoadedModule& other : loaded_modules()) {
    if (!other.file_name().starts_with("libc10.") && !other.file_name().starts_with("libc10-")) continue;
    report_usage =
        at_address<std::remove_pointer_t<decltype(report_usage)>>(find_export(other, usage_symbol).address);
    report_refusal = at_address<std::remove_pointer_t<decltype(report_refusal)>>(
        find_export(other, refusal_symbol).address);
    is_grad_enabled = at_address<bool()>(find_export(other, grad_mode_symbol).address);
    hook_rounding(module, other);
  }
  current_torch_stream =
      at_address<TorchStream(std::int8_t)>(find_export(module, current_stream_symbol).address);
  handle_of_torch_stream =
      at_address<CUstream(const TorchStream*)>(find_export(module, stream_handle_symbol).address);
  const std::array<Redirection, 2> hooks{{{usage_symbol, on_usage}, {refusal_symbol, on_refusal}}};
  // No warning is needed here, since the report warns whenever PyTorch held memory and showed no block.
  if (report_usage == nullptr || report_refusal == nullptr ||
      !redirect_imports_of(at_address<void>(module.begin), hooks)) {
    log::detail("cannot hook " + module.path);
  } else {
    AllocatorAdapter::is_any_hooked = true;
  }
  allocator_module = new LoadedModule(module);
}

/// On its cudaMallocAsync back end, PyTorch has no cache and calls neither hook. Each block that it takes
/// from the driver is then a tensor, which ends when that block is freed.
void record_if_tensor(Recorder& recorder, const event::Allocation& block) {
  const LoadedModule* module = allocator_module;
  if (module != nullptr && module->contains(recorder.stacks.innermost_pc(block.stack)))
    pytorch_adapter.block_taken(recorder, block.device, block.key, block.bytes, block.stack,
                                details_of_new_block(recorder, nullptr));
}

}  // namespace
}  // namespace memtally
