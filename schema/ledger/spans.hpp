// Look-ups in a map, by address, of things that do not overlap. `size_of` gives the size of each.
#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>

namespace memtally {

inline std::uint64_t end_of(std::uint64_t address, std::uint64_t bytes) {
  return address + std::min(bytes, UINT64_MAX - address);
}

/// Returns the entry that holds `address`, or else the next one.
template <class Map>
auto first_reaching(Map& map, std::uint64_t address) {
  const auto next = map.upper_bound(address);
  if (next == map.begin()) return next;
  const auto previous = std::prev(next);
  return address - previous->first < size_of(previous->second) ? previous : next;
}

/// Returns the entry that holds `address`, or null.
template <class Map>
const typename Map::mapped_type* holder_of(const Map& map, std::uint64_t address) {
  const auto entry = first_reaching(map, address);
  return entry != map.end() && entry->first <= address ? &entry->second : nullptr;
}

/// Returns how many bytes of a range the entries cover.
template <class Map>
std::uint64_t overlap(const Map& map, std::uint64_t address, std::uint64_t bytes) {
  const std::uint64_t end = end_of(address, bytes);
  std::uint64_t sum = 0;
  for (auto entry = first_reaching(map, address); entry != map.end() && entry->first < end; ++entry)
    sum += std::min(end, end_of(entry->first, size_of(entry->second))) - std::max(address, entry->first);
  return sum;
}

}  // namespace memtally
