#pragma once

#include <fmt/format.h>

#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tools/analysis/location.hpp"
#include "tools/analysis/sites.hpp"
#include "tools/open/terminal.hpp"
#include "tools/output/text/units.hpp"

namespace memtally {

/// The text about one process, as its sections add to it.
class Page {
 public:
  Page(std::size_t max_entries, const Style& emphasis) : top(max_entries), style(emphasis) {}

  template <class... Values>
  void line(fmt::format_string<Values...> layout, Values&&... values) {
    text_ += fmt::format(layout, std::forward<Values>(values)...) + '\n';
  }

  /// Returns the lines of a stack that are worth showing. A hint on how to get better ones becomes a
  /// footnote.
  std::vector<std::string> lines_of(const Stack& stack, std::size_t max_lines = usual_line_count) {
    Location location = locate(stack, max_lines);
    if (!location.advice.empty()) footnotes_.insert(location.advice);
    return std::move(location.lines);
  }

  /// Lists the largest sites, and sums up the rest.
  void sites(const std::vector<Site>& all) {
    // Sites that differ only in their outer callers would look like repeats, so more of those are shown.
    constexpr std::size_t most_lines = 8;
    std::size_t line_count = usual_line_count;
    for (; line_count < most_lines; ++line_count) {
      std::set<std::vector<std::string>> distinct;
      for (const Site& each : first_of(all)) distinct.insert(locate(each.stack, line_count).lines);
      if (distinct.size() == first_of(all).size()) break;
    }
    for (const Site& each : first_of(all)) site(each.amount, lines_of(each.stack, line_count));
    if (all.size() <= top) return;
    Amount others;
    for (const Site& each : std::span(all).subspan(top)) others += each.amount;
    site(others, {style.faint(counted(all.size() - top, "other site") + " (see them with --top)")});
  }

  /// Adds a line such as "2.0 GiB in 1 block    app.cpp:48 in make_grid", and the callers beneath it.
  void site(Amount amount, const std::vector<std::string>& location) {
    line("  {:>10} in {:<14} {}", human_bytes(amount.bytes), counted(amount.count, "block"),
         location.front());
    for (std::size_t i = 1; i < location.size(); ++i) line("{:33}{}", "", style.faint("from " + location[i]));
  }
  /// Adds a line such as "at app.cpp:48 in make_grid", and the callers beneath it.
  void place(const Stack& stack, std::size_t indent) {
    const char* lead = "at";
    for (const std::string& frame : lines_of(stack))
      line("{:{}}{} {}", "", indent, std::exchange(lead, "from"), frame);
  }
  /// Says what a list has left out, if anything.
  void note_omitted(std::size_t all, const char* noun) {
    if (all > top)
      line("  {}", style.faint(counted(all - top, std::string("other ") + noun) + " (see them with --top)"));
  }
  template <class List>
  [[nodiscard]] std::span<const typename List::value_type> first_of(const List& list) const {
    return std::span(list).first(std::min(top, list.size()));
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
