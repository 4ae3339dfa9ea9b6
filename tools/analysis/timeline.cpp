#include "tools/analysis/timeline.hpp"

#include <algorithm>

namespace memtally {

std::vector<Bucket> resample(std::span<const Bucket> timeline, Time begin, Time end, std::size_t count) {
  const Time width = (std::max(begin, end) - begin) / count + 1;
  std::vector<Bucket> windows;
  std::uint64_t held = 0;
  auto bucket = timeline.begin();
  for (std::size_t i = 0; i < count; ++i) {
    Bucket window{begin + i * width, held, held, held};
    for (; bucket != timeline.end() && (i + 1 == count || bucket->start < window.start + width); ++bucket) {
      window.low = std::min(window.low, bucket->low);
      window.high = std::max(window.high, bucket->high);
      window.last = held = bucket->last;
    }
    windows.push_back(window);
  }
  return windows;
}

}  // namespace memtally
