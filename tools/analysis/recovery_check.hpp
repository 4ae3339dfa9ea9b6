#pragma once

#include "tools/analysis/summary.hpp"

namespace memtally {

/// Tells whether a process recovered from a refusal, by what it did afterwards.
class RecoveryCheck {
 public:
  RecoveryCheck(const Recording& recording, ProcessSummary& process);

  /// `is_last` marks the process's last lack of memory. Only for that one are the rows of blocks and launches
  /// read, which is slow. It needs this stricter test because the error handler of a dying process may also
  /// allocate and launch a little.
  [[nodiscard]] bool has_recovered(const FailureRecord& refusal, bool is_last) const;

 private:
  [[nodiscard]] bool went_on_working(const FailureRecord& refusal, bool is_last) const;
  [[nodiscard]] bool was_met_later(const FailureRecord& refusal, bool is_last) const;
  /// Returns the layer that would have held the refused block, or null.
  [[nodiscard]] const Usage* usage_for(const FailureRecord& refusal) const;

  const Recording& recording_;
  ProcessSummary& process_;
  Time last_work_ = 0;
};

}  // namespace memtally
