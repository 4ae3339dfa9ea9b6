#include "tools/output/html/stack_table.hpp"

#include <algorithm>

#include "schema/base/text.hpp"
#include "tools/analysis/frames.hpp"
#include "tools/analysis/location.hpp"

namespace memtally {
namespace {

/// Returns whether a frame of a stack with Python frames belongs in the flame graph. Native frames are shown
/// only if they are the user's code and have a source file. PyTorch's _call_impl frames are left out, since
/// each layer of a model adds two.
bool is_shown_under_python(const Frame& frame) {
  if (!is_python(frame)) return !frame.file.empty() && is_user_code(frame);
  return !is_framework_code(frame) || frame.function.find("_call_impl") == std::string::npos;
}

}  // namespace

std::size_t StackTable::add_text(const std::string& value) {
  constexpr std::size_t longest = 600;
  if (const auto known = text_ids_.find(value); known != text_ids_.end()) return known->second;
  if (bytes_ >= budget + budget / 4) return 0;
  texts.push_back(value.size() > longest ? value.substr(0, longest) + "..." : value);
  constexpr std::size_t escape_cost = 5;  // The page spells each < as \u003c, which is five bytes more.
  bytes_ += json_text(texts.back()).size() +
            escape_cost * static_cast<std::size_t>(std::ranges::count(value.substr(0, longest), '<'));
  return text_ids_[value] = texts.size() - 1;
}

std::size_t StackTable::add_stack(const Stack& stack) {
  const bool has_python = std::ranges::any_of(stack, is_python);
  if (const std::string step = has_python ? "" : autograd_step(stack); !step.empty()) {
    // A description such as "backward pass, in AddmmBackward0" becomes two nodes.
    const std::size_t comma = step.find(", ");
    return find_or_add_child(find_or_add_child(0, step.substr(0, comma), false),
                             printable(step.substr(comma + 2)), false);
  }
  // The frames outside the user's outermost one, such as the C library's start-up code, are left out.
  const auto outermost_own = std::find_if(stack.rbegin(), stack.rend(), is_user_code);
  std::size_t at = 0;
  for (auto frame = outermost_own != stack.rend() ? outermost_own : stack.rbegin(); frame != stack.rend();
       ++frame) {
    if (!has_python || is_shown_under_python(*frame))
      at = find_or_add_child(at, printable(describe(*frame)), is_user_code(*frame));
  }
  return at != 0 ? at : find_or_add_child(0, "no stack", false);
}

std::size_t StackTable::find_or_add_child(std::size_t parent, const std::string& name, bool is_user_line) {
  constexpr std::size_t numbers_per_node = 3;
  constexpr std::size_t bytes_per_node = 14;  // This is the typical length of those numbers as JSON.

  const std::size_t name_id = add_text(name);
  const auto [entry, is_new] = node_ids_.try_emplace({parent, name_id}, nodes.size() / numbers_per_node);
  if (is_new) {
    for (const std::size_t number : {parent, name_id, std::size_t{is_user_line ? 1U : 0U}})
      nodes.push_back(number);
    bytes_ += bytes_per_node;
  }
  return entry->second;
}

}  // namespace memtally
