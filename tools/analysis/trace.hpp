// A process's memory over time, in as much detail as a chart can use. Times count from its start.
#pragma once

#include "tools/analysis/summary.hpp"
#include "tools/analysis/thinning.hpp"

namespace memtally {

struct Track {
  Layer layer = Layer::allocated;
  const DeviceSummary* device = nullptr;
  std::vector<Point> points{};
  std::vector<SiteSnapshot> snapshots{};
};

struct RangeSpan {
  std::string name;
  Time start = 0;
  Time end = 0;
  std::uint32_t thread = 0;
};

struct Trace {
  std::vector<Track> tracks{};
  std::vector<RangeSpan> ranges{};  ///< By start. Of too many, the longest.
  std::uint64_t range_count = 0;
};

struct TraceLimits {
  std::size_t points = 0;     ///< For each track.
  std::size_t snapshots = 0;  ///< For each track. They need a summary with all sites.
  std::size_t ranges = 0;
};

/// Replays the events of a process that was summarised from `recording`.
Trace trace_of(const Recording& recording, const ProcessSummary& process, const TraceLimits& limits,
               const OnStep& on_step);

}  // namespace memtally
