// What a report says, as plain data. Times count from the start of their process.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "schema/events/allocators.hpp"
#include "schema/ledger/ranges.hpp"
#include "tools/analysis/usage.hpp"

namespace memtally {

/// Long analyses call this for each event that they have read, so that their caller can show progress.
using OnStep = std::function<void()>;

/// A range name's figures on one GPU.
struct RangeSummary {
  std::string name;
  std::uint64_t count = 0;
  RangeUsage allocated{};
  RangeUsage in_use{};
};

struct PartSummary {
  PartKind kind = PartKind::unexplained;
  std::string name;
  std::int64_t bytes = 0;
  bool estimated = false;
  Stack stack{};                 ///< Of the call that took it, for a context, local memory and the heap.
  std::uint64_t per_thread = 0;  ///< For local memory.
  bool eager = false;            ///< For code.
};

/// Largest first.
using PartList = std::vector<PartSummary>;

struct FootprintSummary {
  std::uint64_t peak_bytes = 0;
  Time peak_time = 0;
  std::uint64_t at_end_bytes = 0;
  bool estimated = false;
  PartList parts{};  ///< They add up to the peak.
  std::vector<Bucket> timeline{};
};

/// Another process on the GPU at a failure.
struct Holder {
  std::int64_t pid = 0;
  std::uint64_t bytes = 0;
  std::optional<std::string> program{};  ///< Only of one that was recorded.
  bool estimated = false;
};

/// Something to try, for which the recording holds the evidence.
struct Advice {
  enum class Kind {
    trim_pool,
    trim_graphs,
    lower_stack_limit,
    shrink_locals,
    load_lazily,
    drop_context,
    no_preallocation,
    expand_segments,
    raise_limit
  };

  Kind kind{};
  std::uint64_t bytes = 0;     ///< What it is about.
  std::string subject{};       ///< The kernel, the process or the pool.
  std::string_view setting{};  ///< The allocator's setting that is to be changed, if there is one.
};

enum class Cause { too_large, fragmentation, limit, device_full, host, unknown };

/// A site's live blocks, and the idle memory that they keep from going back to the driver.
struct PinningSite {
  Site site;
  std::uint64_t idle_bytes = 0;
};

struct Failure {
  FailureRecord record;
  Stack stack;
  Cause cause = Cause::unknown;
  bool fatal = false;
  bool recovered = false;

  // For a refusal by an allocator inside the program.
  std::optional<CacheLayout> cache{};
  std::vector<PinningSite> pinning_sites{};  ///< Largest first.
  bool asked_driver = false;

  // Who held the GPU. These are known only where it was short of memory.
  std::shared_ptr<const PartList> own_parts{};
  std::vector<Holder> others{};  ///< Largest first.
  std::optional<std::uint64_t> unaccounted_bytes{};
  std::vector<Advice> advice{};

  [[nodiscard]] bool found_gpu_full() const {
    return own_parts && (cause == Cause::device_full || cause == Cause::fragmentation) &&
           (!cache || asked_driver);
  }
};

/// How many refusals they stand for.
std::uint64_t count_of(const std::vector<Failure>& failures);

struct LaunchNearPeak {
  std::string name;
  Time time = 0;
};

struct DeviceSummary {
  DeviceRecord record;
  Usage allocated{};
  std::optional<Usage> in_use{};
  Usage idle{};
  std::vector<std::string> pools{};  ///< The allocators inside the program.
  std::vector<RangeSummary> ranges{};
  Usage statics{};
  Usage imported{};
  Usage graphs{};
  Usage modules{};
  std::map<std::pair<Layer, Stack>, double> bytes_per_object{};  ///< For graphs and modules, by site_key().
  std::vector<LaunchNearPeak> launches_at_peak{};                ///< Of the in-use layer, if there is one.
  /// At the rate at which all recorded processes grow on this GPU.
  std::optional<double> seconds_until_full{};
  std::optional<FootprintSummary> footprint{};
  std::vector<Failure> failures{};
  std::vector<Advice> advice{};  ///< What holds with or without a failure.

  [[nodiscard]] bool has_pool(const AllocatorTraits& allocator) const;
  /// Returns whether the blocks of an allocator that caches were recorded on this GPU.
  [[nodiscard]] bool has_caching_pool() const;
  [[nodiscard]] bool ran_nothing() const { return record.kernel_launches == 0 && record.graph_launches == 0; }
  /// The innermost layer that is known.
  [[nodiscard]] const Usage& innermost() const { return in_use ? *in_use : allocated; }
  /// Whether a site only made a framework's cache grow, whose blocks are known.
  [[nodiscard]] bool feeds_cache(const Site& site) const;
};

/// A layer that has sites, and its GPU if it has one.
struct LayerView {
  Layer layer;
  const DeviceSummary* device;
  const Usage& usage;
};

/// The part of a run that a summary is about.
struct Span {
  Time from = 0;
  Time to = 0;
  std::string range{};
};

struct ProcessSummary {
  ProcessRecord record;
  Usage pinned{};
  Usage managed{};
  std::vector<DeviceSummary> devices{};
  std::vector<Failure> failures{};  ///< Those that concern no GPU.
  std::vector<NoticeRecord> warnings{};
  bool ended_out_of_memory = false;  ///< Also when a filter has left that GPU out.

  std::shared_ptr<const RecordingSource> source{};  ///< The same for all processes of one file.
  std::optional<Span> window{};

  [[nodiscard]] Time since_start(Time time) const { return record.since_start(time); }
  [[nodiscard]] Time duration() const { return since_start(record.end); }
  /// Where the figures end.
  [[nodiscard]] Time end() const { return window ? window->to : duration(); }
  /// All but the static variables.
  [[nodiscard]] std::vector<LayerView> layers() const;
  /// Null for a layer on a GPU that is unknown.
  Usage* place_of(Layer layer, DeviceId device);

  [[nodiscard]] DeviceSummary* device(DeviceId id);
  [[nodiscard]] bool complete() const;
  /// Its recording failed before it showed any GPU, so its lack of figures is no 0.
  [[nodiscard]] bool is_unknown() const { return devices.empty() && !complete(); }
  [[nodiscard]] std::uint64_t highest_peak() const;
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
  /// If all its processes are.
  [[nodiscard]] bool is_unknown() const;
  [[nodiscard]] std::uint64_t lost_events() const;
  /// The one that ran out of memory, or else the one with the highest peak.
  [[nodiscard]] const ProcessSummary& worst_process() const;
};

struct Filter {
  std::optional<std::int64_t> pid{};
  std::optional<std::string> device{};  ///< An ordinal, or the start of a UUID.
  std::optional<Time> from{};           ///< From each process's start.
  std::optional<Time> to{};
  std::optional<std::string> range{};

  [[nodiscard]] bool narrows_time() const { return from || to || range; }
};

}  // namespace memtally
