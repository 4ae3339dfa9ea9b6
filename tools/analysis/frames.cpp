#include "tools/analysis/frames.hpp"

#include <algorithm>

#include "schema/events/allocators.hpp"

namespace memtally {
namespace {

template <class... Prefixes>
bool starts_with_any(const std::string& text, Prefixes... prefixes) {
  return (text.starts_with(prefixes) || ...);
}

bool is_library_module(const std::string& path) {
  const std::string name = file_name(path);
  return path.empty() || starts_with_any(path, "/lib", "/usr/lib", "/usr/local/cuda") ||
         path.find("-packages/") != std::string::npos ||
         starts_with_any(name, "python", "libpython", "libstdc++", "libgomp", "libcublas", "libcudnn",
                         "libcufft", "libcurand", "libcusolver", "libcusparse", "libnccl", "libffi",
                         "libtorch", "libc10") ||
         path.find("/lib-dynload/") != std::string::npos;
}

bool contains(const std::string& text, const char* part) { return text.find(part) != std::string::npos; }

/// Installed packages, the standard library, and what torch.compile generates.
bool is_library_script(const std::string& path) {
  return contains(path, "-packages/") || contains(path, "/lib/python3") || contains(path, "/lib64/python3") ||
         contains(path, "/torchinductor_") || starts_with_any(path, "<frozen ", "<eval_with_key");
}

}  // namespace

std::string file_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

std::string qualified_name(const std::string& function) {
  std::string name;
  int templates = 0;
  int brackets = 0;
  for (const char letter : function) {
    const bool is_operator =
        name.find("operator", name.size() - std::min<std::size_t>(name.size(), 10)) != std::string::npos;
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

bool is_frameworks(const Frame& frame) {
  const auto holds_file = [&](const AllocatorTraits& allocator) {
    return !allocator.python_package.empty() &&
           frame.file.find(allocator.python_package) != std::string::npos;
  };
  return is_library_script(frame.file) && (frame.file.find("-packages/") == std::string::npos ||
                                           std::ranges::any_of(known_allocators(), holds_file));
}

bool is_users(const Frame& frame) {
  if (frame.is_python()) return !is_library_script(frame.file);
  const std::string function = qualified_name(frame.function);
  return !is_library_module(frame.module) &&
         !starts_with_any(frame.file, "/usr/include", "/usr/local/cuda") &&
         !starts_with_any(function, "std::", "thrust::", "cub::", "__gnu_cxx::") && function != "_start";
}

const Frame& leading_frame(const Stack& stack) {
  const bool has_python = std::ranges::any_of(stack, is_python);
  auto found = std::ranges::find_if(
      stack, [&](const Frame& frame) { return is_users(frame) && (!has_python || !frame.file.empty()); });
  if (found == stack.end()) found = std::ranges::find_if(stack, is_python);
  return found != stack.end() ? *found : stack.front();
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
