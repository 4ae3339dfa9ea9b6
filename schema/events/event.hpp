// The events that pass through the ring. Their layout is part of the recording format, since a later release
// may have to recover a ring that this one left behind: add new types, and never change or renumber these.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <type_traits>

#include "schema/base/terms.hpp"

namespace memtally {

enum class EventType : std::uint8_t {
  text = 1,
  module = 2,
  stack_node = 3,
  device = 4,
  pool = 5,
  notice = 6,
  allocation = 7,
  free_begun = 8,
  free_ended = 9,
  retain = 10,
  mapping = 11,
  context_ended = 12,
  failure = 13,
  launch = 14,
  kernel_time = 15,
  probe_source = 16,
  footprint_sample = 17,
  neighbour = 18,
  source_line = 19,
  block_taken = 20,
  block_returned = 21,
  arena = 22,
  range_begun = 23,
  range_ended = 24,
  shutdown = 25,
  share = 26,
  model_tensor = 27,
  allocator_settings = 28,
  feature = 29,
  use = 30,
  migration = 31,
  invalid_free = 32,
  pinned_request = 33,
  measurement_edge = 34,
  freed_size = 35,
};

/// When the ring fills up, events of a lower priority are turned away first.
enum class Priority : std::uint8_t { launch, memory, definition };

namespace event {

/// The next piece of a string. A long string is sent as several events with the same id.
struct Text {
  static constexpr auto type = EventType::text;
  static constexpr auto priority = Priority::definition;
  TextId id = 0;
  std::uint32_t length = 0;
  std::array<char, 48> bytes{};
};

/// A shared library, or the program itself, that a stack passes through.
struct Module {
  static constexpr auto type = EventType::module;
  static constexpr auto priority = Priority::definition;
  std::uint64_t load_address = 0;
  std::uint32_t id = 0;
  TextId path = 0;
  TextId build_id = 0;
  std::uint32_t unused = 0;
};

/// One frame in the prefix tree of stacks. The parent is the caller, and always has a lower id.
struct StackNode {
  static constexpr auto type = EventType::stack_node;
  static constexpr auto priority = Priority::definition;
  std::uint64_t pc = 0;
  std::uint64_t offset = 0;
  StackId id = 0;
  StackId parent = 0;
  std::uint32_t module = 0;
  std::uint32_t unused = 0;
};

/// Python's frames are recorded as offsets in a made-up module. This gives the source line of one such
/// offset.
struct SourceLine {
  static constexpr auto type = EventType::source_line;
  static constexpr auto priority = Priority::definition;
  std::uint32_t module = 0;
  std::uint32_t offset = 0;
  TextId function = 0;
  TextId file = 0;
  std::int32_t line = 0;
};

struct Device {
  static constexpr auto type = EventType::device;
  static constexpr auto priority = Priority::definition;
  std::uint64_t capacity = 0;
  TextId uuid = 0;
  TextId name = 0;
  DeviceId id = 0;
  std::array<std::uint8_t, 6> unused{};
};

/// What a stream-ordered pool has reserved, sent whenever that is seen to have changed.
struct Pool {
  static constexpr auto type = EventType::pool;
  static constexpr auto priority = Priority::memory;
  static constexpr std::uint32_t of_graphs = 0;  ///< The id of the pool that a GPU's graphs share.
  Time time = 0;
  std::uint64_t reserved_bytes = 0;
  std::uint32_t id = 0;
  DeviceId device = no_device;
  MemoryKind kind = MemoryKind::device;
  std::uint8_t unused = 0;
};

/// A message that reports show as a warning.
struct Notice {
  static constexpr auto type = EventType::notice;
  static constexpr auto priority = Priority::definition;
  Time time = 0;
  TextId message = 0;
  std::uint32_t is_gap = 0;  ///< Whether part of the run went unrecorded.
};

struct Allocation {
  static constexpr auto type = EventType::allocation;
  static constexpr auto priority = Priority::memory;
  static constexpr std::uint8_t ends_with_context = 1;
  static constexpr std::uint8_t imported = 2;
  static constexpr std::uint8_t graph_owned = 4;
  static constexpr std::uint8_t key_is_no_address = 8;

