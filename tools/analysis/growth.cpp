#include "tools/analysis/growth.hpp"

#include <algorithm>

#include "tools/analysis/timeline.hpp"

namespace memtally {

std::optional<Amount> growth_of(const SiteTally& site, std::span<const Bucket> timeline, Time begin,
                                Time end) {
  constexpr std::size_t most_pauses = 2;
  const std::vector<Bucket> windows = resample(timeline, begin, end, growth_windows);
  std::size_t pauses = 0;
  for (std::size_t i = 1; i + 1 < windows.size(); ++i) {
    if (windows[i].low < windows[i - 1].low) return std::nullopt;
    if (windows[i].low == windows[i - 1].low) ++pauses;
  }
  const bool still_rising = windows.back().high > windows[windows.size() - 3].high;
  if (pauses > most_pauses || !still_rising) return std::nullopt;

  const std::uint64_t most = std::ranges::max(windows, {}, &Bucket::high).high;
  if (site.live.bytes == most) return site.live;
  // The timeline has no counts, so blocks that were freed again are counted by their mean size.
  const std::uint64_t mean =
      std::max<std::uint64_t>(site.total.bytes / std::max<std::uint64_t>(site.total.count, 1), 1);
  return Amount{most, (most + mean / 2) / mean};
}

}  // namespace memtally
