#include <unistd.h>

#include "tools/cli/commands/commands.hpp"
#include "tools/open/sink.hpp"
#include "tools/output/html/html.hpp"
#include "tools/output/json/json_answers.hpp"
#include "tools/output/text/text_difference.hpp"

namespace memtally {

int diff_command(const Query& query, const std::string& earlier, const std::string& later,
                 const std::string& page) {
  std::optional<Sink> sink;
  if (!page.empty()) sink.emplace(page);
  const auto summary_of = [&](const std::string& file) {
    return trimmed_for_comparison(summarise(open_inputs({file}), query.filter, Sites::all));
  };
  const JobSummary before = summary_of(earlier);
  const JobSummary after = summary_of(later);
  const Difference difference = compare(before, after);
  if (sink) {
    sink->write(render_comparison_html(before, after, difference));
    sink->finish();
  } else if (query.json) {
    write_difference_json(before, after, difference, query.max_entries(), print_result);
  } else {
    print_result(render_difference(before, after, difference, query.max_entries(), Style(STDOUT_FILENO)));
  }
  return 0;
}

}  // namespace memtally
