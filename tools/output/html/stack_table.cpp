#include "tools/output/html/stack_table.hpp"

#include <algorithm>

#include "schema/base/text.hpp"
#include "tools/analysis/frames.hpp"
#include "tools/analysis/location.hpp"

namespace memtally {

std::size_t StackTable::text(const std::string& value) {
  constexpr std::size_t longest = 300;
  if (const auto known = text_ids_.find(value); known != text_ids_.end()) return known->second;
  // Stacks stop at the budget. Other texts, such as the names of ranges, may use a quarter more.
  if (bytes_ >= budget + budget / 4) return 0;
  texts.push_back(value.size() > longest ? value.substr(0, longest) + "..." : value);
  constexpr std::size_t escape_cost = 5;  // The page spells each < as a Unicode escape of six bytes.
  bytes_ += json_text(texts.back()).size() +
            escape_cost * static_cast<std::size_t>(std::ranges::count(value.substr(0, longest), '<'));
  return text_ids_[value] = texts.size() - 1;
}

std::size_t StackTable::node(const Stack& stack) {
  const bool has_python = std::ranges::any_of(stack, is_python);
  if (const std::string step = has_python ? "" : autograd_step(stack); !step.empty()) {
    const std::size_t comma = step.find(", ");
    return child(child(0, step.substr(0, comma), false), printable(step.substr(comma + 2)), false);
  }
  // The C library's start-up code and PyTorch's _call_impl frames are left out, since every stack would have
  // them.
  const auto outermost_own = std::find_if(stack.rbegin(), stack.rend(), is_users);
  const auto is_plumbing = [](const Frame& frame) {
    return is_frameworks(frame) && frame.function.find("_call_impl") != std::string::npos;
  };
  std::size_t at = 0;
  for (auto frame = outermost_own != stack.rend() ? outermost_own : stack.rbegin(); frame != stack.rend();
       ++frame) {
    if (!has_python ||
        (is_python(*frame) ? !is_plumbing(*frame) : !(*frame)->file.empty() && is_users(*frame)))
      at = child(at, printable(describe(*frame)), is_users(*frame));
  }
  return at != 0 ? at : child(0, "no stack", false);
}

std::size_t StackTable::child(std::size_t parent, const std::string& name, bool is_own) {
  constexpr std::size_t numbers_per_node = 3;
  constexpr std::size_t bytes_per_node = 14;  // This is the typical length of those numbers as JSON.

  const std::size_t name_id = text(name);
  const auto [entry, is_new] = node_ids_.try_emplace({parent, name_id}, nodes.size() / numbers_per_node);
  if (is_new) {
    for (const std::size_t number : {parent, name_id, std::size_t{is_own ? 1U : 0U}}) nodes.push_back(number);
    bytes_ += bytes_per_node;
  }
  return entry->second;
}

}  // namespace memtally
