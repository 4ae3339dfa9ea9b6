// Memory that belongs to a context and is known by its address: plain, pitched, managed, pinned and imported.
#include <array>

#include "inject/cuda/decoders/decoder.hpp"

namespace memtally {
namespace {

Request request_in_context(const Call& call, MemoryKind kind, std::uint64_t bytes) {
  return {.kind = kind, .bytes = bytes, .scope = call.scope(), .flags = event::Allocation::ends_with_context};
}

template <MemoryKind kind>
void allocate(const Call& call) {
  const auto [pointer, bytes] = call.arguments<CUdeviceptr*, std::size_t>();
  call.record_allocation(request_in_context(call, kind, bytes), pointer);
}

void allocate_pitched(const Call& call) {
  const auto [pointer, pitch, width, height] =
      call.arguments<CUdeviceptr*, std::size_t*, std::size_t, std::size_t>();
  std::uint64_t bytes = 0;
  const std::uint64_t row = call.succeeded() ? *pitch : width;
  if (__builtin_mul_overflow(row, height, &bytes)) bytes = UINT64_MAX;
  call.record_allocation(request_in_context(call, MemoryKind::device, bytes), pointer);
}

void allocate_pinned(const Call& call) {
  const auto [pointer, bytes] = call.arguments<void**, std::size_t>();
  call.record_allocation(request_in_context(call, MemoryKind::pinned, bytes), pointer);
}

void register_host(const Call& call) {
  const auto [pointer, bytes] = call.arguments<void*, std::size_t>();
  call.record_allocation(request_in_context(call, MemoryKind::pinned, bytes), &pointer);
}

void record_import(const Call& call, CUdeviceptr pointer, std::uint64_t bytes) {
  Request request = request_in_context(call, MemoryKind::device, bytes);
  request.flags |= event::Allocation::imported;
  call.record_allocation(request, &pointer);
}

void open_ipc_handle(const Call& call) {
  if (!call.succeeded()) return;
  const CUdeviceptr pointer = *call.argument<CUdeviceptr*>();
  CUdeviceptr base = 0;
  std::size_t bytes = 0;
  call.recorder().driver.address_range(&base, &bytes, pointer);
  record_import(call, pointer, bytes);
  call.record_share(pointer, call.argument<CUdeviceptr*, CUipcMemHandle>());
}

void map_external_buffer(const Call& call) {
  const auto [pointer, memory, buffer] =
      call.arguments<CUdeviceptr*, CUexternalMemory, const CUDA_EXTERNAL_MEMORY_BUFFER_DESC*>();
  if (call.succeeded()) record_import(call, *pointer, buffer->size);
}

template <class Pointer>
void begin_free(const Call& call) {
  call.begin_free(Space::pointer, call.argument<Pointer>());
}

void end_free_of_block(const Call& call) {
  end_free(call);
  call.record_if_invalid_free();
}

void begin_close_ipc_handle(const Call& call) {
  begin_measuring(call);
  begin_free<CUdeviceptr>(call);
}

}  // namespace

std::span<const Decoder> pointer_decoders() {
  static constexpr auto rows = std::to_array<Decoder>({
      {"cuMemAlloc_v2", nullptr, allocate<MemoryKind::device>},
      {"cuMemAllocPitch_v2", nullptr, allocate_pitched},
      {"cuMemAllocManaged", nullptr, allocate<MemoryKind::managed>},
      {"cuMemAllocHost_v2", nullptr, allocate_pinned},
      {"cuMemHostAlloc", nullptr, allocate_pinned},
      {"cuMemHostRegister", nullptr, register_host},
      {"cuMemHostRegister_v2", nullptr, register_host},
      {"cuIpcOpenMemHandle", begin_measuring, end_import<open_ipc_handle>},
      {"cuIpcOpenMemHandle_v2", begin_measuring, end_import<open_ipc_handle>},
      {"cuExternalMemoryGetMappedBuffer", begin_measuring, end_import<map_external_buffer>},
      {"cuMemFree_v2", begin_free<CUdeviceptr>, end_free_of_block},
      {"cuIpcCloseMemHandle", begin_close_ipc_handle, end_import<end_free>},
      {"cuMemFreeHost", begin_free<void*>, end_free_of_block},
      {"cuMemHostUnregister", begin_free<void*>, end_free},
  });
  return rows;
}

}  // namespace memtally
