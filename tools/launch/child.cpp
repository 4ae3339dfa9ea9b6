#include "tools/launch/child.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <sstream>

#include "schema/base/process.hpp"
#include "tools/launch/group_witness.hpp"

namespace memtally {
namespace {

// SIGTSTP and the other signals of job control are not listed. The terminal sends them to the whole process
// group, and we must stop too.
constexpr std::array passed_signals{SIGHUP,  SIGINT,  SIGQUIT, SIGABRT, SIGUSR1,
                                    SIGUSR2, SIGALRM, SIGTERM, SIGWINCH};

[[noreturn]] void become(const std::vector<std::string>& command, const Variables& variables,
                         int error_pipe) {
  for (const auto& [name, value] : variables) ::setenv(name.c_str(), value.c_str(), 1);
  std::vector<std::string> words = command;
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  ::execvp(arguments.front(), arguments.data());
  const int code = errno;
  write_all(error_pipe, {reinterpret_cast<const char*>(&code), sizeof code});
  ::_exit(127);
}

/// A terminal's signals reach the program directly, except for a hang-up, which only the session's leader
/// gets. Any other signal is passed on unless the program sent it, or has got it too.
bool should_pass_on(const siginfo_t& signal, pid_t child, GroupWitness& witness) {
  if (signal.si_code == SI_KERNEL) return signal.si_signo == SIGHUP && ::getsid(0) == ::getpid();
  return signal.si_pid != child && (!witness.also_got(signal) || ::getpgid(child) != ::getpgrp());
}

}  // namespace

CannotStart::CannotStart(const std::string& program, int code)
    : Error("cannot run " + program + ": " + errno_text(code)), exit_status(code == ENOENT ? 127 : 126) {}

void check_can_start(const std::string& program) {
  std::vector<Path> candidates;
  if (program.find('/') != std::string::npos) {
    candidates.emplace_back(program);
  } else if (const char* search_path = std::getenv("PATH")) {
    std::istringstream folders(search_path + std::string(":"));
    for (std::string folder; std::getline(folders, folder, ':');)
      candidates.push_back(Path(folder) / program);
  } else {
    return;  // The C library has a path of its own for this case.
  }
  int code = ENOENT;
  for (const Path& file : candidates) {
    std::error_code error;
    const auto status = std::filesystem::status(file, error);
    if (std::filesystem::is_regular_file(status) && ::access(file.c_str(), X_OK) == 0) return;
    if (!program.empty() && (!error || error == std::errc::permission_denied)) code = EACCES;
  }
  throw CannotStart(program, code);
}

Child::Child(const std::vector<std::string>& command, const Variables& variables) {
  std::array<int, 2> error_pipe{};
  if (::pipe2(error_pipe.data(), O_CLOEXEC) != 0) throw CannotStart(command.front(), errno);

  sigemptyset(&watched_);
  sigaddset(&watched_, SIGCHLD);
  for (const int signal : passed_signals) sigaddset(&watched_, signal);
  ::sigprocmask(SIG_BLOCK, &watched_, &mask_before_);
  // If SIGCHLD came to us ignored, there would be no status to wait for.
  const struct sigaction default_action {};
  ::sigaction(SIGCHLD, &default_action, &child_action_before_);

  pid_ = ::fork();
  int code = errno;
  if (pid_ == 0) {
    restore_signals();
    become(command, variables, error_pipe[1]);
  }
  ::close(error_pipe[1]);
  const bool failed = pid_ < 0 || ::read(error_pipe[0], &code, sizeof code) > 0;
  ::close(error_pipe[0]);
  if (!failed) return;
  if (pid_ > 0) ::waitpid(pid_, nullptr, 0);
  restore_signals();
  throw CannotStart(command.front(), code);
}

Child::~Child() {
  // A signal that was meant for the program must not end us before its recording is saved.
  const timespec no_wait{};
  while (::sigtimedwait(&watched_, nullptr, &no_wait) > 0) {
  }
  restore_signals();
}

void Child::restore_signals() const {
  ::sigaction(SIGCHLD, &child_action_before_, nullptr);
  ::sigprocmask(SIG_SETMASK, &mask_before_, nullptr);
}

Ending Child::wait(const std::function<void()>& start_threads) {
  GroupWitness witness(watched_);
  start_threads();
  int status = 0;
  while (::waitpid(pid_, &status, WNOHANG) == 0) {
    siginfo_t signal{};
    if (::sigwaitinfo(&watched_, &signal) > 0 && signal.si_signo != SIGCHLD &&
        should_pass_on(signal, pid_, witness)) {
      ::kill(pid_, signal.si_signo);
    }
  }
  if (WIFEXITED(status)) return {.exited = true, .status = WEXITSTATUS(status), .time = now()};
  return {.status = 128 + WTERMSIG(status), .signal = WTERMSIG(status), .time = now()};
}

}  // namespace memtally
