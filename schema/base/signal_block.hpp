// Holds signals back on the calling thread for the length of a scope.
#pragma once

#include <array>
#include <csignal>

namespace memtally {

/// The signals by which a user, a terminal or a resource limit ends a command.
inline constexpr std::array ending_signals{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU, SIGXFSZ};

class SignalBlock {
 public:
  /// Blocks the signals that end a command, so that a few steps happen together or not at all.
  static SignalBlock of_endings() {
    sigset_t signals;
    ::sigemptyset(&signals);
    for (const int signal : ending_signals) ::sigaddset(&signals, signal);
    return SignalBlock(signals);
  }

  /// Blocks every signal. A thread that is started meanwhile inherits that, and so takes none of them.
  static SignalBlock of_all() {
    sigset_t signals;
    ::sigfillset(&signals);
    return SignalBlock(signals);
  }

  SignalBlock(const SignalBlock&) = delete;
  SignalBlock& operator=(const SignalBlock&) = delete;
  ~SignalBlock() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  explicit SignalBlock(const sigset_t& signals) { ::pthread_sigmask(SIG_BLOCK, &signals, &before_); }

  sigset_t before_{};
};

}  // namespace memtally
