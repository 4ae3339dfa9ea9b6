#include "inject/cuda/array_size.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace memtally {
namespace {

/// A run of CUarray_format values, as numbers because each CUDA version names more of them.
struct Formats {
  unsigned first;
  unsigned last;
  unsigned bits;             ///< Of one element.
  bool per_channel = false;  ///< The descriptor, not the format, gives the number of channels.
  unsigned tile = 1;         ///< Compressed formats store whole tiles of 4 x 4.
};

// clang-format off
constexpr std::array<Formats, 36> formats{{
    {0x01, 0x01, 8, true},  {0x02, 0x02, 16, true}, {0x03, 0x03, 32, true},  // unsigned
    {0x08, 0x08, 8, true},  {0x09, 0x09, 16, true}, {0x0a, 0x0a, 32, true},  // signed
    {0x10, 0x10, 16, true}, {0x20, 0x20, 32, true}, {0x50, 0x50, 32},        // half, float, 10-10-10-2
    {0x91, 0x92, 4, false, 4}, {0x93, 0x96, 8, false, 4},                    // BC1; BC2 and BC3
    {0x97, 0x98, 4, false, 4}, {0x99, 0x9e, 8, false, 4},                    // BC4; BC5 to BC7
    {0x9f, 0xa1, 24}, {0xa2, 0xa2, 16}, {0xa3, 0xa4, 32}, {0xa5, 0xa5, 16},  // P01x, NV16, P21x, YUY2
    {0xa6, 0xa9, 32}, {0xb0, 0xb0, 12}, {0xb1, 0xb1, 64},                    // Y210 to Y410, NV12, Y416
    {0xb2, 0xb2, 24}, {0xb3, 0xb3, 48}, {0xb4, 0xb4, 24}, {0xb5, 0xb5, 48},  // 4:4:4 planes
    {0xc0, 0xc0, 8},  {0xc1, 0xc1, 16}, {0xc2, 0xc2, 32},                    // unsigned normalised
    {0xc3, 0xc3, 16}, {0xc4, 0xc4, 32}, {0xc5, 0xc5, 64},
    {0xc6, 0xc6, 8},  {0xc7, 0xc7, 16}, {0xc8, 0xc8, 32},                    // signed normalised
    {0xc9, 0xc9, 16}, {0xca, 0xca, 32}, {0xcb, 0xcb, 64},
}};
// clang-format on

}  // namespace

std::optional<std::uint64_t> array_bytes(const CUDA_ARRAY3D_DESCRIPTOR& array, unsigned levels) {
  const auto code = static_cast<unsigned>(array.Format);
  const auto* format = std::ranges::find_if(
      formats, [&](const Formats& run) { return code >= run.first && code <= run.last; });
  if (format == formats.end()) return std::nullopt;

  // The depth of a layered array or a cube map counts its layers, which do not shrink from level to level.
  const bool layered = (array.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP)) != 0;
  const std::size_t longest =
      std::max({array.Width, array.Height, layered ? 1 : array.Depth, std::size_t{1}});
  levels = std::clamp(levels, 1U, static_cast<unsigned>(std::bit_width(longest)));

  const auto extent = [](std::size_t size, unsigned level, unsigned tile) -> std::uint64_t {
    return (std::max<std::size_t>(size >> level, 1) + tile - 1) / tile * tile;
  };
  std::uint64_t elements = 0;
  for (unsigned level = 0; level < levels; ++level) {
    elements += extent(array.Width, level, format->tile) * extent(array.Height, level, format->tile) *
                extent(array.Depth, layered ? 0 : level, 1);
  }
  return elements * format->bits * (format->per_channel ? array.NumChannels : 1) / 8;
}

}  // namespace memtally
