// Memory that belongs to a context and is known by its address: plain, pitched, managed, pinned and imported.
#include <array>

#include "inject/cuda/call.hpp"

namespace memtally {
namespace {

Request in_context(const Call& call, MemoryKind kind, std::uint64_t bytes) {
  return {.kind = kind, .bytes = bytes, .place = call.place(), .flags = event::Allocation::ends_with_context};
}

template <class Params, MemoryKind kind>
void allocate(const Call& call) {
  const auto& params = call.params<Params>();
  call.allocated(in_context(call, kind, params.bytesize), params.dptr);
}

void allocate_pitched(const Call& call) {
  const auto& params = call.params<cuMemAllocPitch_v2_params>();
  std::uint64_t bytes = 0;
  const std::uint64_t row = call.succeeded() ? *params.pPitch : params.WidthInBytes;
  if (__builtin_mul_overflow(row, params.Height, &bytes)) bytes = UINT64_MAX;
  call.allocated(in_context(call, MemoryKind::device, bytes), params.dptr);
}

template <class Params>
void allocate_pinned(const Call& call) {
  const auto& params = call.params<Params>();
  call.allocated(in_context(call, MemoryKind::pinned, params.bytesize), params.pp);
}

void register_host(const Call& call) {
  const auto& params = call.params<cuMemHostRegister_v2_params>();
  call.allocated(in_context(call, MemoryKind::pinned, params.bytesize), &params.p);
}

void import(const Call& call, CUdeviceptr pointer, std::uint64_t bytes) {
  Request request = in_context(call, MemoryKind::device, bytes);
  request.flags |= event::Allocation::imported;
  call.allocated(request, &pointer);
}

void open_ipc_handle(const Call& call) {
  if (!call.succeeded()) return;
  const CUdeviceptr pointer = *call.params<cuIpcOpenMemHandle_v2_params>().pdptr;
  CUdeviceptr base = 0;
  std::size_t bytes = 0;
  call.recorder().driver.address_range(&base, &bytes, pointer);
  import(call, pointer, bytes);
}

void map_external_buffer(const Call& call) {
  const auto& params = call.params<cuExternalMemoryGetMappedBuffer_params>();
  if (call.succeeded()) import(call, *params.devPtr, params.bufferDesc->size);
}

template <class Params>
void free_device(const Call& call) {
  call.begin_free(Space::pointer, call.params<Params>().dptr);
}

template <class Params>
void free_host(const Call& call) {
  call.begin_free(Space::pointer, call.params<Params>().p);
}

void close_ipc_handle(const Call& call) {
  Call::begin_sharing(call);
  free_device<cuIpcCloseMemHandle_params>(call);
}

constexpr auto allocate_plain = allocate<cuMemAlloc_v2_params, MemoryKind::device>;
constexpr auto allocate_managed = allocate<cuMemAllocManaged_params, MemoryKind::managed>;

constexpr std::array pointer_table{
    MEMTALLY_CALL(cuMemAlloc_v2, nullptr, allocate_plain),
    MEMTALLY_CALL(cuMemAllocPitch_v2, nullptr, allocate_pitched),
    MEMTALLY_CALL(cuMemAllocManaged, nullptr, allocate_managed),
    MEMTALLY_CALL(cuMemAllocHost_v2, nullptr, allocate_pinned<cuMemAllocHost_v2_params>),
    MEMTALLY_CALL(cuMemHostAlloc, nullptr, allocate_pinned<cuMemHostAlloc_params>),
    MEMTALLY_CALL(cuMemHostRegister, nullptr, register_host),
    MEMTALLY_CALL(cuMemHostRegister_v2, nullptr, register_host),
    MEMTALLY_CALL(cuIpcOpenMemHandle, Call::begin_sharing, Call::end_sharing<open_ipc_handle>),
    MEMTALLY_CALL(cuIpcOpenMemHandle_v2, Call::begin_sharing, Call::end_sharing<open_ipc_handle>),
    MEMTALLY_CALL(cuExternalMemoryGetMappedBuffer, Call::begin_sharing,
                  Call::end_sharing<map_external_buffer>),
    MEMTALLY_CALL(cuMemFree_v2, free_device<cuMemFree_v2_params>, Call::end_free),
    MEMTALLY_CALL(cuIpcCloseMemHandle, close_ipc_handle, Call::end_sharing<Call::end_free>),
    MEMTALLY_CALL(cuMemFreeHost, free_host<cuMemFreeHost_params>, Call::end_free),
    MEMTALLY_CALL(cuMemHostUnregister, free_host<cuMemHostUnregister_params>, Call::end_free),
};

}  // namespace

std::span<const CallDecoder> pointer_calls() { return pointer_table; }

}  // namespace memtally
