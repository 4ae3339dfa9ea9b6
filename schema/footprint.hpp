#pragma once

#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "schema/event.hpp"

namespace memtally {

/// Some of what the driver charges a process on one GPU.
struct Part {
  PartKind kind = PartKind::unexplained;
  TextId name = 0;
  std::uint32_t module = 0;  ///< For allocations, the one that called CUDA.
  std::uint32_t context = 0;
  std::uint32_t detail = 0;  ///< As in a claim; for idle memory, the pool.
  StackId stack = 0;
  std::int64_t bytes = 0;  ///< Only what is unexplained can be negative.
  bool estimated = false;

  bool operator==(const Part&) const = default;
};

/// One process's footprint on one GPU, as parts that always add up to it.
///
/// Allocations, their pages and pools' reserves are booked from events, so no spike goes unseen. The rest
/// comes from readings: what a reading differs by from the sum so far goes to the call that claims it, and
/// else is unexplained. A reading is not used if it raced with another thread's call, or if a later event
/// overtook it on the way to the ring; its claim waits for the next good one, and is then an estimate.
///
/// Readings of the whole GPU include other processes. There only a claimed change since the reading just
/// before counts, if it is plausible for one call, and no claim waits.
class Footprint {
 public:
  /// What cannot be told from the live blocks.
  struct State {
    Source source = Source::device;
    std::vector<Part> parts{};
    std::vector<event::Claim> waiting{};
    std::map<std::uint32_t, std::uint64_t> reserves{};  ///< By pool.
    std::optional<std::int64_t> others{};  ///< What the last reading of the whole GPU held besides ours.
    Order last_change = 0;                 ///< A reading that began before this event is out of date.
  };

  Footprint() = default;
  /// Each live block must then be given to restore_block().
  explicit Footprint(State state);
  void restore_block(const event::Allocation& block);

  void add_block(const event::Allocation& block, std::uint32_t module, Order order);
  void remove_block(const event::Allocation& block, std::uint32_t module, Order order);
  void apply(const event::Pool& pool, Order order);
  void apply(const event::Gauge& gauge);
  /// `imported_bytes` is what the process has imported from others on this GPU, and not yet closed.
  void apply(const event::Reading& reading, Order order, std::uint64_t imported_bytes = 0);
  void end_context(std::uint32_t context, Order order);

  [[nodiscard]] std::uint64_t bytes() const { return total_ > 0 ? static_cast<std::uint64_t>(total_) : 0; }
  [[nodiscard]] const State& state() const { return state_; }

 private:
  void book_block(const event::Allocation& block, std::uint32_t module, int sign, Order order);
  std::int64_t count_pages(const event::Allocation& block, int sign);
  [[nodiscard]] std::int64_t idle_in(std::uint32_t pool) const;
  void use_pool(std::uint32_t pool, std::int64_t bytes);
  void book_unclaimed(std::int64_t bytes, std::int64_t imported_bytes);
  void wait(const event::Claim& claim);
  std::int64_t settle(const event::Claim& claim, std::int64_t change_in_bytes);
  std::int64_t give_back(std::int64_t bytes, auto is_wanted);
  void change(const Part& part);

  State state_;
  std::int64_t total_ = 0;
  std::map<std::uint32_t, std::int64_t> used_in_pool_;
  std::unordered_map<std::uint64_t, std::int64_t>
      blocks_on_page_;  ///< Only each block's first and last page.
};

}  // namespace memtally
