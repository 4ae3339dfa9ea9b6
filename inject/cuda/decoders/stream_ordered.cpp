// Stream-ordered allocations. They belong to their pool, and outlive any context.
#include <array>

#include "inject/cuda/decoders/decoder.hpp"

namespace memtally {
namespace {

/// `handle` is null for the GPU's current pool.
void allocate_in_stream(const Call& call, const CUdeviceptr* pointer, std::uint64_t bytes,
                        CUmemoryPool handle, CUstream stream) {
  Recorder& recorder = call.recorder();
  if (call.succeeded() && *pointer == 0) return;
  // During a capture the call only adds a node, whose memory is counted at each launch of its graph.
  if (call.succeeded() && call.is_capturing(stream)) {
    recorder.graphs.node_captured(call.explicit_stream(stream), recorder.stacks.capture());
    return;
  }

  const CallScope scope = call.scope(stream);
  if (call.succeeded() && handle == nullptr) handle = recorder.pools.current(scope.device, *pointer);
  const Pools::Pool* pool = call.succeeded() && handle != nullptr ? &recorder.pools.granted(handle, *pointer)
                                                                  : recorder.pools.find(handle);

  const Request request{.bytes = bytes, .scope = scope, .pool = pool != nullptr ? pool->id : 0};
  call.record_allocation(pool != nullptr ? request.at(pool->location) : request, pointer);
  if (call.succeeded() && pool != nullptr && !pool->has_granted.load(std::memory_order_relaxed) &&
      !pool->has_granted.exchange(true))
    call.footprint().pool_first_used(pool->location.device);
}

void allocate_from_current_pool(const Call& call) {
  const auto [pointer, bytes, stream] = call.arguments<CUdeviceptr*, std::size_t, CUstream>();
  allocate_in_stream(call, pointer, bytes, nullptr, stream);
}

void allocate_from_pool(const Call& call) {
  const auto [pointer, bytes, pool, stream] =
      call.arguments<CUdeviceptr*, std::size_t, CUmemoryPool, CUstream>();
  allocate_in_stream(call, pointer, bytes, pool, stream);
}

void begin_free_in_stream(const Call& call) { call.begin_free(Space::pointer, call.argument<CUdeviceptr>()); }

/// During a capture the call only adds a node, so the free is taken back. The stream is not asked about a
/// capture at the entry, because it is not yet known to be valid then.
void end_free_in_stream(const Call& call) {
  CUstream stream = call.explicit_stream(call.argument<CUdeviceptr, CUstream>());
  const bool is_captured = call.succeeded() && call.is_capturing(stream);
  call.end_free(call.succeeded() && !is_captured);
  call.record_if_invalid_free();
  if (is_captured) call.recorder().graphs.node_captured(stream, call.recorder().stacks.capture());
}

void create_pool(const Call& call) {
  const auto [pool, properties] = call.arguments<CUmemoryPool*, const CUmemPoolProps*>();
  if (call.succeeded()) call.recorder().pools.created(*pool, *properties);
}

void begin_destroy_pool(const Call& call) { call.recorder().pools.destroying(call.argument<CUmemoryPool>()); }

void forget_current_pools(const Call& call) { call.recorder().pools.forget_current(); }

void import_pointer(const Call& call) {
  if (!call.succeeded()) return;
  Recorder& recorder = call.recorder();
  const CUdeviceptr* pointer = call.argument<CUdeviceptr*>();
  Request request{.scope = call.scope(), .flags = event::Allocation::imported};
  request.bytes = recorder.driver.attribute_of<std::size_t>(*pointer, CU_POINTER_ATTRIBUTE_RANGE_SIZE);
  call.record_allocation(request.at(location_of(recorder.driver, recorder.devices, *pointer)), pointer);
  call.record_share(*pointer, *call.argument<CUdeviceptr*, CUmemoryPool, const CUmemPoolPtrExportData*>());
}

}  // namespace

std::span<const Decoder> pool_decoders() {
  static constexpr auto rows = std::to_array<Decoder>({
      {"cuMemAllocAsync", nullptr, allocate_from_current_pool},
      {"cuMemAllocAsync_ptsz", nullptr, allocate_from_current_pool},
      {"cuMemAllocFromPoolAsync", nullptr, allocate_from_pool},
      {"cuMemAllocFromPoolAsync_ptsz", nullptr, allocate_from_pool},
      {"cuMemFreeAsync", begin_free_in_stream, end_free_in_stream},
      {"cuMemFreeAsync_ptsz", begin_free_in_stream, end_free_in_stream},
      {"cuMemPoolCreate", nullptr, create_pool},
      {"cuMemPoolDestroy", begin_destroy_pool, forget_current_pools},
      {"cuDeviceSetMemPool", forget_current_pools, forget_current_pools},
      {"cuMemSetMemPool", forget_current_pools, forget_current_pools, Decoder::newer},
      {"cuMemPoolImportPointer", begin_measuring, end_import<import_pointer>},
  });
  return rows;
}

}  // namespace memtally
