#include <unistd.h>

#include <csignal>

#include "tools/cli/command_line.hpp"
#include "tools/launch/installation.hpp"
#include "tools/open/interruption.hpp"
#include "tools/open/terminal.hpp"

namespace memtally {
namespace {

/// When the reader of a pipe has gone, the command still dies of SIGPIPE, but only after it has removed its
/// temporary files.
class DeferredBrokenPipe {
 public:
  DeferredBrokenPipe() {
    sigset_t pipe;
    ::sigemptyset(&pipe);
    ::sigaddset(&pipe, SIGPIPE);
    ::sigprocmask(SIG_BLOCK, &pipe, &before_);
  }
  DeferredBrokenPipe(const DeferredBrokenPipe&) = delete;
  DeferredBrokenPipe& operator=(const DeferredBrokenPipe&) = delete;
  ~DeferredBrokenPipe() { ::sigprocmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

int answer_with(const std::string& text) {
  print_result(text);
  return 0;
}

int dispatch(const Invocation& wanted) {
  const std::string& command = wanted.command;
  if (wanted.wants_library) return answer_with(library_path().string() + "\n");
  clean_up_on_signals();
  if (command == "run") return run_command(wanted.run);
  // This comes after run, whose program would inherit the signal mask.
  const DeferredBrokenPipe deferred;
  if (command == "attach") return attach_command(wanted.attach);
  if (command == "report") return report_command(wanted.query, wanted.page);
  if (command == "leaks") return leaks_command(wanted.query, wanted.suppressions);
  if (command == "fit") return fit_command(wanted.query, wanted.fit);
  if (command == "diff") return diff_command(wanted.query, wanted.runs[0], wanted.runs[1], wanted.page);
  if (command == "check") return check_command(wanted.query, wanted.check);
  if (command == "top") return top_command(wanted.query, wanted.top);
  if (command == "metrics") return metrics_command(wanted.query, wanted.listen);
  if (command == "stacks") return stacks_command(wanted.stacks);
  if (command == "export") return export_command(wanted.query, wanted.exporting);
  if (command == "merge") return merge_command(wanted.merge);
  if (command == "doctor") return doctor_command(wanted.is_strict);
  if (command == "man") return answer_with(man_page(outline_of_command_line()));
  if (command == "completion")
    return answer_with(
        (wanted.shell == "bash" ? bash_completion : zsh_completion)(outline_of_command_line()));
  write_all(STDERR_FILENO, overall_help());
  return exit_bad_input;
}

}  // namespace
}  // namespace memtally

int main(int count, char** arguments) {
  try {
    const auto wanted = memtally::parse_command_line({arguments + 1, arguments + count});
    return wanted ? memtally::dispatch(*wanted) : 0;
  } catch (const std::exception& error) {
    memtally::tell(error.what());
    return memtally::exit_bad_input;
  }
}
