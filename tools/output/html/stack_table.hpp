#pragma once

#include <map>

#include "tools/output/json/json.hpp"

namespace memtally {

/// The page's texts and stacks, each once, within a budget.
class StackTable {
 public:
  /// Past the budget, all new texts read alike.
  std::size_t text(const std::string& value);
  /// The innermost node of a stack, as a flame graph shows it. Node 0 is the root.
  std::size_t node(const Stack& stack);
  [[nodiscard]] bool is_full() const { return bytes_ >= budget; }

  Json texts = Json::array({"(left out)"});
  Json nodes = Json::array({0, 0, 0});  ///< For each: its parent, its text, and 1 if it is the user's own.

 private:
  static constexpr std::size_t budget = 1'000'000;

  std::size_t child(std::size_t parent, const std::string& name, bool is_own);

  std::map<std::string, std::size_t> text_ids_;
  std::map<std::pair<std::size_t, std::size_t>, std::size_t> node_ids_;
  std::size_t bytes_ = 0;
};

}  // namespace memtally
