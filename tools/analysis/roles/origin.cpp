#include "tools/analysis/roles/origin.hpp"

#include <algorithm>
#include <initializer_list>

#include "schema/events/allocators.hpp"
#include "tools/analysis/frames.hpp"

namespace memtally {
namespace {

using Words = std::initializer_list<std::string_view>;

bool has_any(std::string_view text, Words words) {
  return std::ranges::any_of(
      words, [&](std::string_view word) { return text.find(word) != std::string_view::npos; });
}

bool is_module_call(const Frame& frame) {
  return calls_layer(frame) && frame.function.ends_with("_call_impl");
}

/// Looks at the native frames of the operator, which lie within the innermost Python frame.
void describe_operator(const Stack& stack, Origin& origin) {
  bool transfers = false;
  for (const Frame& frame : stack) {
    if (frame.is_python()) break;
    const std::string& name = frame.function;
    // The operator that Python called is the outermost, and replaces what its inner ones said.
    if (const std::size_t at = name.find("THPVariable_"); at != std::string::npos) {
      const std::string_view called =
          std::string_view(name).substr(at + std::string_view("THPVariable").size());
      transfers = has_any(called, {"_cuda", "_tensor", "_asarray"}) || called == "_to";
      origin.fills_a_tensor =
          has_any(called, {"_rand", "_zeros", "_ones", "_full", "_empty", "_arange", "_clone"});
    }
    origin.concatenates |= has_any(name, {"_ops::cat::", "CUDA_cat"});
    origin.attends |= has_any(name, {"attention", "softmax"});
    if (has_any(name, {"run_conv_plan", "allocate_workspace", "try_plans", "try_configs"}))
      origin.is_cudnn_workspace = true;
    if (has_any(name, {"gpu_reduce_kernel"})) origin.is_reduction_buffer = true;
    if (origin.is_cudnn_workspace || origin.is_reduction_buffer || compiles_model(frame) ||
        has_any(name, {"Workspace", "getCurrentCUDABlasHandle", "_workspace"}))
      origin.kind = Origin::Kind::workspace;
    if (has_any(name, {"c10d::Reducer::initialize_buckets"})) origin.kind = Origin::Kind::bucket;
  }
  if (origin.kind != Origin::Kind::unknown) return;
  origin.kind = transfers               ? Origin::Kind::transfer
                : origin.fills_a_tensor ? Origin::Kind::factory
                                        : Origin::Kind::computation;
}

/// Returns the innermost of the activities that the stack passes through, or `unknown`.
Origin::Kind activity_of(const Stack& stack, Origin& origin) {
  using Kind = Origin::Kind;
  Kind found = Kind::unknown;
  const auto note = [&](bool holds, Kind kind) {
    if (holds && found == Kind::unknown) found = kind;
  };
  // Lightning and L-BFGS run the forward and backward passes within the optimizer's step, in a closure.
  bool is_in_closure = false;
  for (const Frame& frame : stack) {
    if (!frame.is_python()) {
      if (!frame.function.starts_with("torch::autograd::Engine::")) continue;
      origin.in_backward = true;
      return found == Kind::forward ? Kind::recomputation : Kind::backward;
    }
    is_in_closure |= has_any(frame.function, {"closure"});
    origin.names_key_value_cache |= frame.file.ends_with("/transformers/cache_utils.py") ||
                                    names_key_value_cache(frame.function) ||
                                    names_key_value_cache(file_name(frame.file));
    origin.can_be_fused |=
        has_any(frame.function, {"_tensor_adam", "_tensor_sgd"}) && !frame.function.ends_with("adamax");
    origin.is_sharding |= has_any(frame.file, {"/torch/distributed/fsdp/"});
    origin.reads_file |=
        frame.file.ends_with("/torch/serialization.py") || frame.file.ends_with("/safetensors/torch.py");
    note(has_any(frame.file, {"/torch/_inductor/runtime/benchmarking.py"}), Kind::workspace);
    note(is_module_call(frame) || frame.function == "recompute_fn", Kind::forward);
    note(!is_in_closure && has_any(frame.file, {"/torch/optim/"}) && !frame.file.ends_with("swa_utils.py"),
         Kind::optimizer);
    note(sets_up_model(frame), Kind::model_set_up);
  }
  return found;
}

/// Returns whether the block is one of another framework in the same program, such as an array of CuPy's.
bool is_of_other_framework(const Stack& stack) {
  const auto script = std::ranges::find_if(stack, is_python);
  return std::ranges::any_of(known_allocators(), [&](const AllocatorTraits& allocator) {
    if (!allocator.layer_caller.empty() || allocator.python_package.empty()) return false;
    return std::any_of(stack.begin(), script,
                       [&](const Frame& frame) { return has_any(frame.module, {allocator.python_package}); });
  });
}

std::uint64_t key_of_caller(const Stack& stack) {
  std::string lines;
  for (const Frame& frame : caller_of_model(stack)) {
    if (frame.is_python()) lines += frame.file + ":" + std::to_string(frame.line);
  }
  return std::hash<std::string>()(lines);
}

}  // namespace

bool names_key_value_cache(std::string_view name) {
  // Only whole words count, so that "mask_cache" does not.
  std::string words = "_" + std::string(name) + "_";
  std::ranges::replace(words, '.', '_');
  return has_any(words, {"_kv_cache_", "_kvcache_", "_k_cache_", "_v_cache_", "_key_cache_", "_value_cache_",
                         "_cache_k_", "_cache_v_"});
}

Origin origin_of(const Stack& stack) {
  Origin origin;
  if (stack.empty() || is_of_other_framework(stack)) return origin;
  describe_operator(stack, origin);
  const Origin::Kind activity = activity_of(stack, origin);
  if (activity != Origin::Kind::unknown && origin.kind != Origin::Kind::workspace &&
      origin.kind != Origin::Kind::bucket)
    origin.kind = activity;
  if (origin.kind == Origin::Kind::forward && std::ranges::any_of(stack, is_module_call))
    origin.caller = key_of_caller(stack);
  return origin;
}

Stack caller_of_model(const Stack& stack) {
  const auto outermost = std::find_if(stack.rbegin(), stack.rend(), is_module_call);
  return outermost != stack.rend() && outermost != stack.rbegin() ? Stack(outermost.base(), stack.end())
                                                                  : stack;
}

}  // namespace memtally
