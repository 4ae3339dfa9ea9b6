#include <unistd.h>

#include "tools/cli/commands/commands.hpp"
#include "tools/open/sink.hpp"
#include "tools/output/html/html.hpp"
#include "tools/output/json/json_report.hpp"

namespace memtally {

int report_command(const Query& query, const std::string& page) {
  if (!page.empty()) {
    Sink sink(page);
    const Inputs inputs = open_inputs(query.files);
    sink.write(render_html(summarise(inputs, query.filter, Sites::all)));
    sink.finish();
    return 0;
  }
  const JobSummary job = summarise(open_inputs(query.files), query.filter);
  if (query.json) {
    write_report_json(job, query.max_entries(), print_result);
  } else {
    print_result(render_text(job, query.max_entries(), Style(STDOUT_FILENO)));
  }
  return 0;
}

}  // namespace memtally
