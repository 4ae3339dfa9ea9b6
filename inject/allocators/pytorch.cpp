#include "inject/allocators/pytorch.hpp"

#include "inject/allocators/blocks.hpp"
#include "inject/host/redirect.hpp"
#include "inject/host/log.hpp"

namespace memtally {
namespace {

constexpr const char* usage_symbol = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE";
constexpr const char* refusal_symbol = "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE";

/// c10::Device.
struct TorchDevice {
  static constexpr std::int8_t cuda = 1;
  std::int8_t type;
  std::int8_t index;
};

void (*report_usage)(void*, std::int64_t, std::size_t, std::size_t, TorchDevice) = nullptr;
void (*report_refusal)(std::int64_t, std::size_t, std::size_t, TorchDevice) = nullptr;
std::atomic<const LoadedModule*> allocator_module{nullptr};

// Both run under the allocator's lock, which gives their events the right order.
void on_usage(void* pointer, std::int64_t change, std::size_t in_use, std::size_t reserved,
              TorchDevice device) {
  record([&](Recorder& recorder) {
    if (device.type != TorchDevice::cuda) return;
    if (change < 0) return blocks_returned(recorder, Allocator::pytorch, address_of(pointer));
    block_taken(recorder, Allocator::pytorch, recorder.devices.by_ordinal(device.index), address_of(pointer),
                static_cast<std::uint64_t>(change), recorder.stacks.capture());
  });
  report_usage(pointer, change, in_use, reserved, device);
}

void on_refusal(std::int64_t bytes, std::size_t in_use, std::size_t reserved, TorchDevice device) {
  record([&](Recorder& recorder) {
    if (device.type != TorchDevice::cuda) return;
    block_refused(recorder, Allocator::pytorch, recorder.devices.by_ordinal(device.index),
                  static_cast<std::uint64_t>(bytes), recorder.stacks.capture());
  });
  report_refusal(bytes, in_use, reserved, device);
}

}  // namespace

void hook_if_pytorch(const LoadedModule& module) {
  if (allocator_module != nullptr || !module.file_name().starts_with("libc10_cuda")) return;
  // A slot that is bound lazily does not lead to the original yet.
  for (const LoadedModule& other : loaded_modules()) {
    if (!other.file_name().starts_with("libc10.") && !other.file_name().starts_with("libc10-")) continue;
    report_usage =
        at_address<std::remove_pointer_t<decltype(report_usage)>>(find_export(other, usage_symbol).address);
    report_refusal = at_address<std::remove_pointer_t<decltype(report_refusal)>>(
        find_export(other, refusal_symbol).address);
  }
  const std::array<Redirection, 2> hooks{{{usage_symbol, on_usage}, {refusal_symbol, on_refusal}}};
  // The report notices that no block was seen, whatever the reason.
  if (report_usage == nullptr || report_refusal == nullptr ||
      !redirect_imports_of(at_address<void>(module.begin), hooks))
    log::detail("cannot hook " + module.path);
  allocator_module = new LoadedModule(module);
}

bool has_met_pytorch() { return allocator_module != nullptr; }

void book_if_tensor(Recorder& recorder, const event::Allocation& block) {
  const LoadedModule* module = allocator_module;
  if (module != nullptr && module->contains(recorder.stacks.innermost_pc(block.stack)))
    block_taken(recorder, Allocator::pytorch, block.device, block.key, block.bytes, block.stack);
}

}  // namespace memtally
