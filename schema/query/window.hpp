// Computes a process's figures for a part of its run, by replaying its rows through the ledger's accounts.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "schema/ledger/ranges.hpp"
#include "schema/query/history.hpp"

namespace memtally {

struct Window {
  Time from = 0;
  Time to = 0;
  std::set<TextId> ranges{};  ///< If there are any, only the time in which one of them is open counts.
};

/// What was already held when the window opened counts for the peak, but not for the total. Nothing is
/// stored, so the timelines stay in each account's new_buckets.
class WindowReplay {
 public:
  explicit WindowReplay(Window window) : accounts{.origin = window.from}, window_(std::move(window)) {}

  /// Returns false once no later step can matter.
  bool apply(const HistoryStep& step);
  void finish();
  /// Returns whether the step that was applied last fell into the window.
  [[nodiscard]] bool is_open() const { return has_begun_ && (window_.ranges.empty() || open_ranges_ != 0); }

  Accounts accounts;
  Ranges ranges;
  std::map<DeviceId, LaunchTally> launches;
  /// The intervals of time that were inside the window, in order.
  std::vector<std::pair<Time, Time>> spans;

 private:
  void begin();
  void resume(Time time);
  void apply_block(const HistoryStep& step);
  void apply_range(const HistoryStep& step);

  Window window_;
  bool has_begun_ = false;
  std::size_t open_ranges_ = 0;
  std::map<Order, TextId> early_ranges_;
};

}  // namespace memtally
