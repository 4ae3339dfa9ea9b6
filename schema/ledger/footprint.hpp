#pragma once

#include <map>
#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "schema/events/event.hpp"

namespace memtally {

/// One part of what the driver charges a process on one GPU, such as a context or a library's code.
struct Part {
  PartKind kind = PartKind::unexplained;
  TextId name = 0;
  std::uint32_t module = 0;  ///< For allocations, the shared library that called CUDA.
  std::uint32_t context = 0;
  std::uint32_t detail = 0;  ///< As in event::OverheadCharge. For idle memory, it is the pool's id.
  StackId stack = 0;
  std::int64_t bytes = 0;  ///< Only the unexplained part can be negative.
  bool estimated = false;

  bool operator==(const Part&) const = default;
};

/// One process's footprint on one GPU, kept as a list of parts that always add up to it.
///
/// Allocations, their pages and the reserves of pools are added from events, so that no spike goes unseen.
/// The rest comes from samples of NVML's figure. Whatever a sample differs by from the sum so far goes to the
/// part that the sample's charge names, or else is unexplained.
///
/// A sample is unusable if it overlapped another thread's call, or if a later event overtook it on the way to
/// the ring. Its charge then waits for the next usable sample, and the resulting part is marked as an
/// estimate.
///
/// Where only the whole GPU can be sampled, samples include other processes. Then a change counts only if it
/// has a charge, follows directly on a usable sample, and is plausible for one call. No charge waits in that
/// case.
class Footprint {
 public:
  /// The state that has to be stored, because it cannot be rebuilt from the live blocks.
  struct State {
    SampleSource source = SampleSource::device;
    std::vector<Part> parts{};
    std::vector<event::OverheadCharge> waiting{};
    std::map<std::uint32_t, std::uint64_t> reserves{};  ///< The bytes that each pool has reserved, by its id.
    std::optional<std::int64_t> others{};  ///< What other processes held at the last sample of the whole GPU.
    Order last_change = 0;                 ///< A sample that began before this event is out of date.
  };

  Footprint() = default;
  /// Continues from a stored state. Each live block must then be passed to restore_block().
  explicit Footprint(State state);
  void restore_block(const event::Allocation& block);

  void add_block(const event::Allocation& block, std::uint32_t module, Order order);
  void remove_block(const event::Allocation& block, std::uint32_t module, Order order);
  void apply(const event::Pool& pool, Order order);
  void apply(const event::ProbeSource& probe);
  /// `imported_bytes` is what the process has imported from others on this GPU, and not yet closed.
  void apply(const event::FootprintSample& sample, Order order, std::uint64_t imported_bytes = 0);
  void end_context(std::uint32_t context, Order order);

  [[nodiscard]] std::uint64_t bytes() const { return total_ > 0 ? static_cast<std::uint64_t>(total_) : 0; }
  [[nodiscard]] const State& state() const { return state_; }

 private:
  void count_block(const event::Allocation& block, std::uint32_t module, int sign, Order order);
  std::int64_t count_pages(const event::Allocation& block, int sign);
  [[nodiscard]] std::int64_t idle_in(std::uint32_t pool) const;
  void use_pool(std::uint32_t pool, std::int64_t bytes);
  void apply_sample_of_whole_gpu(const event::OverheadCharge& charge, std::int64_t difference);
  void add_uncharged(std::int64_t bytes, std::int64_t imported_bytes);
  void defer(const event::OverheadCharge& charge);
  std::int64_t settle(const event::OverheadCharge& charge, std::int64_t change_in_bytes);
  std::int64_t shrink_parts(std::int64_t bytes, auto is_wanted);
  void add_to_part(const Part& part);

  State state_;
  std::int64_t total_ = 0;
  std::map<std::uint32_t, std::int64_t> used_in_pool_;
  /// How many blocks touch each page. Only a block's first and last page can be shared, so only those are
  /// counted.
  std::unordered_map<std::uint64_t, std::int64_t> blocks_on_page_;
  std::set<std::uint32_t> pools_since_attach_;
  /// What has gone from the part before the attach to pools since the last sample.
  std::int64_t moved_to_pools_ = 0;
};

}  // namespace memtally
