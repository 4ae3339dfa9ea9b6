// What a report says, as plain data. Times count from the start of their process.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "schema/reader.hpp"
#include "tools/input.hpp"

namespace memtally {

struct Site {
  Amount amount;
  Stack stack;
};

struct Usage {
  std::uint64_t peak_bytes = 0;
  Time peak_time = 0;
  Amount total;
  Amount live_at_end;
  std::vector<Site> peak_sites;  ///< Largest first; they add up to the peak.
  std::vector<Site> growing;
  std::vector<Bucket> timeline;
};

enum class Cause { too_large, limit, device_full, host, unknown };

struct Failure {
  FailureRecord record;
  Stack stack;
  Cause cause = Cause::unknown;
  bool fatal = false;
};

struct DeviceSummary {
  DeviceRecord record;
  Usage allocated{};
  Usage statics{};
  Usage imported{};
  std::vector<Failure> failures{};
};

struct ProcessSummary {
  ProcessRecord record;
  Usage pinned{};
  Usage managed{};
  std::vector<DeviceSummary> devices{};
  std::vector<Failure> failures{};  ///< Those that concern no GPU.
  std::vector<NoticeRecord> warnings{};

  [[nodiscard]] Time since_start(Time time) const {
    return time > record.identity.start ? time - record.identity.start : 0;
  }
  [[nodiscard]] Time duration() const { return since_start(record.end); }
  [[nodiscard]] bool complete() const;
  [[nodiscard]] std::uint64_t highest_peak() const;
  [[nodiscard]] const Failure* fatal_failure() const;
};

/// All recorded processes on one GPU, together.
struct GpuSummary {
  std::string uuid;
  std::string name;
  std::uint64_t capacity = 0;
  std::size_t processes = 0;
  std::uint64_t peak_bytes = 0;
  bool estimated = false;  ///< An upper bound: a process had stopped keeping detail, or its end is not known.
};

struct JobSummary {
  std::vector<ProcessSummary> processes;  ///< In the order in which they started.
  std::vector<GpuSummary> gpus;
  std::vector<std::string> gaps;  ///< Those that belong to no recorded process.

  [[nodiscard]] bool complete() const;
  [[nodiscard]] std::uint64_t lost_events() const;
  /// The one that ran out of memory, or else the one with the highest peak.
  [[nodiscard]] const ProcessSummary& worst_process() const;
};

struct Filter {
  std::optional<std::int64_t> pid{};
  std::optional<std::string> device{};  ///< An ordinal, or the start of a UUID.
};

/// Summarises settled recordings. A process that several of them hold counts once.
JobSummary summarise(const Inputs& inputs, const Filter& filter);

}  // namespace memtally
