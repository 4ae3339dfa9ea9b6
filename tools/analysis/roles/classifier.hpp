// Gives each of a framework's blocks a role, from its stack, its lifetime and the passes around it.
#pragma once

#include <functional>
#include <set>
#include <unordered_map>

#include "tools/analysis/roles/passes.hpp"
#include "tools/analysis/roles/role.hpp"

namespace memtally {

/// It is first shown a stretch of the run, and then asked about blocks. A block from before that stretch must
/// have lived into it.
class RoleClassifier {
 public:
  using OriginOf = std::function<Origin(StackId)>;

  RoleClassifier(OriginOf origin_of_stack, std::vector<ModelTensorRecord> tensors);

  /// Blocks must be added in the order of events.
  void add_block(const TracedBlock& block);
  /// Does so for a block of the in-use layer. A launch helps to tell when a backward pass ended, and all else
  /// is ignored.
  void add(const Activity& activity);

  [[nodiscard]] Role role_of(const TracedBlock& block) const;
  /// Adds a block to its role, and its padding to Role::padding.
  void add_to(BytesByRole& bytes, const TracedBlock& block) const;
  [[nodiscard]] const Origin& origin(StackId stack) const { return facts_of(stack).origin; }
  /// Returns the tensors of models that lie in a block. Each address is listed once.
  [[nodiscard]] std::vector<const ModelTensorRecord*> tensors_in(const TracedBlock& block) const;
  [[nodiscard]] const Passes& passes() const { return passes_; }
  /// Returns whether any stack so far has to do with a model. Without one, roles would say nothing.
  [[nodiscard]] bool has_seen_a_model() const { return has_seen_a_model_; }

 private:
  struct StackFacts {
    Origin origin;
    bool makes_arguments =
        false;  ///< One of its blocks was passed to a model before any other model had run in that step.
    Order first_end = TracedBlock::never;  ///< The earliest end of any of its blocks.
    // These tell whether it extends a key-value cache by concatenation.
    std::uint64_t largest_bytes = 0;
    Order latest_end = 0;
    unsigned replacements = 0;  ///< How often it took its largest block so far while an earlier one was live.
    bool precedes_attention = false;
  };

  StackFacts& facts_of(StackId stack) const;
  void note_concatenation(const TracedBlock& block, StackFacts& facts);
  [[nodiscard]] bool is_key_value_cache(const TracedBlock& block) const;
  [[nodiscard]] bool is_short_lived(const TracedBlock& block) const;
  [[nodiscard]] bool may_be_gradient(const TracedBlock& block) const;
  [[nodiscard]] Role role_by_origin(const TracedBlock& block) const;
  [[nodiscard]] Role role_in_backward(const TracedBlock& block) const;
  [[nodiscard]] Role role_in_optimizer(const TracedBlock& block) const;
  [[nodiscard]] Role role_outside_model(const TracedBlock& block) const;

  OriginOf origin_of_stack_;
  std::vector<ModelTensorRecord> tensors_;  ///< These are sorted by address, and then by order.
  std::set<std::uint64_t> trainable_sizes_;
  bool has_seen_gradient_mode_ = false;  ///< Format 2 does not record it.
  mutable std::unordered_map<StackId, StackFacts> stacks_;
  mutable bool has_seen_a_model_ = false;
  Passes passes_;
  std::uint64_t block_count_ = 0;
  /// The latest concatenations, each with the count of blocks at its time.
  std::vector<std::pair<std::uint64_t, StackId>> concatenations_;
};

/// Returns a classifier that reads its stacks from a recording. `stacks` must outlive it.
RoleClassifier classifier_for(StackReader& stacks, std::int64_t process_key);

}  // namespace memtally
