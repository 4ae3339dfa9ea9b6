// What a report says, as plain data. Times count from the start of their process.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "schema/events/allocators.hpp"
#include "schema/ledger/ranges.hpp"
#include "tools/analysis/details/findings.hpp"
#include "tools/analysis/fit/answers.hpp"
#include "tools/analysis/growth/steps.hpp"
#include "tools/analysis/roles/role.hpp"
#include "tools/analysis/usage.hpp"

namespace memtally {

/// Long analyses call this for each event that they have read, so that their caller can show progress.
using ProgressCallback = std::function<void()>;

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
  Stack stack{};                 ///< For a context, local memory or the heap, this is the call that took it.
  std::uint64_t per_thread = 0;  ///< This is set for local memory.
  bool eager = false;            ///< This is set for code that was loaded eagerly.
};

/// The largest part comes first.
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
  std::optional<std::string> program{};  ///< This is known only for a process that was recorded.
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
    drop_context,  ///< The process has a context on a GPU that it does not use.
    no_preallocation,
    expand_segments,
    raise_limit
  };

  Kind kind{};
  std::uint64_t bytes = 0;     ///< The advice concerns this much memory.
  std::string subject{};       ///< The kernel, the process or the pool.
  std::string_view setting{};  ///< The allocator's setting that is to be changed, if there is one.
};

enum class Cause { too_large, fragmentation, limit, device_full, host, unknown };

/// A site's live blocks, and the idle memory that they keep from going back to the driver.
struct FragmentingSite {
  Site site;
  std::uint64_t idle_bytes = 0;
};

/// A refused request, and what the analysis has made of it.
struct Failure {
  FailureRecord record;
  Stack stack;
  Cause cause = Cause::unknown;
  bool fatal = false;
  bool recovered = false;

  // These three are set for a refusal by an allocator inside the program.
  std::optional<CacheLayout> cache{};
  std::vector<FragmentingSite>
      fragmenting_sites{};    ///< The site that keeps the most memory idle comes first.
  bool asked_driver = false;  ///< The allocator tried to get more from the driver before it gave up.

  // These say who held the GPU, and are known only if it was short of memory.
  std::shared_ptr<const PartList> own_parts{};
  std::vector<Holder> others{};  ///< The largest comes first.
  std::optional<std::uint64_t> unaccounted_bytes{};
  std::vector<Advice> advice{};

  /// What this process held and what had been growing, at the instant of the refusal. Only a few refusals of
  /// a process have this.
  struct AtRefusal {
    Layer layer = Layer::allocated;
    std::optional<std::vector<Site>>
        sites{};  ///< The largest comes first. It is unset if their rows were dropped past the size limit.
    std::vector<Growth> growing{};
  };
  std::optional<AtRefusal> at_refusal{};

  /// Returns the growth without which the request would have been granted, or null.
  [[nodiscard]] const Growth* fatal_growth() const;
  [[nodiscard]] bool found_gpu_full() const {
    return own_parts && (cause == Cause::device_full || cause == Cause::fragmentation) &&
           (!cache || asked_driver);
  }
};

/// Returns how many refusals there were. One Failure may stand for many that are alike.
std::uint64_t count_of(const std::vector<Failure>& failures);

/// Memory of one process that another one kept mapped through IPC.
struct SharedMemory {
  std::int64_t pid = 0;  ///< This and `program` are those of the importer.
  std::string program{};
  Amount amount{};
  std::uint64_t freed_bytes =
      0;          ///< The owner had freed this much of it, to no effect until the importer let go.
  Stack stack{};  ///< This is where the owner took the largest block.
};

struct LaunchNearPeak {
  std::string name;
  Time time = 0;
};

struct DeviceSummary {
  DeviceRecord record;
  Usage allocated{};
  std::optional<Usage> in_use{};
  Usage idle{};
  std::vector<std::string> pools{};  ///< These are the names of the pools inside the program.
  std::vector<RangeSummary> ranges{};
  Usage statics{};
  Usage imported{};
  Usage graphs{};
  Usage modules{};
  Usage streams{};
  Usage events{};    ///< These are CUDA events.
  Usage overhead{};  ///< This is the footprint less the allocations. Only its `growing` is filled.
  std::vector<SharedMemory> shared{};
  std::vector<LaunchNearPeak> launches_at_peak{};  ///< These surround the peak of innermost_layer().
  /// This assumes that all recorded processes on this GPU keep growing at their rates.
  std::optional<double> seconds_until_full{};
  /// Whether that time is the one until XLA's preallocated arena is full, and not the GPU.
  bool fills_arena = false;
  std::optional<FootprintSummary> footprint{};
  std::vector<Failure> failures{};
  std::vector<Advice> advice{};  ///< This advice does not depend on a refusal.
  // These three take a replay, so only the commands that show them fill them in. See tools/open/replays.hpp.
  std::optional<RolesAtPeak> roles{};
  std::optional<Fit> fit{};
  std::optional<UnusedMemory> unused{};

