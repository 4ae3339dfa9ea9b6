#include "tools/analysis/fit/lifetimes.hpp"

#include <set>
#include <span>

namespace memtally {
namespace {

struct Lifetime {
  Order order = 0;
  Order end_order = 0;
  std::uint64_t bytes = 0;
};

/// A forward pass, and the numbers of its blocks.
struct ForwardBlocks {
  const Passes::Forward* pass = nullptr;
  std::vector<std::size_t> all{};
  /// These were still live after the model's last block. With gradients on, most are saved for the backward
  /// pass.
  std::vector<std::size_t> saved{};
  bool is_undecided = false;  ///< The trace ends before a backward pass would have come.

  [[nodiscard]] bool is_never_used() const { return !is_undecided && !pass->feeds_backward(); }
};

class LifetimeChanges {
 public:
  LifetimeChanges(const CacheTrace& trace, StackReader& stacks, bool reaches_end)
      : trace_(trace), blocks_(trace.tensors()), stacks_(stacks), reaches_end_(reaches_end) {
    for (const TracedBlock& block : blocks_) recorded_.push_back({block.order, block.end_order, block.bytes});
    peak_ = peak_of_blocks(recorded_);
    gather_forwards();
  }

  std::vector<Saving> savings() {
    std::vector<Saving> found;
    // Once no graph is kept, no_grad would save little more.
    if (!add_detached_result(found)) add_no_grad(found);
    add_checkpointing(found);
    add_fused_optimizer(found);
    return found;
  }

 private:
  /// A pass that keeps fewer blocks than this keeps only its results, and no graph.
  static constexpr std::size_t fewest_saved = 4;

  [[nodiscard]] const Origin& origin(std::size_t block) const {
    return trace_.roles.origin(blocks_[block].stack);
  }

  void gather_forwards() {
    const Passes& passes = trace_.roles.passes();
    for (const Passes::Forward& pass : passes.forwards()) forwards_.push_back({&pass});
    for (std::size_t i = 0; i < blocks_.size(); ++i) {
      if (origin(i).kind != Origin::Kind::forward || !blocks_[i].grad_enabled) continue;
      forwards_[static_cast<std::size_t>(passes.forward_of(blocks_[i]) - passes.forwards().data())]
          .all.push_back(i);
    }
    for (ForwardBlocks& forward : forwards_) {
      std::ranges::copy_if(forward.all, std::back_inserter(forward.saved), [&](std::size_t i) {
        return blocks_[i].end_order > blocks_[forward.all.back()].order &&
               trace_.roles.role_of(blocks_[i]) == Role::activations;
      });
    }
    // A step may call a few models before its backward pass.
    constexpr std::size_t most_forwards = 4;
    for (ForwardBlocks& forward : std::span(forwards_).last(std::min(most_forwards, forwards_.size())))
      forward.is_undecided = !reaches_end_ && !forward.pass->feeds_backward();
    std::erase_if(forwards_,
                  [&](const ForwardBlocks& forward) { return forward.saved.size() < fewest_saved; });
  }

  [[nodiscard]] Saving saving_with(const std::vector<Lifetime>& changed, Saving::Kind kind, StackId stack,
                                   std::uint64_t count) const {
    return {kind, peak_, std::min(peak_, peak_of_blocks(changed)), caller_of_model(stacks_.read(stack)),
            count};
  }

