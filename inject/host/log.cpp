#include "inject/host/log.hpp"

#include <fcntl.h>
#include <unistd.h>

// GCC 14 sees a fault in fmt 9's buffer that is not there.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Warray-bounds"
#pragma GCC diagnostic ignored "-Wstringop-overflow"
#endif
#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>
#pragma GCC diagnostic pop

#include <csignal>
#include <mutex>

#include "schema/base/error.hpp"
#include "schema/base/file.hpp"
#include "schema/base/process.hpp"
#include "schema/base/text.hpp"

namespace memtally::log {
namespace {

constexpr int log_flags = O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK;

/// A write to a closed pipe, or past the limit on file size, raises a signal that would kill the host.
void write_without_signals(int fd, std::string_view line) {
  sigset_t signals;
  sigset_t before;
  sigemptyset(&signals);
  sigaddset(&signals, SIGPIPE);
  sigaddset(&signals, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &signals, &before);
  if (!write_all(fd, line) && (errno == EPIPE || errno == EFBIG)) {
    const timespec no_wait{};
    sigtimedwait(&signals, nullptr, &no_wait);
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

const std::optional<FileIdentity> first_stderr = file_identity(STDERR_FILENO);

/// A host that closes its stderr gives the number to its next file. A real stderr was inherited through exec,
/// so it is not close-on-exec, and it is the same file as when we were loaded.
bool stderr_is_intact() {
  return first_stderr && file_identity(STDERR_FILENO) == first_stderr &&
         (::fcntl(STDERR_FILENO, F_GETFD) & FD_CLOEXEC) == 0;
}

/// Keeps no descriptor open, since the host may close it.
class Sink : public spdlog::sinks::base_sink<std::mutex> {
 public:
  explicit Sink(Path file) : file_(std::move(file)) {}

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    spdlog::memory_buf_t line;
    formatter_->format(message, line);
    if (const Descriptor file(file_, log_flags); file) {
      write_without_signals(file.get(), {line.data(), line.size()});
    } else if (stderr_is_intact()) {
      write_without_signals(STDERR_FILENO, {line.data(), line.size()});
    }
  }
  void flush_() override {}

  Path file_;
};

spdlog::logger* make_logger() {
  const std::string target = environment("MEMTALLY_LOG");
  const bool to_file = !target.empty() && target != "stderr";
  auto* logger = new spdlog::logger(
      "memtally", std::make_shared<Sink>(to_file ? std::filesystem::absolute(target) : Path()));
  logger->set_pattern(target.empty() ? "%n: %v" : "%n[%P] %T.%e %l: %v", spdlog::pattern_time_type::utc);
  logger->set_level(target.empty() ? spdlog::level::warn : spdlog::level::debug);
  if (to_file && !Descriptor(target, log_flags)) {
    logger->warn(
        spdlog::string_view_t(printable("MEMTALLY_LOG: cannot write " + target + ": " + errno_text())));
  }
  return logger;
}

void write(spdlog::level::level_enum level, const std::string& message) noexcept {
  try {
    // Never destroyed: it is needed after static destructors have run.
    static spdlog::logger* const logger = make_logger();
    logger->log(level, spdlog::string_view_t(printable(message)));
  } catch (const std::exception&) {
    // There is nowhere left to say it.
  }
}

}  // namespace

void warn(const std::string& message) noexcept { write(spdlog::level::warn, message); }

void detail(const std::string& message) noexcept { write(spdlog::level::debug, message); }

}  // namespace memtally::log
