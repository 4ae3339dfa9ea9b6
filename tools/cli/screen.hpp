#pragma once

#include <termios.h>

#include <chrono>
#include <csignal>
#include <optional>
#include <string_view>

namespace memtally {

/// The terminal, taken over for a live view and given back as it was.
class Screen {
 public:
  Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen();

  /// Cuts off what does not fit, and keeps the last row for `footer`.
  static void draw(std::string_view text, std::string_view footer);
  /// Returns false when the user wants to leave. It returns early if a key is pressed or the window is
  /// resized.
  bool wait(std::chrono::milliseconds time);

 private:
  void enter();
  void leave();

  std::optional<termios> settings_;
  sigset_t signals_{};
  sigset_t signals_before_{};
};

}  // namespace memtally
