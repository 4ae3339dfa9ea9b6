// A process's memory over time, in as much detail as a chart can use. Times count from its start.
#pragma once

#include "tools/analysis/roles/over_time.hpp"
#include "tools/analysis/summary.hpp"
#include "tools/analysis/thinning.hpp"

namespace memtally {

/// One layer on one GPU, as one line of a chart.
struct Track {
  Layer layer = Layer::allocated;
  const DeviceSummary* device = nullptr;
  std::vector<Point> points{};
  std::vector<SiteSnapshot> snapshots{};
  std::vector<RoleSample> roles{};  ///< Only the in-use layer of a program with a model has these.
};

struct RangeSpan {
  std::string name;
  Time start = 0;
  Time end = 0;
  std::uint32_t thread = 0;
};

struct Trace {
  std::vector<Track> tracks{};
  /// These are sorted by start. If there were too many, the longest are kept.
  std::vector<RangeSpan> ranges{};
  std::uint64_t range_count = 0;
};

struct TraceLimits {
  std::size_t points = 0;     ///< This limit is for each track.
  std::size_t snapshots = 0;  ///< This limit is for each track. Snapshots need a summary with Sites::all.
  std::size_t ranges = 0;
  std::size_t role_samples = 0;  ///< This limit is for each track.
};

/// Replays the events of a process that was summarised from `recording`.
Trace trace_of(const Recording& recording, const ProcessSummary& process, const TraceLimits& limits,
               const ProgressCallback& on_progress);

}  // namespace memtally
