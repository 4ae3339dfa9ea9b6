#include <unistd.h>

#include "tools/cli/commands/commands.hpp"
#include "tools/open/replays.hpp"
#include "tools/open/sink.hpp"
#include "tools/output/html/html.hpp"
#include "tools/output/json/json_report.hpp"

namespace memtally {

int report_command(const Query& query, const std::string& page) {
  if (!page.empty()) {
    Sink sink(page);
    JobSummary job = summarise(open_inputs(query.files), query.filter, Sites::all);
    add_replays_for_page(job);
    sink.write(render_html(job));
    sink.finish();
    return 0;
  }
  JobSummary job = summarise(open_inputs(query.files), query.filter);
  if (query.json) {
    std::ranges::for_each(job.processes, add_brief_replays);
    write_report_json(job, query.max_entries(), print_result);
  } else {
    // The text has the details of only one process.
    add_brief_replays(job.worst_process());
    print_result(render_text(job, query.max_entries(), Style(STDOUT_FILENO)));
  }
  return 0;
}

}  // namespace memtally
