#include "tools/analysis/thinning.hpp"

#include <algorithm>

namespace memtally {

std::vector<Bucket> resample(std::span<const Bucket> timeline, Time begin, Time end, std::size_t count) {
  const Time width = (std::max(begin, end) - begin) / count + 1;
  std::vector<Bucket> windows;
  std::uint64_t held = 0;
  auto bucket = timeline.begin();
  for (std::size_t i = 0; i < count; ++i) {
    Bucket window{begin + i * width, held, held, held};
    for (; bucket != timeline.end() && (i + 1 == count || bucket->start < window.start + width); ++bucket)
      window.absorb(*bucket);
    held = window.last;
    windows.push_back(window);
  }
  return windows;
}

void halve(std::vector<SiteSnapshot>& snapshots) {
  std::vector<SiteSnapshot> kept;
  for (std::size_t i = 0; i < snapshots.size(); i += 2) {
    const Time from = snapshots[i].from;
    const bool next_is_fuller =
        i + 1 < snapshots.size() && snapshots[i + 1].fullest.bytes > snapshots[i].fullest.bytes;
    kept.emplace_back(std::move(snapshots[next_is_fuller ? i + 1 : i])).from = from;
  }
  snapshots = std::move(kept);
}

}  // namespace memtally
