#include "tools/launch/debugger.hpp"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <sstream>

#include "schema/base/error.hpp"
#include "schema/base/process.hpp"
#include "schema/base/text.hpp"

namespace memtally {

Path Debugger::find() {
  const std::string folders = environment("PATH") + ":" + (Path(environment("CUDA_HOME")) / "bin").string();
  for (const char* name : {"gdb", "cuda-gdb"}) {
    std::istringstream list(folders);
    for (std::string folder; std::getline(list, folder, ':');) {
      if (const Path path = Path(folder) / name; path.is_absolute() && ::access(path.c_str(), X_OK) == 0)
        return path;
    }
  }
  throw Error("attaching needs a debugger, and neither gdb nor cuda-gdb is on the PATH. Install gdb");
}

Debugger::Debugger(const Path& program) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw_errno("cannot start " + program.string());
  socket_ = Descriptor(ends[0]);
  const Descriptor its_end(ends[1]);
  // A library cannot be loaded while another thread loads one, and a large one on a slow disk takes its time.
  const timeval longest_answer{.tv_sec = 120, .tv_usec = 0};
  ::setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &longest_answer, sizeof longest_answer);
  pid_ = ::fork();
  if (pid_ < 0) throw_errno("cannot start " + program.string());
  if (pid_ != 0) return;
  // In a session of its own, it gets no Ctrl-C. And if we are killed, writing to us must not kill it too.
  ::setsid();
  std::signal(SIGPIPE, SIG_IGN);
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) ::dup2(its_end.get(), fd);
  ::unsetenv("DEBUGINFOD_URLS");
  ::setenv("LC_ALL", "C", 1);
  ::execl(program.c_str(), program.c_str(), "--nx", "--quiet", "--readnever", "-iex", "set prompt", nullptr);
  std::perror(program.c_str());
  ::_exit(1);
}

Debugger::~Debugger() {
  // At the end of its input, gdb detaches and exits.
  ::shutdown(socket_.get(), SHUT_WR);
  if (is_stuck_) return;
  std::array<char, 4096> unused{};
  while (::read(socket_.get(), unused.data(), unused.size()) > 0) {
  }
  ::waitpid(pid_, nullptr, 0);
}

std::string Debugger::run(const std::string& command) {
  constexpr std::string_view end_mark = "<end of answer>";
  const std::string lines = fmt::format("{}\necho {}\n", command, end_mark);
  ::send(socket_.get(), lines.data(), lines.size(), MSG_NOSIGNAL);
  std::string answer;
  while (answer.find(end_mark) == std::string::npos) {
    std::array<char, 4096> bytes{};
    const ssize_t count = ::read(socket_.get(), bytes.data(), bytes.size());
    // A read with a timeout is interrupted when memtally is stopped and continued.
    if (count < 0 && errno == EINTR) continue;
    is_stuck_ = count < 0 && errno == EAGAIN;
    if (is_stuck_)
      throw Error(fmt::format(
          "the process does not answer the debugger (pid {}), which will let go of it once it does", pid_));
    if (count <= 0) throw Error("the debugger has ended: " + std::string(trimmed(answer)));
    answer.append(bytes.data(), static_cast<std::size_t>(count));
  }
  // An answer may end up in a message of one line.
  std::ranges::replace(answer, '\n', ' ');
  return answer.substr(0, answer.find(end_mark));
}

long Debugger::evaluate(const std::string& expression) {
  constexpr std::string_view label = "<value>";
  const std::string answer = run(fmt::format(R"(printf "{}%ld\n", (long) ({}))", label, expression));
  const std::size_t at = answer.rfind(label);
  long value = 0;
  if (at == std::string::npos || !(std::istringstream(answer.substr(at + label.size())) >> value))
    throw Error("the debugger says: " + std::string(trimmed(answer)));
  return value;
}

}  // namespace memtally
