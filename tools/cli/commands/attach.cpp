#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "schema/base/marks.hpp"
#include "schema/base/settings.hpp"
#include "schema/events/ring_file.hpp"
#include "schema/query/recording.hpp"
#include "schema/store/format.hpp"
#include "tools/cli/commands/commands.hpp"
#include "tools/launch/debugger.hpp"
#include "tools/launch/installation.hpp"
#include "tools/launch/load_library.hpp"
#include "tools/launch/parts.hpp"
#include "tools/open/merged_file.hpp"
#include "tools/open/terminal.hpp"

namespace memtally {
namespace {

/// While this lives, the signals that would end the command only end its waits.
class StopSignals {
 public:
  StopSignals() {
    ::sigemptyset(&signals_);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
      struct sigaction action {};
      ::sigaction(signal, nullptr, &action);
      if (signal != SIGHUP || action.sa_handler != SIG_IGN) ::sigaddset(&signals_, signal);
    }
    ::sigprocmask(SIG_BLOCK, &signals_, &before_);
  }
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals() { ::sigprocmask(SIG_SETMASK, &before_, nullptr); }

  /// Returns false if a signal came first.
  template <class Condition>
  bool wait_until(Condition is_so) const {
    constexpr timespec interval{.tv_sec = 0, .tv_nsec = 20'000'000};
    while (!is_so()) {
      if (::sigtimedwait(&signals_, nullptr, &interval) > 0) return false;
    }
    return true;
  }

 private:
  sigset_t signals_{};
  sigset_t before_{};
};

/// The file that keeps the recording going. See schema/base/attach.hpp.
class LeaseFile {
 public:
  LeaseFile(const Path& folder, const Variables& variables)
      : path_(folder / "lease"), file_(path_, O_WRONLY | O_CREAT, S_IRUSR | S_IWUSR) {
    std::string lines;
    for (const auto& [name, value] : variables) lines.append(name).append("=").append(value).push_back('\0');
    if (!file_ || !write_all(file_.get(), lines)) throw_errno("cannot write " + path_.string());
  }
  LeaseFile(const LeaseFile&) = delete;
  LeaseFile& operator=(const LeaseFile&) = delete;
  ~LeaseFile() { ::unlink(path_.c_str()); }

  [[nodiscard]] const Path& path() const { return path_; }
  void renew() const { ::futimens(file_.get(), nullptr); }

 private:
  Path path_;
  Descriptor file_;
};

/// These take the place of any that the process has itself.
Variables attach_variables(const Path& output) {
  // Without a log, the library's warnings would go to the program's stderr. They are in the recording too.
  Variables variables{{"MEMTALLY_LOG", "/dev/null"},
                      {"MEMTALLY_CAPTURE", "cupti"},
                      {"MEMTALLY_USES", ""},
                      {"MEMTALLY_KERNEL_TIMES", ""},
                      {"MEMTALLY_MIGRATIONS", ""}};
  for (const char* name : {"MEMTALLY_MAX_SIZE", "MEMTALLY_RING_SIZE"}) variables[name] = environment(name);
  for (const auto& [name, value] : injection_variables(Parts::pattern_for(output))) {
    if (name.starts_with("MEMTALLY_")) variables[name] = value;
  }
  return variables;
}

/// A process can be attached to only once, so a mistake in these must show before.
void check_settings_for_attach() {
  const std::string cupti = environment("MEMTALLY_CUPTI");
  if (!cupti.empty() && !name_is_taken(cupti))
    throw Error("MEMTALLY_CUPTI names " + cupti + ", which does not exist");
  for (const char* name : {"MEMTALLY_MAX_SIZE", "MEMTALLY_RING_SIZE"}) {
    try {
      if (!environment(name).empty()) parse_size(environment(name));
    } catch (const Error& error) {
      throw Error(std::string(name) + ": " + error.what());
    }
  }
}

void check_answer(AttachAnswer answer, const Target& target) {
  if (answer == AttachAnswer::is_recorded) throw Error(target.title() + " is being recorded already");
  if (answer == AttachAnswer::was_attached)
    throw Error("memtally has been attached to " + target.title() +
                " before, and can record a process only once");
  if (answer == AttachAnswer::no_cuda)
    throw Error(target.title() + " has not started CUDA yet. Attach once it has");
  if (answer != AttachAnswer::started) throw Error("the library could not start in " + target.title());
}

/// Returns once the process has finished its file, or has ended.
void record_target(const Target& target, const Path& debugger, const Path& output,
                   std::optional<Time> duration) {
  constexpr Time start_timeout = 30'000'000'000;
  const Path folder = std::filesystem::absolute(parts_folder(output));
  target.check_sees(folder);
  const StopSignals signals;
  const auto is_over = [&] {
    return !target.is_running() || std::ranges::none_of(recordings_in(folder), is_being_written);
  };
  {
    const LeaseFile lease(folder, attach_variables(output));
    check_answer(load_library(target, debugger, library_path(), lease.path()), target);
    const Time loaded = now();
    const bool goes_on = signals.wait_until([&] {
      lease.renew();
      return !recordings_in(folder).empty() || !marks_in(folder).empty() || !target.is_running() ||
             now() - loaded > start_timeout;
    });
    const Time start = now();
    if (goes_on && !is_over())
      tell("recording " + target.title() + ". Ctrl-C ends the recording, and leaves the process running");
    if (goes_on)
      signals.wait_until([&] {
        lease.renew();
        return is_over() || (duration && now() - start >= *duration);
      });
  }
  // A second signal gives this up, as for a process that has been stopped meanwhile.
  signals.wait_until([&] { return !target.is_running() || (!target.is_recorded() && is_over()); });
}

/// If the library could not follow CUDA, its recording holds only the reason, which this throws.
void discard_if_failed(const Path& output) {
  std::vector<std::string> reasons;
  open_inputs({output}).files.at(0).read(
      [&](const Recording& recording) { reasons = recording.notices_starting_with(nothing_recorded); });
  if (reasons.empty()) return;
  remove_recording(output);
  throw Error(reasons.front());
}

}  // namespace

int attach_command(const AttachOptions& options) {
  const Path output =
      options.output.empty() ? "memtally." + std::to_string(options.pid) + ".db" : options.output;
  const Target target(options.pid, library_path());
  const Path debugger = Debugger::find();
  check_settings_for_attach();
  for (const Path& name : {output, parts_folder(output)}) {
    if (name_is_taken(name)) throw Error(name.string() + " exists. Choose another name with -o");
  }
  check_output(output, false);
  Parts parts(output, std::nullopt);
  record_target(target, debugger, output, options.duration);
  parts.start_watching();
  if (!parts.gather(0, {}))
    throw Error("nothing was recorded, since " + target.title() + " has ended, is stopped, or cannot write " +
                output.string());
  discard_if_failed(output);
  if (!options.quiet) print_summary(output);
  return 0;
}

}  // namespace memtally