  /// Finds graphs that are still whole after two more calls from the same place. Without the reference that
  /// keeps them, each would go when the next call's result replaces its own.
  bool add_detached_result(std::vector<Saving>& found) const {
    using Place = std::pair<StackId, std::uint32_t>;  // Each thread has a result of its own at any time.
    std::map<Place, std::vector<const ForwardBlocks*>> calls;
    for (const ForwardBlocks& forward : forwards_) {
      if (forward.is_never_used())
        calls[{forward.pass->first_stack, forward.pass->thread}].push_back(&forward);
    }
    std::vector<Lifetime> changed = recorded_;
    std::map<Place, std::uint64_t> kept;
    for (const auto& [place, forwards] : calls) {
      for (std::size_t i = 0; i + 2 < forwards.size(); ++i) {
        const Order next_end = blocks_[forwards[i + 1]->all.back()].order + 1;
        const Order later_end = blocks_[forwards[i + 2]->all.back()].order;
        if (std::ranges::count_if(forwards[i]->saved, [&](std::size_t block) {
              return blocks_[block].end_order > later_end;
            }) < std::ptrdiff_t{fewest_saved})
          continue;
        for (const std::size_t block : forwards[i]->saved)
          changed[block].end_order = std::min(changed[block].end_order, next_end);
        ++kept[place];
      }
    }
    if (kept.empty()) return false;
    const auto& [place, count] = *std::ranges::max_element(kept, {}, &decltype(kept)::value_type::second);
    // The last two calls cannot be judged, but are like the others.
    const auto& forwards = calls[place];
    for (const std::size_t block : forwards[forwards.size() - 2]->saved)
      changed[block].end_order =
          std::min(changed[block].end_order, blocks_[forwards.back()->all.back()].order + 1);
    found.push_back(saving_with(changed, Saving::Kind::detached_result, place.first, count + 2));
    return true;
  }

  /// Without a graph, a tensor is freed once the next few operators have run. Tensors that no others of their
  /// size follow are the model's results, and stay as they are.
  void add_no_grad(std::vector<Saving>& found) const {
    constexpr std::size_t operators_until_free = 2;
    constexpr std::size_t farthest_look = 64;
    std::vector<Lifetime> changed = recorded_;
    struct Place {
      Amount freed;  ///< Its count is that of the calls.
      StackId stack = 0;
      bool also_trains = false;
    };
    std::map<std::uint64_t, Place> places;
    for (const ForwardBlocks& forward : forwards_) {
      Place& place = places[forward.pass->caller];
      place.also_trains |= forward.pass->feeds_backward();
      if (!forward.is_never_used()) continue;
      place.stack = forward.pass->first_stack;
      ++place.freed.count;
      for (std::size_t i = 0; i < forward.saved.size(); ++i) {
        Lifetime& block = changed[forward.saved[i]];
        std::size_t later = 0;
        for (const std::size_t next : std::span(forward.saved)
                                          .subspan(i + 1)
                                          .first(std::min(farthest_look, forward.saved.size() - i - 1))) {
          if (blocks_[next].bytes < block.bytes / 8 || ++later <= operators_until_free) continue;
          block.end_order = blocks_[next].order;
          place.freed.bytes += block.bytes;
          break;
        }
      }
    }
    const auto most =
        std::ranges::max_element(places, {}, [](const auto& entry) { return entry.second.freed.bytes; });
    if (most == places.end() || most->second.freed.bytes == 0) return;
    const Place& place = most->second;
    found.push_back(saving_with(changed, Saving::Kind::no_grad, place.stack, place.freed.count));
    found.back().is_for_some_calls = place.also_trains;
  }

  /// Returns the path of the numbered module that a label lies in, such as "Model.layers.3", or "".
  const std::string& layer_of(TextId label) {
    const auto [entry, is_new] = layers_.try_emplace(label);
    if (!is_new) return entry->second;
    const std::string path = stacks_.recording().text(label);
    for (std::size_t dot = path.find('.'); dot != std::string::npos && entry->second.empty();
         dot = path.find('.', dot + 1)) {
      const std::size_t end = std::min(path.find_first_not_of("0123456789", dot + 1), path.size());
      if (end > dot + 1 && (end == path.size() || path[end] == '.')) entry->second = path.substr(0, end);
    }
    return entry->second;
  }

