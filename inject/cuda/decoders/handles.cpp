// Memory from cuMemCreate, which lives until its last reference and its last mapping are gone.
#include <array>

#include "inject/cuda/decoders/decoder.hpp"

namespace memtally {
namespace {

using MemoryHandle = CUmemGenericAllocationHandle;

Request request_for_handle(const Call& call, const CUmemAllocationProp& properties, std::uint64_t bytes) {
  const MemoryLocation location = location_of(call.recorder().devices, properties.type, properties.location);
  return Request{.bytes = bytes, .scope = call.scope(), .space = Space::handle}.at(location);
}

void create_handle(const Call& call) {
  const auto [handle, bytes, properties] =
      call.arguments<MemoryHandle*, std::size_t, const CUmemAllocationProp*>();
  if (properties != nullptr) call.record_allocation(request_for_handle(call, *properties, bytes), handle);
}

void import_handle(const Call& call) {
  if (!call.succeeded()) return;
  const MemoryHandle* handle = call.argument<MemoryHandle*>();
  CUmemAllocationProp properties{};
  // A multicast object is imported by the same call. It has no properties, and no memory.
  if (call.recorder().driver.handle_properties(&properties, *handle) != CUDA_SUCCESS) return;
  Request request = request_for_handle(call, properties, 0);
  request.flags = event::Allocation::imported;
  call.record_allocation(request, handle);
}

void retain_handle(const Call& call) {
  const auto [handle, address] = call.arguments<MemoryHandle*, void*>();
  if (call.succeeded())
    call.recorder().emitter.push(event::Retain{.handle = *handle, .address = address_of(address)});
}

void map_handle(const Call& call) {
  const auto [address, bytes, offset, handle] =
      call.arguments<CUdeviceptr, std::size_t, std::size_t, MemoryHandle>();
  if (call.succeeded())
    call.recorder().emitter.push(
        event::Mapping{.time = now(), .handle = handle, .address = address, .bytes = bytes});
}

void begin_release(const Call& call) { call.begin_free(Space::handle, call.argument<MemoryHandle>()); }

void begin_unmap(const Call& call) {
  const auto [address, bytes] = call.arguments<CUdeviceptr, std::size_t>();
  call.begin_free(Space::mapping, address, bytes);
}

}  // namespace

std::span<const Decoder> handle_decoders() {
  static constexpr auto rows = std::to_array<Decoder>({
      {"cuMemCreate", nullptr, create_handle},
      {"cuMemImportFromShareableHandle", begin_measuring, end_import<import_handle>},
      {"cuMemRetainAllocationHandle", nullptr, retain_handle},
      {"cuMemMap", nullptr, map_handle},
      {"cuMemRelease", begin_release, end_free},
      {"cuMemUnmap", begin_unmap, end_free},
  });
  return rows;
}

}  // namespace memtally
