#include "tools/cli/screen.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <string>

#include "schema/base/file.hpp"

namespace memtally {
namespace {

// A terminal that does not tell its size is taken to be a VT100.
constexpr int default_rows = 24;
constexpr int default_columns = 80;

/// Cuts a line to the screen's width. Colour codes take no room, and are all kept.
std::string clipped(std::string_view line, int columns) {
  std::string kept;
  bool is_in_code = false;
  for (const char byte : line) {
    is_in_code |= byte == '\x1b';
    if (!is_in_code && (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U) --columns;
    if (is_in_code || columns >= 0) kept += byte;
    is_in_code &= byte != 'm';
  }
  return kept;
}

}  // namespace

Screen::Screen() {
  // These signals are handled between two frames, so that the terminal is restored and no temporary file
  // stays.
  sigemptyset(&signals_);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH}) sigaddset(&signals_, signal);
  ::sigprocmask(SIG_BLOCK, &signals_, &signals_before_);
  enter();
}

Screen::~Screen() {
  leave();
  ::sigprocmask(SIG_SETMASK, &signals_before_, nullptr);
}

void Screen::enter() {
  if (termios settings{}; ::tcgetattr(STDIN_FILENO, &settings) == 0) {
    settings_ = settings;
    settings.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
    ::tcsetattr(STDIN_FILENO, TCSANOW, &settings);
  }
  // This switches to the alternate screen, hides the cursor and turns off line wrapping.
  write_all(STDOUT_FILENO, "\x1b[?1049h\x1b[?25l\x1b[?7l");
}

void Screen::leave() {
  write_all(STDOUT_FILENO, "\x1b[?7h\x1b[?25h\x1b[?1049l");
  if (settings_) ::tcsetattr(STDIN_FILENO, TCSANOW, &*settings_);
}

void Screen::draw(std::string_view text, std::string_view footer) {
  winsize size{};
  const int rows =
      ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row != 0 ? size.ws_row : default_rows;
  std::string frame = "\x1b[H";
  for (int row = 1; row < rows && !text.empty(); ++row) {
    const std::string_view line = text.substr(0, text.find('\n'));
    frame.append("\x1b[K")
        .append(clipped(line, size.ws_col != 0 ? size.ws_col : default_columns))
        .append("\r\n");
    text.remove_prefix(std::min(text.size(), line.size() + 1));
  }
  write_all(STDOUT_FILENO, frame.append("\x1b[J\x1b[" + std::to_string(rows) + "H").append(footer));
}

bool Screen::wait(std::chrono::milliseconds time) {
  const int signal_source = ::signalfd(-1, &signals_, SFD_CLOEXEC | SFD_NONBLOCK);
  std::array sources{pollfd{signal_source, POLLIN, 0}, pollfd{settings_ ? STDIN_FILENO : -1, POLLIN, 0}};
  ::poll(sources.data(), sources.size(), static_cast<int>(time.count()));
  signalfd_siginfo signal{};
  const bool was_signalled = ::read(signal_source, &signal, sizeof signal) > 0;
  ::close(signal_source);
  if (was_signalled && signal.ssi_signo == SIGTSTP) {
    leave();
    std::raise(SIGSTOP);
    enter();
  }
  if (was_signalled) return signal.ssi_signo == SIGTSTP || signal.ssi_signo == SIGWINCH;
  char key = 0;
  return sources[1].revents == 0 || (::read(STDIN_FILENO, &key, 1) == 1 && key != 'q' && key != 'Q');
}

}  // namespace memtally
