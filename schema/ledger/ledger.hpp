#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <unordered_map>
#include <variant>
#include <vector>

#include "schema/events/event.hpp"
#include "schema/ledger/account.hpp"
#include "schema/ledger/caches.hpp"
#include "schema/ledger/footprint.hpp"
#include "schema/ledger/ranges.hpp"

namespace memtally {

/// The value by which the program refers to a block.
struct HoldKey {
  Space space = Space::pointer;
  std::uint64_t value = 0;

  auto operator<=>(const HoldKey&) const = default;
};

inline bool starts_before_end_of(HoldKey key, HoldKey range, std::uint64_t length) {
  return key.space == range.space && (key.value < range.value || key.value - range.value < length);
}

/// One way in which the program can still reach a block: its pointer, its handle, or one of its mappings.
/// With virtual memory management a block may have several, and is freed when the last one goes.
struct Hold {
  std::uint64_t block = 0;
  std::uint64_t length = 1;  ///< It covers this many addresses, starting at its key.
  std::uint64_t references = 1;
  Order order = 0;  ///< Tells this hold from a later one with the same key.
};

/// One allocation of the driver's, from its call until its last Hold is dropped.
struct Block {
  std::uint64_t id = 0;
  event::Allocation allocation{};  ///< Its time is the one that the account gave it.
  std::uint64_t address = 0;
  Order order = 0;
  Time end = 0;
  StackId free_stack = 0;
  Order free_order = 0;
  Time call_time = 0;  ///< This is the time spent in the driver to take and to free it.

  std::vector<HoldKey> holds{};
  bool stored = false;
  bool changed = false;
  bool has_details = false;  ///< Whether it may have been listed as a NewSegment or a SharedBlock.
  bool is_segment = false;   ///< Whether a block was ever cut from it. This is not stored.

  [[nodiscard]] Measurements::DriverBlock as_measured() const {
    return {order, allocation.device, allocation.stack, allocation.bytes};
  }
  [[nodiscard]] bool imported() const { return (allocation.flags & event::Allocation::imported) != 0; }
  [[nodiscard]] Layer layer() const { return imported() ? Layer::imported : layer_of(allocation.kind); }
  [[nodiscard]] AccountKey account() const { return {layer(), allocation.device}; }
};

/// A free whose call has not returned.
struct PendingFree {
  struct Target {
    HoldKey key;
    Order order = 0;  ///< This is the order of the hold that was meant, or 0 if there was none.
  };
  StackId stack = 0;
  Time began = 0;
  std::vector<Target> targets{};
};

/// The parts of the footprint on one GPU, now and at earlier instants. Their sum is kept in an Account.
struct FootprintState {
  Footprint now{};
  std::vector<Part> at_peak{};
  std::vector<Part> at_last_failure{};
  bool changed = false;
};

/// The footprint's parts at a refusal. They are kept only if they differ from those at the refusal before.
struct FailureParts {
  DeviceId device = no_device;
  Order order = 0;
  std::vector<Part> parts{};
};

/// A block of the driver's has become a segment of a cache, because a block was first cut from it.
struct NewSegment {
  std::uint64_t block = 0;
  event::BlockTaken request{};
};

/// A block for which an IPC handle was made or opened.
struct SharedBlock {
  std::uint64_t block = 0;
  std::uint64_t token = 0;
};

/// Everything that the ledger knows. Stored and loaded again, it lets the ledger go on where it stopped.
struct LedgerState {
  std::uint64_t blocks_seen = 0;
  /// Frees of blocks that were never seen, and blocks that were replaced with no free seen.
  std::uint64_t mismatches = 0;
  bool is_attached = false;  ///< The process may free blocks that it took before the recording began.
  Accounts accounts{};
  std::unordered_map<std::uint64_t, Block> live{};
  std::map<HoldKey, Hold> holds{};
  std::map<std::uint32_t, PendingFree> pending{};  ///< The key is the thread's id.
  std::map<DeviceId, FootprintState> footprints{};
  /// This gives the module of each stack's innermost frame.
  std::unordered_map<StackId, std::uint32_t> modules{};
  Caches caches{};
  Ranges ranges{};
  /// When the program's interpreter began to shut down.
  std::optional<Time> shutdown{};

