// Finds the memory at the peak that was never used, was taken long before its first use, or was kept long
// after its last.
#include "schema/events/allocators.hpp"
#include "tools/analysis/details/details.hpp"
#include "tools/analysis/fit/cache_trace.hpp"
#include "tools/analysis/frames.hpp"
#include "tools/analysis/growth/blind_spots.hpp"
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

bool has_label_of_allocator(const Stack& stack) {
  return has_label(stack) && std::ranges::any_of(known_allocators(), [&](const AllocatorTraits& allocator) {
           return !allocator.own_label.empty() && stack.front()->function.starts_with(allocator.own_label);
         });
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
      // The host can write an address into memory that kernels read, and nothing shows that.
      if (activity.type == Activity::Type::block && (use_of(activity.order).how & ~reached::by_copy) != 0) {
        hides_uses_ |= activity.layer == Layer::managed;
        kernels_read_pinned_memory_ |= activity.layer == Layer::pinned;
      }
      if (activity.device != device.record.id) return true;
      roles_.add(activity);
      if (activity.type != Activity::Type::block || activity.layer != layer) return true;
      blocks_.push_back(TracedBlock::of(activity));
      sorts_.push_back(sort_of(activity));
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
    if (const Failure* fatal = process.fatal_failure()) {
      cut_at_ = fatal->record.order;
    } else if (!process.record.is_known_to_have_succeeded()) {
      cut_at_ = work_.empty() ? 0 : work_.back();
    }
  }

  UnusedMemory findings() {
    const PeakSpan peak = span_of_peak(blocks_);
    UnusedMemory found;
    std::map<Kind, std::map<StackId, Amount>> amounts;
    std::vector<TracedBlock> tight = blocks_;
    for (std::size_t i = 0; i < blocks_.size(); ++i) {
      const TracedBlock& block = blocks_[i];
      const BlockUseRecord use = use_of(block.order);
      if (sorts_[i] == Sort::not_judged || (use.how & reached::by_graph) != 0 || is_kept_by_library(block))
        continue;
      const bool is_followed = !hides_uses_ && sorts_[i] != Sort::mapped &&
                               (use.how & reached::indirectly) == 0 &&
                               (!kernels_read_pinned_memory_ || (use.how & reached::by_kernel) != 0);
      // A block that was live when the run was cut short might have been used next.
      const bool has_run_its_course = !cut_at_ || block.end_order < *cut_at_;
      if (is_followed && use.how != 0) tight[i].order = use.first;
      if (is_followed && has_run_its_course && use.how != 0) tight[i].end_order = use.last + 1;
      if (is_followed && has_run_its_course && use.how == 0) tight[i].bytes = 0;
      if (block.order > peak.start || block.end_order <= peak.start) continue;
      const std::optional<Kind> kind = kind_at_peak(block, use, peak);
      if (!kind) continue;
      const bool is_certain = is_followed && (has_run_its_course || kind == Kind::taken_early);
      found.was_cut_short |= is_followed && !is_certain;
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
  enum class Sort : std::uint8_t {
    plain,
    /// An array is known by a handle and not by an address, and a graph's own memory lives as the graph says.
    not_judged,
    /// Several of these are usually mapped side by side, and a kernel is given only the address of the first.
    mapped,
  };

  Sort sort_of(const Activity& block) {
    if (block.kind == MemoryKind::array) return Sort::not_judged;
    const auto [entry, is_new] = sorts_by_call_.try_emplace(block.name, Sort::plain);
    if (is_new && block.layer == Layer::allocated) {
      const std::string call = stacks_.recording().text(block.name);
      if (call.starts_with("cuGraph")) entry->second = Sort::not_judged;
      if (call == "cuMemCreate") entry->second = Sort::mapped;
    }
    return entry->second;
  }

  [[nodiscard]] BlockUseRecord use_of(Order block) const {
    const auto found = std::ranges::lower_bound(uses_, block, {}, &decltype(uses_)::value_type::first);
    return found != uses_.end() && found->first == block ? found->second : BlockUseRecord{};
  }

  bool is_kept_by_library(const TracedBlock& block) {
    const auto [entry, is_new] = is_of_library_.try_emplace(block.stack);
    if (is_new) {
      const Stack& stack = stacks_.read(block.stack);
      entry->second = !library_call_of(stack).name.empty() || has_label_of_allocator(stack) ||
                      roles_.origin(block.stack).kind == Origin::Kind::workspace;
    }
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
  bool kernels_read_pinned_memory_ = false;
  std::optional<Order> cut_at_;
  std::vector<TracedBlock> blocks_;
  std::vector<Sort> sorts_;
  std::map<TextId, Sort> sorts_by_call_;
  std::vector<Order> work_;
  std::map<StackId, bool> is_of_library_;
};

}  // namespace

std::string_view why_unused_is_unknown(const ProcessSummary& process, const DeviceSummary& device) {
  if (process.record.detail_until) return "the recording reached --max-size";
  if (process.window) return "it is judged only for a whole run";
  if (!process.complete()) return "the recording is incomplete";
  // A cache whose blocks cannot be seen is in use as a whole, which says nothing.
  const auto is_unseen = [&](const AllocatorTraits& allocator) {
    return allocator.caches && has_unseen_blocks(device, allocator);
  };
  if (!device.in_use && std::ranges::any_of(known_allocators(), is_unseen))
    return "the blocks within a framework's cache cannot be seen";
  return {};
}

UnusedMemory unused_memory_on(StackReader& stacks, const ProcessSummary& process,
                              const DeviceSummary& device) {
  return UseSearch(stacks, process, device).findings();
}

}  // namespace memtally
