// Checks each process on each GPU against the limits of `memtally check`.
#pragma once

#include "tools/analysis/leaks.hpp"

namespace memtally {

struct Budget {
  /// Limits can be set for the allocated and in-use layers and for the footprint.
  std::map<Layer, std::uint64_t> limits{};
  bool forbids_growth = false;
  std::vector<Suppression> suppressions{};
};

/// The result of a check. It points into the JobSummary, which must outlive it.
struct Verdict {
  struct Measure {
    const ProcessSummary* process;
    const DeviceSummary* device;
    Layer layer;
    std::uint64_t limit;
    std::uint64_t bytes;
    bool estimated;
  };

  std::vector<Measure> exceeded{};
  /// For each limit that nothing exceeded, this has the measure that came closest.
  std::vector<Measure> kept{};
  std::vector<Finding> growing{};
  std::vector<std::string> doubts{};  ///< These are reasons why a pass would prove nothing.

  [[nodiscard]] bool failed() const { return !exceeded.empty() || !growing.empty(); }
};

Verdict judge(const JobSummary& job, const Budget& budget);

}  // namespace memtally
