// Arrays and mipmapped arrays, which are known by their handles.
#include <array>

#include "inject/cuda/array_size.hpp"
#include "inject/cuda/call.hpp"

namespace memtally {
namespace {

/// An array's padding depends on a layout that the driver keeps to itself, so it is measured.
void begin_array(const Call& call) { call.overheads().begin(call.place()); }

template <void (*decode)(const Call&)>
void measured(const Call& call) {
  decode(call);
  call.overheads().end(PartKind::rounding, "padding of arrays");
}

template <class Handle>
void create(const Call& call, const CUDA_ARRAY3D_DESCRIPTOR* shape, unsigned levels, const Handle* handle) {
  // Such an array has no memory of its own: it is given that of cuMemCreate.
  if (shape == nullptr || (shape->Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)) != 0) return;
  const auto bytes = array_bytes(*shape, levels);
  if (!bytes && call.succeeded()) {
    call.recorder().names.note_gap("arrays of the unknown format " + std::to_string(shape->Format) +
                                   " count as 0 bytes");
  }
  call.allocated({.kind = MemoryKind::array,
                  .bytes = bytes.value_or(0),
                  .place = call.place(),
                  .space = Space::array,
                  .flags = event::Allocation::ends_with_context},
                 handle);
}

void create_2d(const Call& call) {
  const auto& params = call.params<cuArrayCreate_v2_params>();
  if (const CUDA_ARRAY_DESCRIPTOR* flat = params.pAllocateArray) {
    const CUDA_ARRAY3D_DESCRIPTOR shape{flat->Width, flat->Height, 0, flat->Format, flat->NumChannels, 0};
    create(call, &shape, 1, params.pHandle);
  }
}

void create_3d(const Call& call) {
  const auto& params = call.params<cuArray3DCreate_v2_params>();
  create(call, params.pAllocateArray, 1, params.pHandle);
}

void create_mipmapped(const Call& call) {
  const auto& params = call.params<cuMipmappedArrayCreate_params>();
  create(call, params.pMipmappedArrayDesc, params.numMipmapLevels, params.pHandle);
}

void destroy(const Call& call) {
  begin_array(call);
  call.begin_free(Space::array, call.params<cuArrayDestroy_params>().hArray);
}

void destroy_mipmapped(const Call& call) {
  begin_array(call);
  call.begin_free(Space::array, call.params<cuMipmappedArrayDestroy_params>().hMipmappedArray);
}

constexpr std::array array_table{
    MEMTALLY_CALL(cuArrayCreate_v2, begin_array, measured<create_2d>),
    MEMTALLY_CALL(cuArray3DCreate_v2, begin_array, measured<create_3d>),
    MEMTALLY_CALL(cuMipmappedArrayCreate, begin_array, measured<create_mipmapped>),
    MEMTALLY_CALL(cuArrayDestroy, destroy, measured<Call::end_free>),
    MEMTALLY_CALL(cuMipmappedArrayDestroy, destroy_mipmapped, measured<Call::end_free>),
};

}  // namespace

std::span<const CallDecoder> array_calls() { return array_table; }

}  // namespace memtally
