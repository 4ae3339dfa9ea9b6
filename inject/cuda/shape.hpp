#pragma once

#include "schema/events/event.hpp"

namespace memtally {

/// The launch must be one that the driver accepted, since only then do its extents fit in 16 bits.
template <class T>
event::Shape shape_of(T grid_x, T grid_y, T grid_z, T block_x, T block_y, T block_z) {
  using Short = std::uint16_t;
  return {static_cast<std::uint32_t>(grid_x), static_cast<Short>(grid_y),  static_cast<Short>(grid_z),
          static_cast<Short>(block_x),        static_cast<Short>(block_y), static_cast<Short>(block_z)};
}

}  // namespace memtally
