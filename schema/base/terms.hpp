// The basic types that events, tables and reports share. The numbers of the enums are part of the recording
// format.
#pragma once

#include <array>
#include <cstdint>

namespace memtally {

using Time = std::uint64_t;      ///< Nanoseconds since the Unix epoch.
using TextId = std::uint32_t;    ///< A row of StringTable, or 0.
using StackId = std::uint32_t;   ///< The innermost node of a stack, or 0.
using DeviceId = std::uint16_t;  ///< CUDA's ordinal within the process.
using Order = std::uint64_t;     ///< An event's place in its process's order, from 1.

inline constexpr DeviceId no_device = 0xFFFF;
/// A size or time that was computed as a double must be below this before it is converted to an integer.
inline constexpr double largest_safe_amount = 0x1p62;
/// Python frames are recorded as addresses in a made-up module of this name, where each offset stands for a
/// source line.
inline constexpr const char* python_module = "[python]";
/// A frame of this made-up module is no call. It ends a stack, and says what a framework took the block for.
inline constexpr const char* label_module = "[label]";

/// What a recording has beyond the usual, or must allow for. These numbers are part of the format.
enum class Feature : std::uint8_t {
  uses = 1,         ///< Launches, copies and memsets were matched against the live blocks.
  hidden_uses = 2,  ///< The program did work whose addresses could not be read.
  migrations = 3,
  direct_capture = 4,  ///< Calls were captured without CUPTI, so static variables are not known.
  attached = 5,        ///< The recording began in a running process, whose earlier blocks are not known.
};

/// How a block's address reached the GPU. These are bits, and part of the format.
namespace reached {
inline constexpr std::uint8_t by_copy = 1;  ///< This includes memsets.
inline constexpr std::uint8_t by_kernel = 2;
inline constexpr std::uint8_t by_graph = 4;
/// The address was stored on the GPU, put into a texture or given to another process.
inline constexpr std::uint8_t indirectly = 8;
}  // namespace reached

/// What CUPTI's counters of managed memory report. These numbers are part of the format.
enum class MigrationKind : std::uint8_t {
  to_gpu = 1,
  to_host = 2,
  cpu_fault = 3,
  gpu_fault = 4,
  between_gpus = 5
};

/// Process.madeBy has this for a recording that was converted from a snapshot of PyTorch's.
inline constexpr const char* made_by_pytorch = "PyTorch";

/// The notice of a process in which the library could not follow CUDA starts with this.
inline constexpr const char* nothing_recorded = "nothing is recorded: ";

/// The library keeps a limited number of range names, and records all ranges with further names under this
/// one.
inline constexpr const char* overflow_range_name = "(further names)";

/// The values up to 7 are those of CUpti_ActivityMemoryKind. The rest are ours, for objects that take memory
/// without telling how much.
enum class MemoryKind : std::uint8_t {
  pinned = 2,
  device = 3,
  array = 4,
  managed = 5,
  device_static = 6,
  managed_static = 7,
  graph = 64,
  module = 65,
  stream = 66,
  event = 67,
};

/// What sort of value a program uses to refer to a block. Equal values in different spaces are unrelated.
enum class Space : std::uint8_t { pointer = 1, array = 2, handle = 3, mapping = 4, variable = 5, object = 6 };

/// What a part of the footprint is for. The footprint is all that nvidia-smi charges a process with.
enum class PartKind : std::uint8_t {
  allocated,
  rounding,
  pool_idle,
  graph,
  context,
  code,
  local_memory,
  device_heap,
  memtally,
  unexplained,
  imported,
  before_attach,
};

/// A footprint's parts are stored in snapshots, which the column FootprintPart.moment tells apart. A positive
/// value is the Order of the refusal at which the snapshot was taken.
inline constexpr std::int64_t snapshot_at_peak = -1;
inline constexpr std::int64_t snapshot_at_end = 0;

/// Where samples of the footprint come from.
enum class SampleSource : std::uint8_t {
  process,  ///< NVML's figure for our pid.
  matched,  ///< In a container, NVML's figure for the host's pid that appeared together with our context.
  device,   ///< What the whole GPU has in use.
};

/// What a refused call was for.
enum class Purpose : std::uint8_t { allocation, launch, module, graph, limit, context, block };

/// What a tensor is to a model.
enum class TensorKind : std::uint8_t { trainable_parameter, frozen_parameter, buffer, argument };

/// Identifies an allocator inside the program. schema/events/allocators.cpp has a row for each value.
enum class Allocator : std::uint8_t {};

}  // namespace memtally
