#pragma once

#include <fmt/format.h>

#include <set>
#include <string>
#include <vector>

#include "tools/render/frames.hpp"
#include "tools/render/terminal.hpp"

namespace memtally {

/// The text about one process, as its sections add to it.
class Page {
 public:
  Page(std::size_t most_entries, const Style& emphasis) : top(most_entries), style(emphasis) {}

  template <class... Values>
  void line(fmt::format_string<Values...> layout, Values&&... values) {
    text_ += fmt::format(layout, std::forward<Values>(values)...) + '\n';
  }

  /// The lines of a stack that are worth showing. What keeps them from being better goes to the page's foot.
  std::vector<std::string> lines_of(const Stack& stack) {
    Location location = locate(stack);
    if (!location.advice.empty()) footnotes_.insert(location.advice);
    return std::move(location.lines);
  }

  std::string finish() {
    for (const std::string& note : footnotes_) line("\n{}", style.faint(note));
    return std::move(text_);
  }

  const std::size_t top;
  const Style& style;

 private:
  std::string text_;
  std::set<std::string> footnotes_;
};

}  // namespace memtally