  // What has happened since forget_changes().
  std::vector<Block> ended{};
  std::vector<FailureParts> failures{};
  std::vector<NewSegment> new_segments{};
  std::vector<SharedBlock> shared{};
  std::vector<std::uint64_t> changed{};  ///< These are ids of blocks, some of which may have ended since.
};

/// Pairs allocations with frees and keeps the accounts. No other code does either.
///
/// An allocation counts from when its call returns. A free takes effect when its call returns with success,
/// or earlier if its address is handed out again, which shows that it has succeeded. So neither a failed free
/// nor a race between one thread's free and another's allocation distorts the peak.
///
/// Python's shutdown frees every tensor, which would hide what the program kept and make its cache look idle.
/// So from then on, the frees of a cache's blocks and segments are put off. They take effect only if the
/// program allocates again.
class Ledger {
 public:
  explicit Ledger(LedgerState state = {}) : state_(std::move(state)) {}

  void apply(const event::Allocation& allocation, Order order);
  void apply(const event::FreeBegun& free, Order order);
  void apply(const event::FreeEnded& free, Order order);
  void apply(const event::Retain& retain, Order order);
  void apply(const event::Mapping& mapping, Order order);
  void apply(const event::ContextEnded& context, Order order);
  void apply(const event::Pool& pool, Order order);
  void note_attach() { state_.is_attached = true; }
  void apply(const event::ProbeSource& probe, Order order);
  void apply(const event::FootprintSample& sample, Order order);
  void apply(const event::Failure& failure, Order order);
  void apply(const event::BlockTaken& block, Order order);
  void apply(const event::BlockReturned& block, Order order);
  void apply(const event::Arena& arena, Order order);
  void apply(const event::RangeBegun& range, Order order) {
    state_.ranges.begin(state_.accounts, range, order);
  }
  void apply(const event::RangeEnded& range, Order order) {
    state_.ranges.end(state_.accounts, range, order);
  }
  void apply(const event::Shutdown& shutdown, Order /*order*/) { state_.shutdown = shutdown.time; }
  void apply(const event::Share& share, Order order);
  void apply(const event::MeasurementEdge& edge, Order order);
  void apply(const event::FreedSize& freed);
  void count_launch() { ++state_.accounts.work; }
  void define(const event::StackNode& node) { state_.modules[node.id] = node.module; }

  /// Returns the order of the live block that holds an address, or 0. A framework's block comes before the
  /// driver's.
  [[nodiscard]] Order innermost_block_at(std::uint64_t address) const;
  [[nodiscard]] const LedgerState& state() const { return state_; }
  /// This must be called before the state is stored, to update the figures of ranges that are still open.
  void settle() { state_.ranges.settle(state_.accounts); }
  /// Hands over the driver's blocks that have ended, which then no longer count among the changes.
  std::vector<Block> take_ended();
  std::map<std::uint64_t, Measurement> take_measurements() {
    return state_.accounts.measurements.take_ended();
  }
  /// This must be called once the changes have been stored, or are not needed.
  void forget_changes();

 private:
  using Holds = std::map<HoldKey, Hold>;
  /// Describes the event that drops a hold.
  struct FreeInfo {
    Time time;
    Order order;
    StackId stack;
    Time call_time = 0;
  };

  using PutOffEvent =
      std::variant<event::BlockReturned, event::FreeBegun, event::FreeEnded, event::FootprintSample>;

  /// Returns whether the event was put off, because the shutdown has begun.
  bool puts_off(const PutOffEvent& event, Order order);
  void catch_up();
  void note_new_segments(const event::BlockTaken& block, std::span<const Segment> beneath);
  std::vector<Segment> memory_beneath(std::uint64_t address, std::uint64_t bytes);
  [[nodiscard]] std::uint32_t module_of(const Block& block) const;
  template <class Change>
  void change_footprint(DeviceId device, Time time, Change change);
  void note_unknown_free(Time time);
  void mark_as_segments(std::span<const Segment> segments);
  void measure_earlier_free(const event::FreedSize& freed);
  void mark_changed(Block& block);
  void add_hold(Block& block, HoldKey key, std::uint64_t length, Order order);
  void add_reference(Hold& hold);
  Holds::iterator drop_hold(Holds::iterator hold, const FreeInfo& free);
  void drop_references(const PendingFree& free, Time time, Order order);
  void drop_overlapping_holds(HoldKey key, std::uint64_t length, Time time, Order order);
  Holds::iterator first_hold_reaching(HoldKey key);
  [[nodiscard]] std::vector<const PendingFree*> pending_frees_of(const Holds::value_type& hold) const;

  LedgerState state_;
  /// These are not stored. After a kill, their blocks simply stay live.
  std::vector<std::pair<PutOffEvent, Order>> put_off_;
  /// The key is the id of the thread whose call has not returned. Only measurements need these.
  std::map<std::uint32_t, event::FreedSize> earlier_being_freed_;
};

}  // namespace memtally
