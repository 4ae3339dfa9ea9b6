#include "tools/open/progress.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "schema/base/file.hpp"
#include "schema/base/process.hpp"
#include "schema/base/text.hpp"
#include "tools/open/terminal.hpp"

namespace memtally {
namespace {

constexpr Time first_delay = 300'000'000;
constexpr Time interval = 100'000'000;
constexpr const char* clear_line = "\r\x1b[K";

bool is_silenced = false;

}  // namespace

Progress::Progress(std::string task, std::uint64_t steps)
    : task_(std::move(task)),
      steps_(std::max<std::uint64_t>(steps, 1)),
      next_redraw_time_(now() + first_delay) {
  if (is_silenced || !is_smart_terminal(STDERR_FILENO)) next_clock_check_ = UINT64_MAX;
}

Progress::~Progress() {
  if (is_shown_) write_all(STDERR_FILENO, clear_line);
}

void Progress::silence() { is_silenced = true; }

void Progress::show() {
  // Reading the clock at every step would slow the task down.
  constexpr std::uint64_t clock_reads = 1000;
  next_clock_check_ = done_ + steps_ / clock_reads + 1;
  if (now() < next_redraw_time_) return;
  next_redraw_time_ = now() + interval;
  is_shown_ = true;
  write_all(STDERR_FILENO,
            fmt::format("{}{}: {}%", clear_line, printable(task_), std::min(done_, steps_) * 100 / steps_));
}

}  // namespace memtally
