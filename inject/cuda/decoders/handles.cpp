// cuMemCreate memory, which lives until its last reference and its last mapping are gone.
#include <array>

#include "inject/cuda/call.hpp"
#include "schema/process.hpp"

namespace memtally {
namespace {

Request request_for(const Call& call, const CUmemAllocationProp& properties, std::uint64_t bytes) {
  const Residence residence = residence_of(call.recorder().devices, properties.type, properties.location);
  return Request{.bytes = bytes, .place = call.place(), .space = Space::handle}.in(residence);
}

void create(const Call& call) {
  const auto& params = call.params<cuMemCreate_params>();
  if (params.prop != nullptr) call.allocated(request_for(call, *params.prop, params.size), params.handle);
}

void import(const Call& call) {
  if (!call.succeeded()) return;
  const CUmemGenericAllocationHandle* handle = call.params<cuMemImportFromShareableHandle_params>().handle;
  CUmemAllocationProp properties{};
  // A multicast object comes the same way. It has no properties, and no memory.
  if (call.recorder().driver.handle_properties(&properties, *handle) != CUDA_SUCCESS) return;
  Request request = request_for(call, properties, 0);
  request.flags = event::Allocation::imported;
  call.allocated(request, handle);
}

void retain(const Call& call) {
  const auto& params = call.params<cuMemRetainAllocationHandle_params>();
  if (call.succeeded())
    call.recorder().ring.push(event::Retain{.handle = *params.handle, .address = address_of(params.addr)});
}

void map(const Call& call) {
  const auto& params = call.params<cuMemMap_params>();
  if (!call.succeeded()) return;
  call.recorder().ring.push(
      event::Mapping{.time = now(), .handle = params.handle, .address = params.ptr, .bytes = params.size});
}

void release(const Call& call) { call.begin_free(Space::handle, call.params<cuMemRelease_params>().handle); }

void unmap(const Call& call) {
  const auto& params = call.params<cuMemUnmap_params>();
  call.begin_free(Space::mapping, params.ptr, params.size);
}

constexpr std::array handle_table{
    MEMTALLY_CALL(cuMemCreate, nullptr, create),
    MEMTALLY_CALL(cuMemImportFromShareableHandle, Call::begin_sharing, Call::end_sharing<import>),
    MEMTALLY_CALL(cuMemRetainAllocationHandle, nullptr, retain),
    MEMTALLY_CALL(cuMemMap, nullptr, map),
    MEMTALLY_CALL(cuMemRelease, release, Call::end_free),
    MEMTALLY_CALL(cuMemUnmap, unmap, Call::end_free),
};

}  // namespace

std::span<const CallDecoder> handle_calls() { return handle_table; }

}  // namespace memtally
