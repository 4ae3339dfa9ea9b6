// Calls that take no memory that NVML shows. Events are followed because they can pile up, and they and
// multicast objects because they are refused when the GPU is full.
#include <array>

#include "inject/cuda/decoders/decoder.hpp"

namespace memtally {
namespace {

void create_event(const Call& call) {
  if (call.succeeded()) call.record_handle(MemoryKind::event, *call.argument<CUevent*>(), call.scope());
  if (call.ran_out_of_memory()) call.record_if_refused("event", call.scope().device);
}

void destroy_event(const Call& call) { call.record_end_of_handle(call.argument<CUevent>()); }

template <class Handle>
void export_block(const Call& call) {
  const auto [handle, address] = call.arguments<const Handle*, CUdeviceptr>();
  if (call.succeeded()) call.record_share(address, *handle);
}

void build_multicast_object(const Call& call) {
  call.record_if_refused("multicast object", call.scope().device);
}

/// An allocator is hooked when its library first appears on a stack. Under a memory limit, PyTorch's can
/// refuse its very first request after no other driver call than a query of the free memory. And its cache of
/// pinned memory may be the first to need a context, after PyTorch has only counted the GPUs.
void look_for_allocators(const Call& call) { call.recorder().stacks.capture_caller(); }

}  // namespace

std::span<const Decoder> other_decoders() {
  static constexpr auto rows = std::to_array<Decoder>({
      {"cuEventCreate", nullptr, create_event},
      {"cuIpcOpenEventHandle", nullptr, create_event},
      {"cuEventDestroy_v2", destroy_event},
      {"cuIpcGetMemHandle", nullptr, export_block<CUipcMemHandle>},
      {"cuMemPoolExportPointer", nullptr, export_block<CUmemPoolPtrExportData>},
      {"cuMulticastCreate", nullptr, build_multicast_object, Decoder::newer},
      {"cuMulticastAddDevice", nullptr, build_multicast_object, Decoder::newer},
      {"cuMulticastBindMem", nullptr, build_multicast_object, Decoder::newer},
      {"cuMulticastBindMem_v2", nullptr, build_multicast_object, Decoder::newer},
      {"cuMulticastBindAddr", nullptr, build_multicast_object, Decoder::newer},
      {"cuMulticastBindAddr_v2", nullptr, build_multicast_object, Decoder::newer},
      {"cuMemGetInfo_v2", look_for_allocators},
      {"cuDeviceGetCount", look_for_allocators},
  });
  return rows;
}

}  // namespace memtally
