#pragma once

#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "schema/events/event.hpp"

namespace memtally {

/// Some of what the driver charges a process on one GPU.
struct Part {
  PartKind kind = PartKind::unexplained;
  TextId name = 0;
  std::uint32_t module = 0;  ///< For allocations, the one that called CUDA.
  std::uint32_t context = 0;
  std::uint32_t detail = 0;  ///< As in a charge; for idle memory, the pool.
  StackId stack = 0;
  std::int64_t bytes = 0;  ///< Only what is unexplained can be negative.
  bool estimated = false;

  bool operator==(const Part&) const = default;
};

/// One process's footprint on one GPU, as parts that always add up to it.
///
/// Allocations, their pages and pools' reserves are booked from events, so no spike goes unseen. The rest
/// comes from samples: what a sample differs by from the sum so far goes to the call that charges it, and
/// else is unexplained. A sample is not used if it raced with another thread's call, or if a later event
/// overtook it on the way to the ring; its charge waits for the next good one, and is then an estimate.
///
/// Samples of the whole GPU include other processes. There only a charged change since the sample just
/// before counts, if it is plausible for one call, and no charge waits.
class Footprint {
 public:
  /// What cannot be told from the live blocks.
  struct State {
    SampleSource source = SampleSource::device;
    std::vector<Part> parts{};
    std::vector<event::OverheadCharge> waiting{};
    std::map<std::uint32_t, std::uint64_t> reserves{};  ///< By pool.
    std::optional<std::int64_t> others{};  ///< What the last sample of the whole GPU held besides ours.
    Order last_change = 0;                 ///< A sample that began before this event is out of date.
  };

  Footprint() = default;
  /// Each live block must then be given to restore_block().
  explicit Footprint(State state);
  void restore_block(const event::Allocation& block);

  void add_block(const event::Allocation& block, std::uint32_t module, Order order);
  void remove_block(const event::Allocation& block, std::uint32_t module, Order order);
  void apply(const event::Pool& pool, Order order);
  void apply(const event::ProbeSource& probe);
  void apply(const event::FootprintSample& sample, Order order);
  void end_context(std::uint32_t context, Order order);

  [[nodiscard]] std::uint64_t bytes() const { return total_ > 0 ? static_cast<std::uint64_t>(total_) : 0; }
  [[nodiscard]] const State& state() const { return state_; }

 private:
  void book_block(const event::Allocation& block, std::uint32_t module, int sign, Order order);
  std::int64_t count_pages(const event::Allocation& block, int sign);
  [[nodiscard]] std::int64_t idle_in(std::uint32_t pool) const;
  void use_pool(std::uint32_t pool, std::int64_t bytes);
  void wait(const event::OverheadCharge& charge);
  std::int64_t settle(const event::OverheadCharge& charge, std::int64_t change_in_bytes);
  std::int64_t give_back(std::int64_t bytes, auto is_wanted);
  void change(const Part& part);

  State state_;
  std::int64_t total_ = 0;
  std::map<std::uint32_t, std::int64_t> used_in_pool_;
  std::unordered_map<std::uint64_t, std::int64_t>
      blocks_on_page_;  ///< Only each block's first and last page.
};

}  // namespace memtally