  Time time = 0;
  std::uint64_t key = 0;    ///< The address or handle.
  std::uint64_t bytes = 0;  ///< This is 1 for an object such as a graph, whose size is not known.
  std::uint32_t thread = 0;
  StackId stack = 0;
  TextId api = 0;
  std::uint32_t detail = 0;  ///< A static variable's name; for all else, the nanoseconds that the call took.
  std::uint32_t stream = 0;
  std::uint32_t context = 0;
  std::uint32_t pool = 0;
  DeviceId device = no_device;
  MemoryKind kind = MemoryKind::device;
  Space space : 4 = Space::pointer;
  std::uint8_t flags : 4 = 0;
};

/// The entry of a freeing call. It is an event of its own, because another thread can be handed the address
/// before the call returns.
struct FreeBegun {
  static constexpr auto type = EventType::free_begun;
  static constexpr auto priority = Priority::memory;
  Time time = 0;
  std::uint64_t key = 0;
  std::uint64_t length = 1;  ///< An unmap ends every mapping that starts in its range.
  std::uint32_t thread = 0;
  StackId stack = 0;
  Space space = Space::pointer;
  std::uint8_t immediate = 0;  ///< Whether the free cannot fail, so that no FreeEnded follows.
  std::array<std::uint8_t, 6> unused{};
};

/// The exit of the same thread's freeing call, which may have failed.
struct FreeEnded {
  static constexpr auto type = EventType::free_ended;
  static constexpr auto priority = Priority::memory;
  Time time = 0;
  std::uint32_t thread = 0;
  std::uint32_t succeeded = 0;
};

/// One more reference, through `handle`, to the block that is mapped at `address`.
struct Retain {
  static constexpr auto type = EventType::retain;
  static constexpr auto priority = Priority::memory;
  std::uint64_t handle = 0;
  std::uint64_t address = 0;
};

struct Mapping {
  static constexpr auto type = EventType::mapping;
  static constexpr auto priority = Priority::memory;
  Time time = 0;
  std::uint64_t handle = 0;
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
};

/// A context is being destroyed, and with it every block that has the flag `ends_with_context`.
struct ContextEnded {
  static constexpr auto type = EventType::context_ended;
  static constexpr auto priority = Priority::memory;
  Time time = 0;
  std::uint32_t context = 0;
  StackId stack = 0;
};

/// Tells apart NVTX heaps that lie within each other: an inner heap has a higher level than any around it.
using HeapLevel = std::uint8_t;
/// For other allocators, for calls that name no heap, and in every event of formats 1 and 2.
inline constexpr HeapLevel no_heap_level = 0;
/// That of NVTX's heap for the whole process.
inline constexpr HeapLevel process_heap_level = 1;

/// The stream for which an allocator handed out a block. Both numbers are 0 in formats 1 and 2.
struct BlockStream {
  std::uint32_t id = 0;       ///< This is 0 for the default stream, and if the allocator has no streams.
  std::uint32_t capture = 0;  ///< The number of the capture into a graph that the stream was in, or 0.
};

/// An allocator inside the program has handed out a block.
struct BlockTaken {
  static constexpr auto type = EventType::block_taken;
  static constexpr auto priority = Priority::memory;
  static constexpr HeapLevel resized = 0xFF;  ///< Stands for the level in a resize, which names no heap.
  static constexpr std::uint32_t max_padding = (1U << 30U) - 1;
  Time time = 0;
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  std::uint32_t thread = 0;
  StackId stack = 0;
  TextId pool = 0;              ///< The pool's name, unless the block lies in an Arena with a name.
  DeviceId device = no_device;  ///< With no_device, the GPU is that of the memory around the block.
  Allocator allocator{};
  HeapLevel level = no_heap_level;
  BlockStream stream{};
  TextId label =
      0;  ///< What the framework took it for. For PyTorch, the path of the module that was running.
  std::uint32_t grad_enabled : 1 =
      0;  ///< Whether the framework was recording operations for a backward pass.
  std::uint32_t knows_padding : 1 = 0;
  std::uint32_t padding : 30 = 0;  ///< By how much the block is larger than what the program asked for.

