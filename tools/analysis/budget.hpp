// Holds each process on each GPU to limits.
#pragma once

#include "tools/analysis/leaks.hpp"

namespace memtally {

struct Budget {
  std::map<Layer, std::uint64_t> limits{};  ///< For the allocated and in-use layers and the footprint.
  bool forbids_growth = false;
  std::vector<Suppression> suppressions{};
};

/// It points into a summary.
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
  std::vector<Measure> kept{};  ///< For each limit that nothing exceeded, what came closest.
  std::vector<Finding> growing{};
  std::vector<std::string> doubts{};  ///< Why a pass would prove nothing.

  [[nodiscard]] bool failed() const { return !exceeded.empty() || !growing.empty(); }
};

Verdict judge(const JobSummary& job, const Budget& budget);

}  // namespace memtally
