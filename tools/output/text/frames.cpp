#include "tools/output/text/frames.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "schema/base/text.hpp"
#include "tools/analysis/frames.hpp"

namespace memtally {
namespace {

constexpr std::size_t max_lines = 3;
constexpr std::size_t longest_function = 48;

/// Describes a stack that has Python frames, by those and by the user's native frames that have a source
/// line.
std::vector<std::string> lines_in_script(const Stack& stack) {
  const auto is_own = [](const Frame& frame) { return !frame.file.empty() && is_users(frame); };
  const auto is_above_framework = [](const Frame& frame) {
    return frame.is_python() && !is_frameworks(frame);
  };
  const auto wanted = std::ranges::any_of(stack, is_own)               ? +is_own
                      : std::ranges::any_of(stack, is_above_framework) ? +is_above_framework
                                                                       : is_python;

  std::vector<std::string> lines;
  for (const Frame& frame : stack) {
    if (wanted(frame) && lines.size() < max_lines) lines.push_back(describe(frame));
  }
  // One line of the user's may run a whole model, so the place within it is told too.
  const auto first = std::ranges::find_if(stack, wanted);
  auto inner = std::find_if(stack.begin(), first, is_above_framework);
  if (inner == first) inner = std::find_if(stack.begin(), first, is_python);
  if (inner != first) lines.front() += ", through " + describe(*inner);
  std::ranges::transform(lines, lines.begin(), printable);
  return lines;
}

}  // namespace

std::string describe(const Frame& frame) {
  std::string function = frame.is_python() ? frame.function : short_function_name(frame.function);
  const std::string module = frame.module.empty() ? "unknown code" : file_name(frame.module);
  if (!frame.file.empty()) {
    return fmt::format("{}:{}{}{}", file_name(frame.file), frame.line, function.empty() ? "" : " in ",
                       function);
  }
  if (frame.is_python()) return function;
  return function.empty() ? fmt::format("{}+{:#x}", module, frame.offset)
                          : fmt::format("{} ({})", function, module);
}

Location locate(const Stack& stack) {
  if (stack.empty()) return {{"no stack"}, ""};
  if (std::ranges::any_of(stack, is_python)) return {lines_in_script(stack), ""};
  if (const std::string step = autograd_step(stack); !step.empty()) return {{printable(step)}, ""};
  const Frame& innermost = stack.front();
  const auto first_of_users = std::ranges::find_if(stack, is_users);
  const bool has_users = first_of_users != stack.end();

  Location location;
  for (const Frame& frame : stack) {
    if (location.lines.size() == max_lines) break;
    const bool wanted = has_users ? is_users(frame) : !frame.function.empty() || &frame == &innermost;
    if (wanted) location.lines.push_back(printable(describe(frame)));
  }
  if (has_users && (*first_of_users)->module != innermost.module && !innermost.module.empty()) {
    location.lines.front() += ", through " + printable(file_name(innermost.module));
  }
  if (has_users && (*first_of_users)->file.empty()) {
    location.advice = printable(file_name((*first_of_users)->module)) +
                      ((*first_of_users)->module_was_read
                           ? " has no line numbers: build it with -g to get them."
                           : " is missing here or has been rebuilt, so its functions and lines are unknown.");
  }
  return location;
}

std::string short_function_name(const std::string& function) {
  std::string name = qualified_name(function);
  // The outermost scope is dropped first.
  for (std::size_t scope = 0;
       name.size() > longest_function && (scope = name.find("::")) != std::string::npos;) {
    name.erase(0, scope + 2);
  }
  return name;
}

std::string short_cause(const std::string& name) {
  if (name.size() > longest_function) return short_function_name(name);
  return name.starts_with("void ") ? name.substr(name.find(' ') + 1) : name;
}

}  // namespace memtally
