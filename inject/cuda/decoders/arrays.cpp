// Arrays and mipmapped arrays, which are known by their handles.
#include <array>

#include "inject/cuda/array_size.hpp"
#include "inject/cuda/decoders/decoder.hpp"

namespace memtally {
namespace {

/// An array's padding depends on a layout that the driver does not reveal, so it is measured.
template <Decoder::Hook decode>
void end_array_call(const Call& call) {
  decode(call);
  call.footprint().end(PartKind::rounding, "padding of arrays");
}

template <class Handle>
void record_array(const Call& call, const CUDA_ARRAY3D_DESCRIPTOR* shape, unsigned levels,
                  const Handle* handle) {
  // A sparse or deferred array has no memory of its own. It is later given memory from cuMemCreate.
  if (shape == nullptr || (shape->Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)) != 0) return;
  const auto bytes = array_bytes(*shape, levels);
  if (!bytes && call.succeeded())
    call.recorder().emitter.add_gap("arrays of the unknown format " + std::to_string(shape->Format) +
                                    " count as 0 bytes");
  call.record_allocation({.kind = MemoryKind::array,
                          .bytes = bytes.value_or(0),
                          .scope = call.scope(),
                          .space = Space::array,
                          .flags = event::Allocation::ends_with_context},
                         handle);
}

void create_2d_array(const Call& call) {
  const auto [handle, flat] = call.arguments<CUarray*, const CUDA_ARRAY_DESCRIPTOR*>();
  if (flat == nullptr) return;
  const CUDA_ARRAY3D_DESCRIPTOR shape{flat->Width, flat->Height, 0, flat->Format, flat->NumChannels, 0};
  record_array(call, &shape, 1, handle);
}

void create_3d_array(const Call& call) {
  const auto [handle, shape] = call.arguments<CUarray*, const CUDA_ARRAY3D_DESCRIPTOR*>();
  record_array(call, shape, 1, handle);
}

void create_mipmapped_array(const Call& call) {
  const auto [handle, shape, levels] =
      call.arguments<CUmipmappedArray*, const CUDA_ARRAY3D_DESCRIPTOR*, unsigned>();
  record_array(call, shape, levels, handle);
}

template <class Handle>
void begin_destroy_array(const Call& call) {
  begin_measuring(call);
  call.begin_free(Space::array, call.argument<Handle>());
}

}  // namespace

std::span<const Decoder> array_decoders() {
  static constexpr auto rows = std::to_array<Decoder>({
      {"cuArrayCreate_v2", begin_measuring, end_array_call<create_2d_array>},
      {"cuArray3DCreate_v2", begin_measuring, end_array_call<create_3d_array>},
      {"cuMipmappedArrayCreate", begin_measuring, end_array_call<create_mipmapped_array>},
      {"cuArrayDestroy", begin_destroy_array<CUarray>, end_array_call<end_free>},
      {"cuMipmappedArrayDestroy", begin_destroy_array<CUmipmappedArray>, end_array_call<end_free>},
  });
  return rows;
}

}  // namespace memtally
