#include <sys/resource.h>

#include "tools/cli/commands/commands.hpp"
#include "tools/cli/metrics_server.hpp"
#include "tools/open/job_watcher.hpp"
#include "tools/open/progress.hpp"
#include "tools/output/metrics/prometheus.hpp"

namespace memtally {

int metrics_command(const Query& query, const std::optional<std::string>& listen) {
  JobWatcher watcher(query.files, query.filter);
  std::vector<std::string> told_gaps;
  const auto render = [&] {
    const JobSummary job = watcher.look();
    for (const std::string& gap : job.gaps) {
      if (std::ranges::count(told_gaps, gap) == 0) tell(gap);
    }
    told_gaps = job.gaps;
    return render_metrics(job, query.top.value_or(usual_live_sites));
  };
  if (!listen) {
    print_result(render());
    return 0;
  }

  const ListenAddress address = parse_listen_address(*listen);
  // Where cores are short, the job comes first. The server's threads inherit this.
  constexpr int lowest_priority = 19;
  ::setpriority(PRIO_PROCESS, 0, lowest_priority);
  Progress::silence();
  // A server may start before its job, and files vanish for a moment as a job ends. So it outlasts errors.
  std::string last_error;
  const auto render_or_tell = [&] {
    try {
      std::string text = render();
      last_error.clear();
      return text;
    } catch (const std::exception& error) {
      if (std::exchange(last_error, error.what()) != error.what()) tell(last_error);
      return render_no_metrics();
    }
  };
  render_or_tell();
  serve_metrics(address, render_or_tell);
  return 0;
}

}  // namespace memtally
