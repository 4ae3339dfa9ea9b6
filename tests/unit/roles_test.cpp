// Roles, on runs that are written out block by block.
#include "tests/support/catch.hpp"
#include "tools/analysis/roles/classifier.hpp"

using namespace memtally;

namespace {

using OriginKind = Origin::Kind;

/// Each stack's id is the number of its kind of origin.
class WrittenRun {
 public:
  static constexpr std::uint32_t main_thread = 1;
  static constexpr std::uint32_t autograd_thread = 2;
  static constexpr std::uint32_t loader_thread = 3;

  std::size_t take(OriginKind kind, std::uint32_t thread = main_thread) {
    ++order_;
    blocks_.push_back({.order = order_,
                       .address = order_ << 20U,
                       .bytes = 512,
                       .stack = static_cast<StackId>(kind),
                       .label = static_cast<TextId>(order_),
                       .thread = kind == OriginKind::backward || kind == OriginKind::recomputation
                                     ? autograd_thread
                                     : thread});
    return blocks_.size() - 1;
  }
  void free(std::size_t block) { blocks_[block].end_order = ++order_; }

  [[nodiscard]] Role role_of(std::size_t block) const {
    RoleClassifier classifier(
        [](StackId stack) {
          const auto kind = static_cast<OriginKind>(stack);
          return Origin{.kind = kind,
                        .in_backward = kind == OriginKind::backward || kind == OriginKind::recomputation};
        },
        {});
    for (const TracedBlock& each : blocks_) classifier.add_block(each);
    return classifier.role_of(blocks_[block]);
  }

 private:
  std::vector<TracedBlock> blocks_;
  Order order_ = 0;
};

Origin origin_of_frames(const std::vector<std::pair<std::string, std::string>>& frames) {
  Stack stack;
  for (const auto& [function, file] : frames) {
    const std::string path =
        file.empty() || file == "train.py" ? file : "/lib/python3.12/site-packages/" + file;
    stack.emplace_back(Frame{.function = function,
                             .file = path,
                             .line = file.empty() ? 0 : 1,
                             .module = file.empty() ? "libtorch_cpu.so" : python_module});
  }
  return origin_of(stack);
}

}  // namespace

TEST_CASE("lifetimes tell activations, gradients and the optimizer's state from temporaries") {
  WrittenRun run;
  const auto unknown = run.take(OriginKind::factory);
  const auto batch = run.take(OriginKind::transfer);
  const auto saved = run.take(OriginKind::forward);
  const auto scratch = run.take(OriginKind::forward);
  run.free(scratch);
  const auto loss = run.take(OriginKind::computation);
  const auto passed_on = run.take(OriginKind::backward);
  // A data loader's thread works in the middle of the backward pass, and must not end it.
  run.take(OriginKind::transfer, WrittenRun::loader_thread);
  run.free(saved);
  run.free(loss);
  const auto gradient = run.take(OriginKind::backward);
  run.free(passed_on);
  const auto state = run.take(OriginKind::optimizer);
  const auto update = run.take(OriginKind::optimizer);
  run.free(update);
  run.free(gradient);
  run.free(batch);
  const auto evaluated = run.take(OriginKind::forward);
  run.free(evaluated);
  run.take(OriginKind::transfer);

  CHECK(run.role_of(unknown) == Role::other);
  CHECK(run.role_of(batch) == Role::inputs);
  CHECK(run.role_of(saved) == Role::activations);
  CHECK(run.role_of(scratch) == Role::temporary);
  CHECK(run.role_of(loss) == Role::activations);
  CHECK(run.role_of(passed_on) == Role::temporary);
  CHECK(run.role_of(gradient) == Role::gradients);
  CHECK(run.role_of(state) == Role::optimizer);
  CHECK(run.role_of(update) == Role::temporary);
  CHECK(run.role_of(evaluated) == Role::activations);
}

TEST_CASE("a backward pass that keeps its graph still counts as one") {
  WrittenRun run;
  const auto saved = run.take(OriginKind::forward);
  const auto scratch = run.take(OriginKind::forward);
  run.free(scratch);
  run.take(OriginKind::backward);
  run.take(OriginKind::optimizer);
  run.free(saved);

  CHECK(run.role_of(saved) == Role::activations);
  CHECK(run.role_of(scratch) == Role::temporary);
}

TEST_CASE("the innermost activity on a stack decides its origin") {
  const std::pair<std::string, std::string> module_call{"_call_impl", "torch/nn/modules/module.py"};
  const std::pair<std::string, std::string> step{"wrapper", "torch/optim/optimizer.py"};
  const std::pair<std::string, std::string> engine{"torch::autograd::Engine::thread_main", ""};
  CHECK(origin_of_frames({{"step", "train.py"}, step}).kind == OriginKind::optimizer);
  CHECK(origin_of_frames({module_call, {"closure", "train.py"}, step}).kind == OriginKind::forward);
  CHECK(origin_of_frames({{"training_step", "train.py"}, {"closure", "lightning/loops.py"}, step}).kind ==
        OriginKind::computation);
  CHECK(origin_of_frames({module_call, engine}).kind == OriginKind::recomputation);
  CHECK(origin_of_frames({engine, module_call, engine}).kind == OriginKind::backward);
  CHECK(origin_of_frames({{"at::cuda::setWorkspaceForHandle", ""}, engine}).kind == OriginKind::workspace);
  CHECK(origin_of_frames({{"_apply", "torch/nn/modules/module.py"}}).kind == OriginKind::model_set_up);
  CHECK(origin_of_frames({{"torch::autograd::THPVariable_to", ""}, {"main", "train.py"}}).kind ==
        OriginKind::transfer);
  CHECK(origin_of_frames({{"torch::autograd::THPVariable_topk", ""}, {"main", "train.py"}}).kind ==
        OriginKind::computation);
}

TEST_CASE("only whole words name a key-value cache") {
  CHECK(names_key_value_cache("allocate_kv_cache"));
  CHECK(names_key_value_cache("kv_cache.py"));
  CHECK_FALSE(names_key_value_cache("mask_cache"));
  CHECK_FALSE(names_key_value_cache("cache_key"));
}
