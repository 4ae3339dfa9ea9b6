#pragma once

#include <map>

#include "tools/output/json/json.hpp"

namespace memtally {

/// Holds each string and call stack of the HTML page once, so that the page's data can refer to them by
/// index. To keep the page small, callers stop adding stacks once is_full().
class StackTable {
 public:
  /// Returns the index of a text. Texts are accepted up to 125% of the budget, so that the names of ranges
  /// still fit after the stacks. Past that, every new text gets index 0, which reads "(left out)".
  std::size_t add_text(const std::string& value);
  /// Adds a stack as a flame graph shows it, and returns its innermost node. Node 0 is the root.
  std::size_t add_stack(const Stack& stack);
  [[nodiscard]] bool is_full() const { return bytes_ >= budget; }

  Json texts = Json::array({"(left out)"});
  /// Each node has three numbers: its parent, its text, and 1 if it is the user's own code.
  Json nodes = Json::array({0, 0, 0});

 private:
  static constexpr std::size_t budget = 1'000'000;

  std::size_t find_or_add_child(std::size_t parent, const std::string& name, bool is_user_line);

  std::map<std::string, std::size_t> text_ids_;
  std::map<std::pair<std::size_t, std::size_t>, std::size_t> node_ids_;
  std::size_t bytes_ = 0;
};

}  // namespace memtally
