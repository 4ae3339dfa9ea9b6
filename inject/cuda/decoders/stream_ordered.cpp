// Stream-ordered allocations. They belong to their pool, and outlive any context.
#include <array>

#include "inject/cuda/call.hpp"

namespace memtally {
namespace {

void allocate(const Call& call, const CUdeviceptr* pointer, std::uint64_t bytes, CUmemoryPool handle,
              CUstream stream) {
  Recorder& recorder = call.recorder();
  if (call.succeeded() && *pointer == 0) return;
  // During a capture this only adds a node, which counts at each launch of its graph.
  if (call.succeeded() && call.is_captured(stream))
    return recorder.graphs.node_captured(recorder.stacks.capture());

  const Place place = call.place(stream);
  if (call.succeeded() && handle == nullptr) handle = recorder.pools.current(place.device, *pointer);
  const Pools::Pool* pool = call.succeeded() && handle != nullptr ? &recorder.pools.granted(handle, *pointer)
                                                                  : recorder.pools.find(handle);

  const Request request{.bytes = bytes, .place = place, .pool = pool != nullptr ? pool->id : 0};
  call.allocated(pool != nullptr ? request.in(pool->residence) : request, pointer);
}

void allocate_from_current_pool(const Call& call) {
  const auto& params = call.params<cuMemAllocAsync_params>();
  allocate(call, params.dptr, params.bytesize, nullptr, params.hStream);
}

void allocate_from_pool(const Call& call) {
  const auto& params = call.params<cuMemAllocFromPoolAsync_params>();
  allocate(call, params.dptr, params.bytesize, params.pool, params.hStream);
}

void begin_free(const Call& call) {
  call.begin_free(Space::pointer, call.params<cuMemFreeAsync_params>().dptr);
}

// A captured free only adds a node, so the pending free is called off. The stream is asked at the exit, when
// it is known to be one.
void end_free(const Call& call) {
  const bool captured = call.succeeded() && call.is_captured(call.params<cuMemFreeAsync_params>().hStream);
  call.settle_free(call.succeeded() && !captured);
  if (captured) call.recorder().graphs.node_captured(call.recorder().stacks.capture());
}

void create_pool(const Call& call) {
  const auto& params = call.params<cuMemPoolCreate_params>();
  if (call.succeeded()) call.recorder().pools.created(*params.pool, *params.poolProps);
}

void destroy_pool(const Call& call) {
  call.recorder().pools.destroying(call.params<cuMemPoolDestroy_params>().pool);
}

void choose_pool(const Call& call) { call.recorder().pools.forget_current(); }

void import_pointer(const Call& call) {
  if (!call.succeeded()) return;
  Recorder& recorder = call.recorder();
  const CUdeviceptr* pointer = call.params<cuMemPoolImportPointer_params>().ptr_out;
  Request request{.place = call.place(), .flags = event::Allocation::imported};
  request.bytes = recorder.driver.attribute_of<std::size_t>(*pointer, CU_POINTER_ATTRIBUTE_RANGE_SIZE);
  call.allocated(request.in(residence_of(recorder.driver, recorder.devices, *pointer)), pointer);
}

constexpr std::array pool_table{
    MEMTALLY_CALL(cuMemAllocAsync, nullptr, allocate_from_current_pool),
    MEMTALLY_CALL(cuMemAllocAsync_ptsz, nullptr, allocate_from_current_pool),
    MEMTALLY_CALL(cuMemAllocFromPoolAsync, nullptr, allocate_from_pool),
    MEMTALLY_CALL(cuMemAllocFromPoolAsync_ptsz, nullptr, allocate_from_pool),
    MEMTALLY_CALL(cuMemFreeAsync, begin_free, end_free),
    MEMTALLY_CALL(cuMemFreeAsync_ptsz, begin_free, end_free),
    MEMTALLY_CALL(cuMemPoolCreate, nullptr, create_pool),
    MEMTALLY_CALL(cuMemPoolDestroy, destroy_pool, choose_pool),
    MEMTALLY_CALL(cuDeviceSetMemPool, choose_pool, choose_pool),
    MEMTALLY_LATER_CALL(cuMemSetMemPool, choose_pool, choose_pool),
    MEMTALLY_CALL(cuMemPoolImportPointer, Call::begin_sharing, Call::end_sharing<import_pointer>),
};

}  // namespace

std::span<const CallDecoder> pool_calls() { return pool_table; }

}  // namespace memtally
