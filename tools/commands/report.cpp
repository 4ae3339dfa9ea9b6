#include <unistd.h>

#include "tools/commands/commands.hpp"
#include "tools/render/json_report.hpp"
#include "tools/render/text_report.hpp"

namespace memtally {

int report_command(const ReportOptions& options) {
  const JobSummary job = summarise(open_inputs(options.files), options.filter);
  print_result(options.json ? render_json(job, options.top.value_or(SIZE_MAX))
                            : render_text(job, options.top.value_or(default_top), Style(STDOUT_FILENO)));
  return 0;
}

}  // namespace memtally
