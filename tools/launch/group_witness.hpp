#pragma once

#include <sys/types.h>

#include <csignal>
#include <vector>

#include "schema/base/terms.hpp"

namespace memtally {

/// Tells a signal that was sent to our whole process group, and so has reached the program already, from one
/// that was sent to us alone. The kernel does not say which it was, so an idle process in the group reports
/// what it gets.
class GroupWitness {
 public:
  /// `signals` must be blocked.
  explicit GroupWitness(const sigset_t& signals);
  GroupWitness(const GroupWitness&) = delete;
  GroupWitness& operator=(const GroupWitness&) = delete;
  ~GroupWitness();

  /// Returns whether the witness got this signal too, after a short wait. In doubt it returns false, since
  /// losing a signal is worse than delivering it twice.
  bool also_got(const siginfo_t& signal);

 private:
  struct Report {
    int signal = 0;
    pid_t sender = 0;
    Time time = 0;
  };

  [[noreturn]] static void watch(const sigset_t& signals, int pipe, pid_t parent);

  pid_t pid_ = -1;
  int pipe_ = -1;
  std::vector<Report> reports_;
};

}  // namespace memtally
