#include "tools/analysis/location.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "schema/base/text.hpp"
#include "tools/analysis/attribution.hpp"
#include "tools/analysis/frames.hpp"

namespace memtally {
namespace {

constexpr std::size_t longest_function = 48;

}  // namespace

std::string describe(const Frame& frame) {
  if (frame.is_label()) return frame.function;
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

Location locate(const Stack& stack, std::size_t max_lines) {
  const Attribution attribution = attribution_of(stack);
  Location location;
  if (!attribution.activity.empty()) location.lines.push_back(attribution.activity);
  for (const Frame& frame : attribution.frames) {
    if (location.lines.size() == max_lines) break;
    if (location.lines.empty() || !frame.function.empty() || is_user_code(frame))
      location.lines.push_back(describe(frame));
  }
  std::string& first = location.lines.front();
  if (attribution.inner_line) first += ", through " + describe(*attribution.inner_line);
  if (!attribution.library.empty()) {
    const bool names_memory = attribution.library.find(' ') != std::string::npos;
    first += (names_memory             ? ", for "
              : attribution.inner_line ? " and "
                                       : ", through ") +
             attribution.library;
  }
  std::ranges::transform(location.lines, location.lines.begin(), printable);

  if (attribution.frames.empty()) return location;
  if (const Frame& leading = attribution.frames.front();
      !leading.is_python() && is_user_code(leading) && leading.file.empty()) {
    location.advice = printable(file_name(leading.module)) +
                      (leading.module_was_read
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
