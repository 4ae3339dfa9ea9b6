#include "tools/launch/group_witness.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "schema/base/file.hpp"
#include "schema/base/process.hpp"

namespace memtally {
namespace {

/// The witness gets a group's signal in the same instant as we do, so this only allows for scheduling.
constexpr int report_timeout_ms = 100;
/// An older report is about an earlier signal from the same sender.
constexpr Time max_report_age = 500'000'000;

/// Renames the witness process. Otherwise `pkill memtally` would signal it too, and that would look like a
/// signal to the whole group.
void drop_our_name() {
  ::prctl(PR_SET_NAME, "group-witness");
  const std::string arguments = read_file("/proc/self/cmdline", std::size_t{1} << 24U);
  std::memset(program_invocation_name, 0, arguments.size());
}

}  // namespace

GroupWitness::GroupWitness(const sigset_t& signals) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return;
  const pid_t parent = ::getpid();
  pid_ = ::fork();
  if (pid_ == 0) watch(signals, ends[1], parent);
  ::close(ends[1]);
  pipe_ = ends[0];
}

GroupWitness::~GroupWitness() {
  if (pid_ > 0 && ::kill(pid_, SIGKILL) == 0) ::waitpid(pid_, nullptr, 0);
  if (pipe_ >= 0) ::close(pipe_);
}

void GroupWitness::watch(const sigset_t& signals, int pipe, pid_t parent) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  drop_our_name();
  while (::getppid() == parent) {
    siginfo_t signal{};
    if (::sigwaitinfo(&signals, &signal) <= 0 || signal.si_code == SI_KERNEL) continue;
    const Report report{signal.si_signo, signal.si_pid, now()};
    write_all(pipe, {reinterpret_cast<const char*>(&report), sizeof report});
  }
  ::_exit(0);
}

bool GroupWitness::also_got(const siginfo_t& signal) {
  const Time asked = now();
  for (;;) {
    std::erase_if(reports_, [&](const Report& report) { return report.time + max_report_age < asked; });
    const auto same = std::ranges::find_if(reports_, [&](const Report& report) {
      return report.signal == signal.si_signo && report.sender == signal.si_pid;
    });
    if (same != reports_.end()) {
      reports_.erase(same);
      return true;
    }
    pollfd readable{pipe_, POLLIN, 0};
    Report report;
    if (::poll(&readable, 1, report_timeout_ms) <= 0 ||
        ::read(pipe_, &report, sizeof report) != sizeof report)
      return false;
    reports_.push_back(report);
  }
}

}  // namespace memtally
