// Finds the memory at the peak that was never used, was taken long before its first use, or was kept long
// after its last.
#include "tools/analysis/details/details.hpp"
#include "tools/analysis/fit/cache_trace.hpp"
#include "tools/analysis/library_calls.hpp"

namespace memtally {
namespace {

/// The peak lasts from the allocation that reaches it until the next free.
struct PeakSpan {
  Order start = 0;
  Order end = TracedBlock::never;
};

PeakSpan span_of_peak(const std::vector<TracedBlock>& blocks) {
  std::priority_queue<std::pair<Order, std::uint64_t>, std::vector<std::pair<Order, std::uint64_t>>,
                      std::greater<>>
      ends;
  std::uint64_t held = 0;
  std::uint64_t peak = 0;
  PeakSpan span;
  for (const TracedBlock& block : blocks) {
    for (; !ends.empty() && ends.top().first <= block.order; ends.pop()) held -= ends.top().second;
    ends.emplace(block.end_order, block.bytes);
    held += block.bytes;
    if (held > peak) std::tie(peak, span) = std::pair(held, PeakSpan{block.order, ends.top().first});
  }
  return span;
}

class UseSearch {
 public:
  using Kind = UnusedMemory::Kind;

  UseSearch(StackReader& stacks, const ProcessSummary& process, const DeviceSummary& device)
      : stacks_(stacks),
        roles_(classifier_for(stacks, process.record.key)),
        uses_(stacks.recording().block_uses(process.record.key)),
        hides_uses_(stacks.recording().has_feature(process.record.key, Feature::hidden_uses)) {
    const Layer layer = device.in_use ? Layer::in_use : Layer::allocated;
    stacks.recording().for_each_start(process.record.key, 0, [&](const Activity& activity) {
      if (activity.type == Activity::Type::launch) work_.push_back(activity.order);
      if (activity.type == Activity::Type::block &&
          (activity.layer == Layer::managed || activity.layer == Layer::pinned))
        kernels_read_host_memory_ |=
            (use_of(activity.order).how & (reached::by_kernel | reached::by_graph)) != 0;
      if (activity.device != device.record.id) return true;
      roles_.add(activity);
      if (activity.type != Activity::Type::block || activity.layer != layer) return true;
      blocks_.push_back(TracedBlock::of(activity));
      // An array is known by a handle, and not by an address.
      is_array_.push_back(activity.kind == MemoryKind::array);
      return true;
    });
    // Copies have no rows, but show where they were a block's first or last use.
    for (const auto& [block, use] : uses_) {
      if ((use.how & reached::by_copy) != 0) work_.insert(work_.end(), {use.first, use.last});
    }
    std::ranges::sort(work_);
    // The uses of a launch follow it at once, and are no further work.
    work_.erase(
        std::unique(work_.begin(), work_.end(), [](Order one, Order next) { return next - one <= 1; }),
        work_.end());
  }

  UnusedMemory findings() {
    const PeakSpan peak = span_of_peak(blocks_);
    UnusedMemory found;
    std::map<Kind, std::map<StackId, Amount>> amounts;
    std::vector<TracedBlock> tight = blocks_;
    for (std::size_t i = 0; i < blocks_.size(); ++i) {
      const TracedBlock& block = blocks_[i];
      const BlockUseRecord use = use_of(block.order);
      if (is_array_[i] || (use.how & reached::by_graph) != 0 || is_kept_by_library(block)) continue;
      // The host can write an address into memory that kernels read, and nothing shows that.
      const bool is_certain = !hides_uses_ && (use.how & reached::indirectly) == 0 &&
                              (!kernels_read_host_memory_ || (use.how & reached::by_kernel) != 0);
      if (is_certain && use.how == 0) tight[i].bytes = 0;
      if (is_certain && use.how != 0)
        std::tie(tight[i].order, tight[i].end_order) = std::pair(use.first, use.last + 1);
      if (block.order > peak.start || block.end_order <= peak.start) continue;
      const std::optional<Kind> kind = kind_at_peak(block, use, peak);
      if (!kind) continue;
      amounts[is_certain ? *kind : Kind::not_seen][block.stack] += {block.bytes, 1};
      if (is_certain) found.at_peak_bytes += block.bytes;
    }
    found.tight_peak_bytes = std::min(peak_of_blocks(tight), peak_of_blocks(blocks_));
    for (const auto& [kind, by_stack] : amounts) {
      for (Site& site : sites_of(stacks_, by_stack)) found.sites.push_back({std::move(site), kind});
    }
    std::ranges::stable_sort(found.sites, std::greater(), [](const UnusedMemory::Entry& entry) {
      return std::pair(entry.kind != Kind::not_seen, entry.site.amount.bytes);
    });
    return found;
  }

 private:
  [[nodiscard]] BlockUseRecord use_of(Order block) const {
    const auto found = std::ranges::lower_bound(uses_, block, {}, &decltype(uses_)::value_type::first);
    return found != uses_.end() && found->first == block ? found->second : BlockUseRecord{};
  }

  bool is_kept_by_library(const TracedBlock& block) {
    const auto [entry, is_new] = is_of_library_.try_emplace(block.stack);
    if (is_new)
      entry->second = !library_call_of(stacks_.read(block.stack)).name.empty() ||
                      roles_.origin(block.stack).kind == Origin::Kind::workspace;
    return entry->second;
  }

  /// Counts the launches and copies between two events.
  [[nodiscard]] std::size_t work_between(Order from, Order to) const {
    return static_cast<std::size_t>(std::max<std::ptrdiff_t>(
        std::ranges::lower_bound(work_, to - 1) - std::ranges::upper_bound(work_, from), 0));
  }

  [[nodiscard]] std::optional<Kind> kind_at_peak(const TracedBlock& block, const BlockUseRecord& use,
                                                 PeakSpan peak) const {
    if ((use.how & (reached::by_copy | reached::by_kernel)) == 0) return Kind::never_used;
    // A framework decides how long these live, and needs them again in the next step.
    if (roles_.has_seen_a_model() && is_model_state(roles_.role_of(block))) return std::nullopt;
    // In a short program, a few launches are a long time.
    constexpr std::size_t shortest_wait = 4;
    constexpr std::size_t long_wait = 16;
    const std::size_t early = use.first > peak.start ? work_between(block.order, use.first) : 0;
    const std::size_t late = use.last < peak.end ? work_between(use.last, block.end_order) : 0;
    if (std::max(early, late) < std::clamp(work_.size() / 10, shortest_wait, long_wait)) return std::nullopt;
    return early > late ? Kind::taken_early : Kind::freed_late;
  }

  StackReader& stacks_;
  RoleClassifier roles_;
  std::vector<std::pair<Order, BlockUseRecord>> uses_;
  bool hides_uses_;
  bool kernels_read_host_memory_ = false;
  std::vector<TracedBlock> blocks_;
  std::vector<bool> is_array_;
  std::vector<Order> work_;
  std::map<StackId, bool> is_of_library_;
};

}  // namespace

std::optional<UnusedMemory> unused_memory_on(StackReader& stacks, const ProcessSummary& process,
                                             const DeviceSummary& device) {
  if (process.window || process.record.detail_until || !process.complete() ||
      !stacks.recording().has_feature(process.record.key, Feature::uses))
    return std::nullopt;
  return UseSearch(stacks, process, device).findings();
}

}  // namespace memtally
