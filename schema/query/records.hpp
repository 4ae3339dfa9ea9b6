// The plain structs that a Recording returns.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "schema/base/process.hpp"
#include "schema/ledger/account.hpp"

namespace memtally {

enum class Ended { exit, cut_short, running, detached };

struct ProcessRecord {
  std::int64_t key = 0;
  ProcessIdentity identity;
  Time end = 0;  ///< For a process that was cut short or is running, this is its last sign of life.
  Ended ended = Ended::running;
  std::optional<int> exit_status;
  std::optional<int> signal;
  std::uint64_t events = 0;  ///< This many events were stored.
  std::uint64_t lost_events = 0;
  /// This counts frees of unknown blocks, and blocks that were replaced without a free.
  std::uint64_t mismatches = 0;
  /// When the file reached its size limit. From then on, launches and freed blocks have no rows.
  std::optional<Time> detail_until;
  std::uint64_t work = 0;          ///< This counts its blocks and launches. See WorkBucket.
  std::optional<Time> shutdown;    ///< When Python began to shut down. Formats 1 and 2 do not tell.
  std::uint64_t first_format = 0;  ///< The format in which it was recorded, before any upgrade.
  bool is_direct = false;          ///< Its calls were captured without CUPTI.
  bool is_attached = false;        ///< The recording began while it ran, so its earlier blocks are not known.

  /// Past the size limit, buckets up to this long after the recording's start were merged into wider ones.
  Time coarse_until = 0;

  /// Returns the greatest width that a bucket of a layer's timeline can have, given its time since the
  /// process's start.
  [[nodiscard]] Time bucket_width(Time start) const {
    return account_resolution.width_at(
        std::max(start - std::min(start, since_start(identity.recording_start)), coarse_until));
  }
  /// Returns whether the file had reached its size limit by then.
  [[nodiscard]] bool is_past_size_limit(Time time) const { return detail_until && time > *detail_until; }
  /// The file of another tool does not tell how the program ended.
  [[nodiscard]] bool is_known_to_have_succeeded() const {
    return ended == Ended::exit && exit_status.value_or(0) == 0 && identity.made_by.empty();
  }
  /// Returns whether its blocks have call stacks. Those of nvprof and Nsight Systems have one address at
  /// most.
  [[nodiscard]] bool has_stacks() const {
    return identity.made_by.empty() || identity.made_by == made_by_pytorch;
  }
  [[nodiscard]] Time since_start(Time time) const {
    return time > identity.start ? time - identity.start : 0;
  }
};

/// A warning for the reader. A gap is one that makes the recording incomplete.
struct NoticeRecord {
  std::string message;
  bool is_gap = false;
};

struct DeviceRecord {
  DeviceId id = no_device;
  std::int64_t gpu_key = 0;
  std::string uuid;
  std::string name;
  std::uint64_t capacity = 0;
  // Another tool's file may lack these counts. It may also lack the capacity, which is then 0.
  std::optional<std::uint64_t> kernel_launches;
  std::optional<std::uint64_t> graph_launches;
  std::uint64_t shed_launches = 0;
  std::uint64_t pools = 0;
  std::uint64_t largest_pool_reserve = 0;
  std::optional<SampleSource> source;  ///< This is empty if the process never had a context here.
  std::optional<std::int64_t> nvml_pid;
};

/// A request for memory that the driver or an allocator inside the program refused.
struct FailureRecord {
  Time time = 0;
  DeviceId device = no_device;
  MemoryKind kind = MemoryKind::device;
  std::optional<std::uint64_t> bytes;
  std::optional<std::uint64_t> device_free_bytes;
  std::string api;
  std::string error;
  StackId stack = 0;
  Purpose purpose = Purpose::allocation;
  std::string name;
  std::uint64_t per_thread = 0;
  Order order = 0;
  /// This identifies the footprint's parts at that time, or is 0 if it had none.
  std::int64_t parts_snapshot = 0;
  std::uint32_t thread = 0;
  std::uint64_t count = 1;  ///< How many refusals it stands for. It describes the last of them.
  bool many_sites = false;  ///< Whether the others may have had other stacks.
  /// If a cache on the same thread gave up after this refusal, this is the order of the cache's refusal.
  Order attempt_of = 0;
  std::optional<std::uint64_t> work;  ///< The process's count of blocks and launches until then.
};

/// One part of a footprint.
struct PartRecord {
  PartKind kind = PartKind::unexplained;
  std::string name;  ///< For allocations, the path of the module that called CUDA.
  std::uint64_t detail = 0;
  StackId stack = 0;
  std::int64_t bytes = 0;
  bool estimated = false;
};

/// Another process on the same GPU.
struct NeighbourRecord {
  std::int64_t nvml_pid = 0;
  std::uint64_t bytes = 0;
};

/// The block for which a cache took a new segment from the driver.
struct SegmentRequest {
  std::uint64_t bytes = 0;
  StackId stack = 0;
  std::uint32_t stream = 0;
  std::uint32_t capture = 0;  ///< As in event::BlockStream.
};

/// A block for which an IPC handle was made, or the mapping of one in another process.
struct SharedBlockRecord {
  std::uint64_t token = 0;  ///< This is the same for a block and its mappings.
  bool is_import = false;
  DeviceId device = no_device;
  StackId stack = 0;
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  Time start = 0;
  Time end = 0;
};

/// A tensor that belonged to a model at its first call, or was passed to that call.
struct ModelTensorRecord {
  Order order = 0;  ///< The tensor lies in the block that held its address then.
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  TextId module = 0;
  std::string name;
  TensorKind kind{};
};

/// A block of device memory that the driver granted.
struct DriverBlockRecord {
  Order order = 0;
  Order end_order = 0;
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  StackId stack = 0;
  StackId free_stack = 0;
  std::uint32_t pool = 0;  ///< This is 0 unless it came from a stream-ordered pool.
  bool is_mapped = false;  ///< It came from cuMemCreate, so `address` is only a handle.
};

struct BlockRecord {
  std::string gpu_uuid;
  std::int64_t process_key = 0;
  std::uint64_t bytes = 0;
  Time start = 0;
  Time end = 0;
  Order order = 0;
  Order free_order = 0;
};

/// One return address in the prefix tree of call stacks.
struct StackNodeRecord {
  StackId parent = 0;  ///< The caller, or 0.
  std::int64_t module = 0;
  std::uint64_t offset = 0;
  std::string module_path;
  bool is_resolved = false;  ///< Whether the module's file was found and its symbols were stored.
};

}  // namespace memtally
