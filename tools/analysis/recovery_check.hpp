#pragma once

#include "tools/analysis/summary.hpp"

namespace memtally {

/// Tells whether a process got over a refusal, from what it did afterwards.
class RecoveryCheck {
 public:
  RecoveryCheck(const Recording& recording, ProcessSummary& process);

  /// Only the last shortage is worth a look at the rows, which costs by events. It needs the stricter test,
  /// since the error handler of a process that dies of it may take a little memory and launch a little too.
  [[nodiscard]] bool has_recovered(const FailureRecord& refusal, bool is_last) const;

 private:
  [[nodiscard]] bool went_on_working(const FailureRecord& refusal, bool is_last) const;
  [[nodiscard]] bool was_met_later(const FailureRecord& refusal, bool is_last) const;
  /// The layer in which the request would have been booked, or null.
  [[nodiscard]] const Usage* usage_for(const FailureRecord& refusal) const;

  const Recording& recording_;
  ProcessSummary& process_;
  Time last_work_ = 0;
};

}  // namespace memtally