  void set_padding(std::optional<std::uint64_t> extra_bytes) {
    knows_padding = extra_bytes && *extra_bytes <= max_padding ? 1 : 0;
    padding = extra_bytes.value_or(0) & max_padding;
  }
};

/// A tensor that belongs to a model, or was passed to one. It lies within a block that is live.
struct ModelTensor {
  static constexpr auto type = EventType::model_tensor;
  static constexpr auto priority = Priority::memory;
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  TextId module = 0;  ///< The path of its module, as in BlockTaken::label.
  TextId name = 0;    ///< Its name within that module.
  TensorKind kind{};
  std::array<std::uint8_t, 7> unused{};
};

/// The settings with which an allocator runs, in its own syntax.
struct AllocatorSettings {
  static constexpr auto type = EventType::allocator_settings;
  static constexpr auto priority = Priority::memory;
  TextId pool = 0;
  TextId settings = 0;
};

/// An allocator has taken a block back. This is sent before it can hand the address out again.
struct BlockReturned {
  static constexpr auto type = EventType::block_returned;
  static constexpr auto priority = Priority::memory;
  Time time = 0;
  std::uint64_t address = 0;
  std::uint64_t length = 1;  ///< A reset returns every block that starts in its range.
  Allocator allocator{};
  HeapLevel level = no_heap_level;
  std::uint8_t is_reset = 0;  ///< Whether the range is that of the heap at this level.
  std::array<std::uint8_t, 5> unused{};
};

/// A program's own pool begins or ceases to cut its blocks out of this range.
struct Arena {
  static constexpr auto type = EventType::arena;
  static constexpr auto priority = Priority::memory;
  Time time = 0;
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  TextId pool = 0;
  std::uint8_t closed = 0;
  HeapLevel level = no_heap_level;
  std::uint16_t unused = 0;
};

struct RangeBegun {
  static constexpr auto type = EventType::range_begun;
  static constexpr auto priority = Priority::memory;
  Time time = 0;
  std::uint64_t key = 0;  ///< Unique among the ranges that are open.
  TextId name = 0;
  std::uint32_t thread = 0;
};

struct RangeEnded {
  static constexpr auto type = EventType::range_ended;
  static constexpr auto priority = Priority::memory;
  Time time = 0;
  std::uint64_t key = 0;
};

/// The program begins or ends a stretch of its run whose figures it wants for itself.
struct MeasurementEdge {
  static constexpr auto type = EventType::measurement_edge;
  static constexpr auto priority = Priority::memory;
  std::uint64_t id = 0;
  std::uint64_t is_end = 0;
};

/// The size of what a thread is freeing, in case that was taken before the recording began. It comes before a
/// BlockReturned, or between a FreeBegun and its FreeEnded.
struct FreedSize {
  static constexpr auto type = EventType::freed_size;
  static constexpr auto priority = Priority::memory;
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  std::uint32_t thread = 0;
  DeviceId device = no_device;
  MemoryKind kind = MemoryKind::device;
  std::uint8_t is_in_use = 0;  ///< Whether it is a block of an allocator inside the program.
};

/// The program's own work is over, and its interpreter is about to free whatever it still holds.
struct Shutdown {
  static constexpr auto type = EventType::shutdown;
  static constexpr auto priority = Priority::memory;
  Time time = 0;
};

/// The program has made an IPC handle for a block, or has opened one.
struct Share {
  static constexpr auto type = EventType::share;
  static constexpr auto priority = Priority::memory;
  std::uint64_t address = 0;
  std::uint64_t token = 0;  ///< A hash of the handle, and so the same in the owner and in each importer.
};

struct HasFeature {
  static constexpr auto type = EventType::feature;
  static constexpr auto priority = Priority::definition;
  Feature feature{};
};

/// Values that were passed to the GPU, and may be addresses within live blocks. Those that are not used are
/// 0.
struct Use {
  static constexpr auto type = EventType::use;
  static constexpr auto priority = Priority::memory;
  std::array<std::uint64_t, 6> addresses{};
  std::uint8_t how = 0;        ///< This is one of the bits in `reached`.
  std::uint8_t continues = 0;  ///< Whether it has further addresses of the same call as the Use before it.
  std::array<std::uint8_t, 6> unused{};
};

/// Managed memory has moved, or has been faulted on. This comes some time after it happened.
struct Migration {
  static constexpr auto type = EventType::migration;
  static constexpr auto priority = Priority::memory;
  Time time = 0;
  std::uint64_t address = 0;
  std::uint64_t amount = 0;  ///< This counts bytes or faults.
  MigrationKind kind{};
  std::array<std::uint8_t, 7> unused{};
};

/// The driver has turned a free down, because it knows no such block.
struct InvalidFree {
  static constexpr auto type = EventType::invalid_free;
  static constexpr auto priority = Priority::memory;
  Time time = 0;
  std::uint64_t address = 0;
  StackId stack = 0;
  TextId api = 0;
};

/// A cache of pinned memory has served a request of so many bytes with the driver's block at this address.
struct PinnedRequest {
  static constexpr auto type = EventType::pinned_request;
  static constexpr auto priority = Priority::memory;
  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
};

/// A refused request.
struct Failure {
  static constexpr auto type = EventType::failure;
  static constexpr auto priority = Priority::memory;
  static constexpr std::uint64_t unknown = ~std::uint64_t{0};
  Time time = 0;
  std::uint64_t bytes = unknown;
  std::uint64_t device_free_bytes = unknown;
  std::uint32_t thread = 0;
  StackId stack = 0;
  TextId api = 0;
  TextId error = 0;
  TextId name = 0;               ///< The name of the kernel, the library or the limit.
  std::uint32_t per_thread = 0;  ///< For a request for local memory, the bytes for each thread.
  DeviceId device = no_device;
  MemoryKind kind = MemoryKind::device;
  Purpose purpose = Purpose::allocation;
  std::uint32_t driver_refusals =
      0;  ///< For a pool's block, how often the driver refused the thread since its last.
};

/// Another process on the GPU, at a failure.
struct Neighbour {
  static constexpr auto type = EventType::neighbour;
  static constexpr auto priority = Priority::memory;
  Time time = 0;  ///< The time of the failure.
  std::uint64_t bytes = 0;
  std::uint32_t pid = 0;  ///< The pid as NVML shows it.
  DeviceId device = no_device;
  std::uint16_t unused = 0;
};

/// Says where a GPU's samples come from, from now on.
struct ProbeSource {
  static constexpr auto type = EventType::probe_source;
  static constexpr auto priority = Priority::definition;
  std::uint32_t pid = 0;  ///< This process's pid as NVML shows it, or 0 if that is not known.
  DeviceId device = no_device;
  SampleSource source = SampleSource::device;
  std::uint8_t unused = 0;
};

/// Says which part of the footprint a call may have changed. The part gets the change that the sample shows,
/// within these bounds.
struct OverheadCharge {
  static constexpr std::uint64_t unlimited = ~std::uint64_t{0} >> 1U;
  std::uint64_t max_bytes = unlimited;
  std::uint32_t min_mib = 0;  ///< If the change is smaller than this, the part gets none of it.
  TextId name = 0;
  StackId stack = 0;
  std::uint32_t context = 0;
  std::uint32_t detail =
      0;  ///< For local memory, the bytes for each thread. For code, 1 if loading is eager.
  DeviceId device = no_device;
  PartKind kind = PartKind::unexplained;
  std::uint8_t estimated = 0;
};

/// One measurement of the footprint. If it has several charges, it is sent once for each, and the charge
/// without a bound comes last.
struct FootprintSample {
  static constexpr auto type = EventType::footprint_sample;
  static constexpr auto priority = Priority::memory;
  static constexpr std::uint64_t disturbed = ~std::uint64_t{0};
  Time time = 0;
  std::uint64_t bytes = disturbed;
  std::uint64_t as_of = 0;  ///< How many events the ring had taken when the measurement began.
  OverheadCharge charge{};
};

/// A launch's shape. CUDA limits all but the grid's x to 16 bits.
struct Shape {
  std::uint32_t grid_x = 0;
  std::uint16_t grid_y = 0;
  std::uint16_t grid_z = 0;
  std::uint16_t block_x = 0;
  std::uint16_t block_y = 0;
  std::uint16_t block_z = 0;
  std::uint16_t unused = 0;
};

struct Launch {
  static constexpr auto type = EventType::launch;
  static constexpr auto priority = Priority::launch;
  Time time = 0;
  Shape shape{};
  TextId name = 0;
  std::uint32_t graph = 0;  ///< The number of the instantiated graph, or 0 for a kernel.
  std::uint32_t thread = 0;
  std::uint32_t stream = 0;
  std::uint32_t context = 0;
  std::uint32_t correlation = 0;
  std::uint32_t shared_bytes = 0;
  DeviceId device = no_device;
  std::uint16_t unused = 0;
};

struct KernelTime {
  static constexpr auto type = EventType::kernel_time;
  static constexpr auto priority = Priority::memory;  // The user asked for these, so they are worth a wait.
  Time start = 0;
  Time end = 0;
  Shape shape{};
  TextId name = 0;
  std::uint32_t stream = 0;
  std::uint32_t context = 0;
  std::uint32_t correlation = 0;
  DeviceId device = no_device;
  std::array<std::uint8_t, 6> unused{};
};

static_assert(sizeof(Text) == 56 && sizeof(Module) == 24 && sizeof(StackNode) == 32 && sizeof(Device) == 24);
static_assert(sizeof(Pool) == 24 && sizeof(Notice) == 16 && sizeof(Allocation) == 56);
static_assert(sizeof(FreeBegun) == 40 && sizeof(FreeEnded) == 16 && sizeof(Retain) == 16);
static_assert(sizeof(Mapping) == 32 && sizeof(ContextEnded) == 16 && sizeof(Failure) == 56);
static_assert(sizeof(Launch) == 56 && sizeof(KernelTime) == 56);
static_assert(sizeof(Neighbour) == 24 && sizeof(ProbeSource) == 8 && sizeof(FootprintSample) == 56);
static_assert(sizeof(SourceLine) == 20 && sizeof(BlockTaken) == 56 && sizeof(BlockReturned) == 32);
static_assert(sizeof(Arena) == 32 && sizeof(RangeBegun) == 24 && sizeof(RangeEnded) == 16);
static_assert(sizeof(Shutdown) == 8 && sizeof(Share) == 16);
static_assert(sizeof(ModelTensor) == 32 && sizeof(AllocatorSettings) == 8);
static_assert(sizeof(HasFeature) == 1 && sizeof(Use) == 56 && sizeof(Migration) == 32);
static_assert(sizeof(InvalidFree) == 24 && sizeof(PinnedRequest) == 16);
static_assert(sizeof(MeasurementEdge) == 16 && sizeof(FreedSize) == 24);

}  // namespace event

/// Any event, as the ring carries it.
struct Event {
  using Payload = std::array<std::byte, 56>;

  EventType type{};
  Payload payload{};

  template <class T>
  static Event of(const T& value) {
    static_assert(std::is_trivially_copyable_v<T> && sizeof(T) <= sizeof(Payload));
    Event result{T::type};
    std::memcpy(result.payload.data(), &value, sizeof value);
    return result;
  }

  template <class T>
  [[nodiscard]] T as() const {
    T value;
    std::memcpy(static_cast<void*>(&value), payload.data(), sizeof value);
    return value;
  }
};

}  // namespace memtally