  /// Returns the refusal on this GPU that the process died of, or null.
  [[nodiscard]] const Failure* fatal_failure() const;
  [[nodiscard]] bool has_pool(const AllocatorTraits& allocator) const;
  /// Returns whether the blocks of an allocator that caches were recorded on this GPU.
  [[nodiscard]] bool has_caching_pool() const;
  [[nodiscard]] bool ran_nothing() const { return record.kernel_launches == 0 && record.graph_launches == 0; }
  /// Returns the in-use layer if it is known, and else the allocated one.
  [[nodiscard]] const Usage& innermost_layer() const { return in_use ? *in_use : allocated; }
  /// Returns whether a site only enlarged the cache of a framework whose own blocks were recorded.
  [[nodiscard]] bool feeds_cache(const Site& site) const;
  [[nodiscard]] bool feeds_cache(const Stack& stack) const;
};

/// A layer that has sites, and its GPU if it has one.
struct LayerView {
  Layer layer;
  const DeviceSummary* device;
  const Usage& usage;
};

/// Stretches of time, in order, that do not overlap.
using Spans = std::vector<std::pair<Time, Time>>;
/// Returns whether any of them shares an instant with the time between `from` and `to`.
bool touches(const Spans& spans, Time from, Time to);

/// The part of a run that a summary is about.
struct Span {
  Time from = 0;
  Time to = 0;
  std::string range{};
  Spans parts{};  ///< These are the times in which such a range was open.
};

struct ProcessSummary {
  ProcessRecord record;
  Usage pinned{};
  Usage managed{};
  std::vector<DeviceSummary> devices{};
  std::vector<Failure> failures{};  ///< These are the refusals that concern no GPU.
  /// These are calls by which a library only found out that something is not allowed here.
  std::vector<Failure> probes{};
  std::vector<NoticeRecord> warnings{};
  Time last_work = 0;  ///< This is when it last allocated or launched, since the Unix epoch.
  Steps steps{};
  std::vector<std::pair<SharedBlockRecord, Stack>> shared_blocks{};
  /// After an attach, this counts the blocks and objects from before it that have been freed so far.
  std::vector<Bucket> earlier_frees{};
  /// Each of these says why some growth could have gone unseen.
  std::vector<std::string> blind_spots{};
  bool ended_out_of_memory = false;  ///< This stays true when a filter has left that GPU out.
  bool has_invalid_frees = false;
  // Only the commands that show these three fill them in.
  std::vector<InvalidFree> invalid_frees{};
  std::optional<Migrations> migrations{};
  std::optional<PinnedCache> pinned_cache{};

  /// The file that this was read from. All its processes share the pointer.
  std::shared_ptr<const RecordingSource> source{};
  std::optional<Span> window{};

  [[nodiscard]] Time since_start(Time time) const { return record.since_start(time); }
  [[nodiscard]] Time duration() const { return since_start(record.end); }
  /// Returns the end of the window, or of the run.
  [[nodiscard]] Time end() const { return window ? window->to : duration(); }
  /// Returns how many steps the run has, or the window.
  [[nodiscard]] std::uint64_t step_count() const;
  /// Returns all layers that have sites, except the static variables.
  [[nodiscard]] std::vector<LayerView> layers() const;
  /// Returns where a layer's figures are kept, or null if its GPU is unknown.
  Usage* place_of(Layer layer, DeviceId device);

  [[nodiscard]] DeviceSummary* device(DeviceId id);
  [[nodiscard]] const DeviceSummary* device(DeviceId id) const;
  /// Returns the refusal that it died of, or null.
  [[nodiscard]] const Failure* fatal_failure() const;
  /// Returns whether streams and events were recorded, which older formats and other tools' files lack.
  [[nodiscard]] bool counts_streams() const {
    return record.first_format >= 3 && record.identity.made_by.empty();
  }
  /// Returns whether it only started CUDA, as a launcher does to count the GPUs.
  [[nodiscard]] bool is_launcher() const;
  [[nodiscard]] bool complete() const;
  /// Returns whether the recording failed before it saw any GPU. Its figures are then unknown, and not 0.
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
  /// The peak is only an upper bound, because a process lacks rows or its end is not known.
  bool estimated = false;
};

struct JobSummary {
  std::vector<ProcessSummary> processes;  ///< In the order in which they started.
  std::vector<GpuSummary> gpus;
  /// These are reasons why the job is incomplete that belong to no recorded process.
  std::vector<std::string> gaps;

  [[nodiscard]] bool complete() const;
  /// Returns whether the figures of all its processes are unknown.
  [[nodiscard]] bool is_unknown() const;
  [[nodiscard]] std::uint64_t lost_events() const;
  /// Returns whether the recording of any of its processes began at an attach.
  [[nodiscard]] bool began_at_attach() const;
  /// Counts the processes that are no launchers.
  [[nodiscard]] std::size_t worker_count() const;
  /// Returns the process that ran out of memory, or else the one with the highest peak.
  [[nodiscard]] const ProcessSummary& worst_process() const;
  ProcessSummary& worst_process() {
    return const_cast<ProcessSummary&>(std::as_const(*this).worst_process());
  }
};

/// Which processes, GPUs and times the user has asked about.
struct Filter {
  std::optional<std::int64_t> pid{};
  std::optional<std::string> device{};  ///< An ordinal, or the start of a UUID.
  std::optional<Time> from{};           ///< Both times count from each process's start.
  std::optional<Time> to{};
  std::optional<std::string> range{};

  [[nodiscard]] bool narrows_time() const { return from || to || range; }
};

}  // namespace memtally