  /// A checkpointed layer keeps only its input. What else it had saved goes at its end, and comes back when
  /// the backward pass reaches it. `input` is the block before the layer. Returns the layer's output.
  std::size_t checkpoint_layer(std::span<const std::size_t> layer, std::optional<std::size_t> input,
                               std::vector<Lifetime>& changed) const {
    const Order end = blocks_[layer.back()].order + 1;
    const auto is_saved = [&](std::size_t block) {
      const Passes::Pass* backward = trace_.roles.passes().backward_at(blocks_[block].end_order);
      return backward != nullptr && backward->start > end && blocks_[block].end_order < backward->end;
    };
    // The output is the last large block. Operators such as layer normalisation take small ones after their
    // result.
    std::uint64_t largest = 0;
    for (const std::size_t block : layer) largest = std::max(largest, blocks_[block].bytes);
    const std::size_t output = *std::find_if(layer.rbegin(), layer.rend(), [&](std::size_t block) {
      return blocks_[block].bytes >= largest / 64;
    });
    Order first_use = TracedBlock::never;
    Order last_use = 0;
    for (const std::size_t block : layer) {
      if (block == output || !is_saved(block)) continue;
      first_use = std::min(first_use, blocks_[block].end_order - 1);
      last_use = std::max(last_use, blocks_[block].end_order);
    }
    for (const std::size_t block : layer) {
      if (block == output) continue;
      // A run that ends within a step, as when it runs out of memory, has not used all that it saved.
      if (is_saved(block) || (!reaches_end_ && blocks_[block].end_order > blocks_.back().order))
        changed[block].end_order = end;
      if (is_saved(block)) changed.push_back({first_use, blocks_[block].end_order, blocks_[block].bytes});
    }
    if (input) changed[*input].end_order = std::max(changed[*input].end_order, last_use);
    return output;
  }

  void add_checkpointing(std::vector<Saving>& found) {
    std::vector<Lifetime> changed = recorded_;
    std::map<std::string, std::set<std::string>> lists;
    StackId stack = 0;
    for (const ForwardBlocks& forward : forwards_) {
      if (forward.is_never_used()) continue;
      std::optional<std::size_t> input;
      for (auto first = forward.all.begin(); first != forward.all.end();) {
        const std::string& layer = layer_of(blocks_[*first].label);
        const auto last = std::find_if(first, forward.all.end(), [&](std::size_t block) {
          return layer_of(blocks_[block].label) != layer;
        });
        input = layer.empty() ? *(last - 1) : checkpoint_layer({first, last}, input, changed);
        if (!layer.empty()) lists[layer.substr(0, layer.rfind('.'))].insert(layer);
        first = last;
      }
      stack = forward.pass->first_stack;
    }
    if (lists.empty()) return;
    Saving saving = saving_with(changed, Saving::Kind::checkpointing, stack, 0);
    for (const auto& [list, layers] : lists) {
      saving.count += layers.size();
      saving.subject += (saving.subject.empty() ? "" : " and ") +
                        (lists.size() == 1 ? list.substr(list.find('.') + 1) : list);
    }
    found.push_back(std::move(saving));
  }

  void add_fused_optimizer(std::vector<Saving>& found) const {
    std::vector<Lifetime> changed = recorded_;
    StackId stack = 0;
    for (std::size_t i = 0; i < blocks_.size(); ++i) {
      if (!origin(i).can_be_fused || trace_.roles.role_of(blocks_[i]) != Role::temporary) continue;
      changed[i].bytes = 0;
      stack = blocks_[i].stack;
    }
    if (stack != 0) found.push_back(saving_with(changed, Saving::Kind::fused_optimizer, stack, 0));
  }

  const CacheTrace& trace_;
  const std::vector<TracedBlock>& blocks_;
  StackReader& stacks_;
  bool reaches_end_;
  std::vector<Lifetime> recorded_;
  std::uint64_t peak_ = 0;
  std::vector<ForwardBlocks> forwards_;  ///< These are only the passes that built a graph.
  std::map<TextId, std::string> layers_;
};

}  // namespace

std::vector<Saving> savings_in_use(const CacheTrace& trace, StackReader& stacks, bool reaches_end) {
  if (!trace.roles.has_seen_a_model()) return {};
  return LifetimeChanges(trace, stacks, reaches_end).savings();
}

}  // namespace memtally
