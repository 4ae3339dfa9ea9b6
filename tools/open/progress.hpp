#pragma once

#include <cstdint>
#include <string>

#include "schema/base/terms.hpp"

namespace memtally {

/// Shows a task's progress on stderr, if that is a terminal and the task takes a while. Of nested tasks, the
/// innermost is shown.
class Progress {
 public:
  Progress(std::string task, std::uint64_t steps);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void step() { reach(done_ + 1); }
  void reach(std::uint64_t done) {
    done_ = done;
    if (done >= next_clock_check_) show();
  }
  /// Turns all progress off, for a command that draws the whole screen itself.
  static void silence();

 private:
  void show();

  std::string task_;
  std::uint64_t steps_;
  std::uint64_t done_ = 0;
  std::uint64_t next_clock_check_ = 0;  ///< The clock is read again when this many steps are done.
  Time next_redraw_time_;
  bool is_shown_ = false;
};

}  // namespace memtally
