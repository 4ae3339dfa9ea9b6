#include "tools/analysis/roles/classifier.hpp"

#include <algorithm>
#include <map>

namespace memtally {
namespace {

bool is_argument(const ModelTensorRecord* tensor) { return tensor->kind == TensorKind::argument; }

}  // namespace

RoleClassifier::RoleClassifier(OriginOf origin_of_stack, std::vector<ModelTensorRecord> tensors)
    : origin_of_stack_(std::move(origin_of_stack)), tensors_(std::move(tensors)) {
  std::ranges::sort(tensors_, {},
                    [](const ModelTensorRecord& tensor) { return std::pair(tensor.address, tensor.order); });
  std::map<TextId, std::uint64_t> by_module;
  for (const ModelTensorRecord& tensor : tensors_) {
    if (tensor.kind != TensorKind::trainable_parameter) continue;
    trainable_sizes_.insert(tensor.bytes);
    by_module[tensor.module] += tensor.bytes;
  }
  // cuDNN keeps all gradients of a recurrent layer in one block.
  for (const auto& [module, bytes] : by_module) trainable_sizes_.insert(bytes);
}

RoleClassifier::StackFacts& RoleClassifier::facts_of(StackId stack) const {
  const auto [entry, is_new] = stacks_.try_emplace(stack);
  if (is_new) {
    using Kind = Origin::Kind;
    const Kind kind = (entry->second.origin = origin_of_stack_(stack)).kind;
    has_seen_a_model_ |= kind == Kind::model_set_up || kind == Kind::forward || kind == Kind::backward;
  }
  return entry->second;
}

std::vector<const ModelTensorRecord*> RoleClassifier::tensors_in(const TracedBlock& block) const {
  std::vector<const ModelTensorRecord*> found;
  const auto first_from = [&](std::uint64_t address, Order order) {
    return std::ranges::lower_bound(
        tensors_, std::pair(address, order), {},
        [](const ModelTensorRecord& tensor) { return std::pair(tensor.address, tensor.order); });
  };
  // One address may have held a tensor in every step, so each is searched for the block's own time.
  for (auto next = first_from(block.address, 0);
       next != tensors_.end() && next->address - block.address < block.bytes;
       next = first_from(next->address, TracedBlock::never)) {
    const auto tensor = first_from(next->address, block.order);
    if (tensor != tensors_.end() && tensor->address == next->address && tensor->order < block.end_order)
      found.push_back(&*tensor);
  }
  return found;
}

void RoleClassifier::add_block(const TracedBlock& block) {
  has_seen_gradient_mode_ |= block.grad_enabled;
  StackFacts& facts = facts_of(block.stack);
  const bool may_be_input = facts.origin.kind == Origin::Kind::factory ||
                            (facts.origin.kind == Origin::Kind::computation && !passes_.awaits_backward());
  if (may_be_input && !facts.makes_arguments)
    facts.makes_arguments = std::ranges::any_of(tensors_in(block), is_argument);
  facts.first_end = std::min(facts.first_end, block.end_order);
  passes_.add_block(block, facts.origin);
  note_concatenation(block, facts);
}

void RoleClassifier::add(const Activity& activity) {
  if (activity.type == Activity::Type::launch) passes_.add_launch(activity.order, activity.thread);
  if (activity.layer == Layer::in_use) add_block(TracedBlock::of(activity));
}

void RoleClassifier::note_concatenation(const TracedBlock& block, StackFacts& facts) {
  // Keys and values may be repeated for each head, and multiplied with the query, before the softmax.
  constexpr std::uint64_t most_blocks_before_attention = 8;
  ++block_count_;
  std::erase_if(concatenations_,
                [&](const auto& each) { return each.first + most_blocks_before_attention < block_count_; });
  if (facts.origin.attends) {
    for (const auto& [count, stack] : concatenations_) facts_of(stack).precedes_attention = true;
  }
  if (!facts.origin.concatenates) return;
  concatenations_.emplace_back(block_count_, block.stack);
  if (block.bytes > facts.largest_bytes && facts.latest_end > block.order) ++facts.replacements;
  facts.largest_bytes = std::max(facts.largest_bytes, block.bytes);
  facts.latest_end = block.end_order;
}

bool RoleClassifier::is_key_value_cache(const TracedBlock& block) const {
  constexpr unsigned fewest_replacements = 3;
  const StackFacts& facts = facts_of(block.stack);
  const Origin& origin = facts.origin;
  const bool is_named = origin.names_key_value_cache && (origin.concatenates || origin.fills_a_tensor);
  if (!is_named && (facts.replacements < fewest_replacements || !facts.precedes_attention)) return false;
  // In training, the same code makes ordinary activations.
  const Passes::Forward* forward = passes_.forward_of(block);
  return !origin.in_backward && (forward == nullptr || !forward->feeds_backward());
}

/// A block is short-lived if it lasted for about a step at most. Those of the last step are freed only at the
/// program's end, so it is enough that any block of the same stack was freed before that.
bool RoleClassifier::is_short_lived(const TracedBlock& block) const {
  // A step may call a few models and losses.
  constexpr std::size_t most_forwards = 4;
  return facts_of(block.stack).first_end < passes_.last_event() && passes_.backwards_during(block) <= 1 &&
         passes_.forwards_during(block) <= most_forwards;
}

void RoleClassifier::add_to(BytesByRole& bytes, const TracedBlock& block) const {
  bytes[role_of(block)] += block.requested_bytes();
  bytes[Role::padding] += block.bytes - block.requested_bytes();
}

Role RoleClassifier::role_of(const TracedBlock& block) const {
  const std::vector<const ModelTensorRecord*> tensors = tensors_in(block);
  if (const auto own = std::ranges::find_if_not(tensors, is_argument); own != tensors.end())
    return (*own)->kind == TensorKind::buffer && names_key_value_cache((*own)->name) ? Role::key_value_cache
                                                                                     : Role::weights;
  if (is_key_value_cache(block)) return Role::key_value_cache;
  const Role role = role_by_origin(block);
  return !tensors.empty() && (role == Role::other || role == Role::temporary) &&
                 origin(block.stack).kind != Origin::Kind::forward
             ? Role::inputs
             : role;
}

Role RoleClassifier::role_by_origin(const TracedBlock& block) const {
  using Kind = Origin::Kind;
  switch (origin(block.stack).kind) {
    case Kind::unknown:
      return Role::other;
    case Kind::workspace:
      return Role::workspace;
    case Kind::bucket:
      return Role::gradients;
    case Kind::model_set_up:
      // Where the models' own tensors are known, whatever else was read from a file is not among them.
      return origin(block.stack).reads_file && !tensors_.empty() ? Role::other : Role::weights;
    case Kind::recomputation:
      return Role::activations;
    case Kind::forward: {
      // In training, the activations are what is kept for the backward pass.
      const Passes::Forward* forward = passes_.forward_of(block);
      const bool is_training = forward != nullptr && forward->feeds_backward();
      return is_training && passes_.backwards_during(block) == 0 ? Role::temporary : Role::activations;
    }
    case Kind::backward:
      return role_in_backward(block);
    case Kind::optimizer:
      return role_in_optimizer(block);
    case Kind::transfer:
    case Kind::factory:
    case Kind::computation:
      break;
  }
  return role_outside_model(block);
}

/// Where the trainable weights are known, a gradient must have the size of one of them.
bool RoleClassifier::may_be_gradient(const TracedBlock& block) const {
  constexpr std::uint64_t rounding = 511;
  constexpr std::uint64_t most_padding = std::uint64_t{1} << 20U;
  if (trainable_sizes_.empty() || origin(block.stack).is_sharding) return true;
  const std::uint64_t bytes = block.requested_bytes();
  const auto weight =
      trainable_sizes_.lower_bound(bytes - std::min(bytes, block.knows_padding ? rounding : most_padding));
  return weight != trainable_sizes_.end() && *weight <= bytes;
}

/// The gradient of a weight outlives its backward pass, and the gradients of activations do not. With
/// create_graph, a backward pass also keeps activations of its own for the next one.
Role RoleClassifier::role_in_backward(const TracedBlock& block) const {
  const Passes::Pass* pass = passes_.backward_at(block.order);
  if (pass != nullptr && block.end_order <= std::min(pass->end, passes_.last_event())) return Role::temporary;
  if (may_be_gradient(block)) return Role::gradients;
  const Passes::Pass* later = passes_.backward_at(block.end_order);
  if (later != pass && block.end_order < later->end) return Role::activations;
  return is_short_lived(block) ? Role::temporary : Role::other;
}

Role RoleClassifier::role_in_optimizer(const TracedBlock& block) const {
  const Passes::Pass* step = passes_.optimizer_step_at(block.order);
  if (step == nullptr || block.end_order > step->end || block.end_order == TracedBlock::never)
    return Role::optimizer;
  // After the run's last step everything is freed, so only the way in which state is made tells it apart.
  const bool is_state = step->end == TracedBlock::never && block.end_order > passes_.last_event() &&
                        origin(block.stack).fills_a_tensor;
  return is_state ? Role::optimizer : Role::temporary;
}

Role RoleClassifier::role_outside_model(const TracedBlock& block) const {
  using Kind = Origin::Kind;
  const StackFacts& facts = facts_of(block.stack);
  const bool meets_model = passes_.forwards_during(block) != 0;
  const bool meets_backward = passes_.backwards_during(block) != 0;
  // Where no module is ever called, a tensor that stays may as well be a weight.
  if (facts.origin.kind == Kind::transfer && (meets_model || is_short_lived(block))) return Role::inputs;
  if (facts.makes_arguments) return Role::inputs;
  if (facts.origin.kind == Kind::computation && meets_backward) {
    // This is the loss, or part of a model that is written without modules.
    const Passes::Pass* pass = passes_.backward_at(block.end_order);
    if ((is_short_lived(block) && (block.grad_enabled || !has_seen_gradient_mode_)) ||
        (passes_.backwards_during(block) == 1 && block.end_order < pass->end))
      return Role::activations;
  }
  if (!is_short_lived(block)) return Role::other;
  return facts.origin.kind == Kind::factory && (meets_model || meets_backward) ? Role::inputs
                                                                               : Role::temporary;
}

RoleClassifier classifier_for(StackReader& stacks, std::int64_t process_key) {
  return {[&stacks](StackId stack) { return origin_of(stacks.read(stack)); },
          stacks.recording().model_tensors(process_key)};
}

}  // namespace memtally
