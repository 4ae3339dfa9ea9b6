#include "tools/analysis/frames.hpp"

#include <algorithm>
#include <array>

#include "schema/base/library_code.hpp"
#include "schema/events/allocators.hpp"

namespace memtally {

std::string file_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

std::string qualified_name(const std::string& function) {
  std::string name;
  int templates = 0;
  int brackets = 0;
  for (const char letter : function) {
    // In the name of an operator, a < or a space has no meaning of its own.
    constexpr std::size_t operator_length = std::string_view("operator<<").size();
    const bool is_operator =
        name.find("operator", name.size() - std::min(name.size(), operator_length)) != std::string::npos;
    if (letter == '<' && (templates > 0 || !is_operator)) {
      ++templates;
    } else if (templates > 0) {
      if (letter == '>') --templates;
    } else if (letter == ' ' && brackets == 0 && !is_operator && !name.ends_with(')')) {
      name.clear();  // What came before was the return type.
    } else {
      if (letter == '(') ++brackets;
      if (letter == ')') --brackets;
      name += letter;
    }
  }
  return name;
}

bool is_framework_code(const Frame& frame) {
  const auto holds_file = [&](const AllocatorTraits& allocator) {
    return !allocator.python_package.empty() &&
           frame.file.find(allocator.python_package) != std::string::npos;
  };
  return matches_any(library_scripts, frame.file) && (frame.file.find("-packages/") == std::string::npos ||
                                                      std::ranges::any_of(known_allocators(), holds_file));
}

bool is_user_code(const Frame& frame) {
  if (frame.is_python()) return !matches_any(library_scripts, frame.file);
  const std::string function = qualified_name(frame.function);
  return !frame.module.empty() && !matches_any(library_modules, frame.module) &&
         !matches_any(library_headers, frame.file) && !matches_any(library_namespaces, function) &&
         function != "_start";
}

const Frame& leading_frame(const Stack& stack) {
  const bool has_python = std::ranges::any_of(stack, is_python);
  auto found = std::ranges::find_if(
      stack, [&](const Frame& frame) { return is_user_code(frame) && (!has_python || !frame.file.empty()); });
  if (found == stack.end()) found = std::ranges::find_if(stack, is_python);
  return found != stack.end() ? *found : stack.front();
}

bool calls_layer(const Frame& frame) {
  return frame.is_python() && std::ranges::any_of(known_allocators(), [&](const AllocatorTraits& allocator) {
           return !allocator.layer_caller.empty() && frame.file.ends_with(allocator.layer_caller);
         });
}

bool sets_up_model(const Frame& frame) {
  constexpr auto loaders = std::to_array<std::string_view>(
      {"_apply", "load", "load_file", "load_state_dict", "from_pretrained", "get_peft_model"});
  constexpr auto packages_of_layers = std::to_array<std::string_view>(
      {"/nn/", "/models/", "/layers/", "/peft/", "/fsdp/", "/transformers/pytorch_utils.py"});
  if (!frame.is_python() || is_user_code(frame)) return false;
  if (frame.function == "__init__")
    return std::ranges::any_of(packages_of_layers, [&](std::string_view part) {
      return frame.file.find(part) != std::string::npos;
    });
  if (frame.function == "__deepcopy__") return frame.file.ends_with("/torch/nn/parameter.py");
  // Transformers loads weights on threads of its own.
  return std::ranges::count(loaders, frame.function) != 0 ||
         frame.file.ends_with("/transformers/core_model_loading.py");
}

bool compiles_model(const Frame& frame) {
  constexpr auto compilers = std::to_array<std::string_view>(
      {"/torch/_dynamo/convert_frame.py", "/torch/_inductor/compile_fx.py",
       "/torch/_inductor/runtime/benchmarking.py", "/triton/runtime/autotuner.py", "/jax/_src/compiler.py"});
  if (frame.function.starts_with("xla::"))
    return frame.function.find("Autotun") != std::string::npos ||
           frame.function.find("GpuProfiler") != std::string::npos;
  if (frame.file.ends_with("/torch/_inductor/runtime/triton_heuristics.py")) return frame.function != "run";
  return frame.function != "run" &&
         std::ranges::any_of(compilers, [&](std::string_view file) { return frame.file.ends_with(file); });
}

std::string autograd_step(const Stack& stack) {
  constexpr std::string_view scope = "torch::autograd::";
  constexpr std::string_view method = "::apply";
  std::string step;
  for (const Frame& frame : stack) {
    if (!frame.function.starts_with(scope)) continue;
    if (frame.function.starts_with("torch::autograd::Engine::")) step = "backward pass, adding up gradients";
    if (!step.empty() || !frame.function.ends_with(method)) continue;
    std::string_view node = frame.function;
    node = node.substr(scope.size(), node.size() - scope.size() - method.size());
    if (node.starts_with("generated::")) node.remove_prefix(node.find("::") + 2);
    if (node != "Node") return "backward pass, in " + std::string(node);
  }
  return step;
}

}  // namespace memtally
