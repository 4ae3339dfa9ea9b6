#include <unistd.h>

#include <algorithm>
#include <thread>

#include "schema/base/text.hpp"
#include "tools/cli/commands/commands.hpp"
#include "tools/cli/screen.hpp"
#include "tools/open/job_watcher.hpp"
#include "tools/open/progress.hpp"
#include "tools/output/json/json_live.hpp"
#include "tools/output/text/text_live.hpp"

namespace memtally {
namespace {

/// The latest view of a job.
class LiveView {
 public:
  LiveView(const Query& query, std::function<std::string(const JobSummary&)> render)
      : watcher_(query.files, query.filter), render_(std::move(render)) {}

  /// Files appear and vanish as a job starts and ends, so errors are not fatal while it runs.
  void refresh() {
    const bool was_changing = watcher_.may_change();
    try {
      text = render_(watcher_.look());
      trouble.clear();
    } catch (const Error& error) {
      if (!was_changing) throw;
      trouble = error.what();
    }
  }
  [[nodiscard]] bool is_final() const { return !watcher_.may_change() && trouble.empty(); }

  std::string text;
  std::string trouble;  ///< Why the last refresh gave no new text.

 private:
  JobWatcher watcher_;
  std::function<std::string(const JobSummary&)> render_;
};

std::chrono::milliseconds interval_of(const TopOptions& options) {
  // A shorter interval would keep a core busy, and a much longer one would overflow the timeout of poll().
  constexpr Time shortest_ms = 10;
  constexpr Time longest_ms = 86'400'000;
  return std::chrono::milliseconds(std::clamp<Time>(options.interval / 1'000'000, shortest_ms, longest_ms));
}

/// A script may start `memtally run` and this command in the same instant.
void wait_for_run(const Path& output) {
  constexpr int looks = 40;
  constexpr std::chrono::milliseconds pause{50};
  for (int i = 0; i < looks && !name_is_taken(output) && !is_being_run(output); ++i)
    std::this_thread::sleep_for(pause);
}

void print_json_lines(const Query& query, const TopOptions& options) {
  LiveView view(query, [&](const JobSummary& job) {
    return live_json_line(job, query.top.value_or(usual_live_sites));
  });
  Progress::silence();
  for (;; std::this_thread::sleep_for(interval_of(options))) {
    view.refresh();
    if (view.trouble.empty()) {
      print_result(view.text);
    } else if (options.once) {
      print_result(waiting_json_line(view.trouble));
    }
    if (options.once || view.is_final()) return;
  }
}

void show_text(const Query& query, const TopOptions& options) {
  const Style style(STDOUT_FILENO);
  LiveView view(query, [&](const JobSummary& job) {
    return render_live(job, query.top.value_or(usual_live_sites), style);
  });
  view.refresh();
  if (!options.once && is_smart_terminal(STDOUT_FILENO) && !view.is_final()) {
    Progress::silence();
    for (Screen screen; !view.is_final(); view.refresh()) {
      Screen::draw(view.text.empty() ? "Waiting for the job: " + printable(view.trouble) : view.text,
                   style.faint("q: quit"));
      if (!screen.wait(interval_of(options))) break;
    }
  }
  print_result(view.text.empty() ? "The job has nothing to show yet: " + printable(view.trouble) + "\n"
                                 : view.text);
}

}  // namespace

int top_command(const Query& query, const TopOptions& options) {
  if (query.json && !options.once) wait_for_run(query.files.front());
  if (query.json) {
    print_json_lines(query, options);
  } else {
    show_text(query, options);
  }
  return 0;
}

}  // namespace memtally
