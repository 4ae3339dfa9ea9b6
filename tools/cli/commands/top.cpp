#include <unistd.h>

#include <algorithm>

#include "schema/base/text.hpp"
#include "schema/import/foreign.hpp"
#include "tools/cli/commands/commands.hpp"
#include "tools/cli/screen.hpp"
#include "tools/open/progress.hpp"
#include "tools/open/symbols/resolver.hpp"
#include "tools/output/text/text_live.hpp"

namespace memtally {
namespace {

constexpr std::size_t usual_sites = 10;

/// Looks at a job again and again. Only the processes that still run are read anew.
class Watcher {
 public:
  explicit Watcher(const Query& query) : query_(query) {}

  std::string frame(const Style& style) {
    Inputs now;
    std::vector<Input> earlier = std::exchange(inputs_.files, {});
    for (const std::string& argument : query_.files) {
      for (const Path& file : files_meant_by(argument, now)) {
        const auto known = std::ranges::find_if(
            earlier, [&](const Input& input) { return input.name() == file && !input.file().is_running(); });
        if (known != earlier.end()) {
          now.files.push_back(std::move(*known));
        } else {
          if (const auto tool = foreign_tool(file))
            throw Error(file.string() + ": it comes from " + *tool +
                        ", so it cannot be watched. Use memtally report");
          now.files.emplace_back(file, resolver_, Input::OpenMode::peek);
        }
      }
    }
    inputs_ = std::move(now);
    return render_live(summarise(inputs_, query_.filter, Sites::all), query_.top.value_or(usual_sites),
                       style);
  }

  /// Returns whether a process is running, or `memtally run` may yet start one.
  [[nodiscard]] bool may_change() const {
    return std::ranges::any_of(inputs_.files, [](const Input& input) { return input.file().is_running(); }) ||
           std::ranges::any_of(query_.files, is_being_run);
  }

 private:
  const Query& query_;
  NameResolver resolver_;
  Inputs inputs_;
};

}  // namespace

int top_command(const Query& query, const TopOptions& options) {
  Watcher watcher(query);
  const Style style(STDOUT_FILENO);
  std::string frame;
  std::string trouble;
  // Files appear and vanish as a job starts and ends, so errors are not fatal while it runs.
  const auto look = [&] {
    const bool was_changing = watcher.may_change();
    try {
      frame = watcher.frame(style);
      trouble.clear();
    } catch (const Error& error) {
      if (!was_changing) throw;
      trouble = error.what();
    }
  };
  look();
  if (!options.once && is_smart_terminal(STDOUT_FILENO) && watcher.may_change()) {
    Progress::silence();
    // A shorter interval would keep a core busy, and a much longer one would overflow the timeout of poll().
    constexpr Time shortest_ms = 10;
    constexpr Time longest_ms = 86'400'000;
    const std::chrono::milliseconds interval(
        std::clamp<Time>(options.interval / 1'000'000, shortest_ms, longest_ms));
    for (Screen screen; watcher.may_change() || !trouble.empty(); look()) {
      Screen::draw(frame.empty() ? "Waiting for the job: " + printable(trouble) : frame,
                   style.faint("q: quit"));
      if (!screen.wait(interval)) break;
    }
  }
  print_result(frame.empty() ? "The job has nothing to show yet: " + printable(trouble) + "\n" : frame);
  return 0;
}

}  // namespace memtally
