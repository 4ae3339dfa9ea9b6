// Named ranges, and what was held while they were open.
#pragma once

#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "schema/events/event.hpp"
#include "schema/ledger/account.hpp"

namespace memtally {

struct Range {
  event::RangeBegun begun{};
  Order order = 0;
  Time end = 0;
  Order end_order = 0;
  bool stored = false;
};

struct RangeUsage {
  std::uint64_t peak_bytes = 0;
  std::int64_t net_bytes = 0;

  bool operator==(const RangeUsage&) const = default;
};

struct RangeName {
  std::uint64_t count = 0;
  std::map<AccountKey, RangeUsage> usage{};
};

/// The ledger's state for NVTX ranges. A name's figures cover the time in which at least one range of that
/// name was open. They include all threads, since a framework does part of a step's work on threads of its
/// own.
///
/// An allocation costs nothing here, and a begin or an end costs the same however many ranges are open.
/// Whenever a name opens or closes, a mark notes the most that each account held since the mark before. A
/// name takes its figures from those notes when it closes, or when settle() is called.
struct Ranges {
  struct OpenName {
    std::uint64_t ranges = 0;
    std::uint64_t first_mark = 0;  ///< The highs of the marks after this one are not yet in its peak.
  };

  std::unordered_map<std::uint64_t, Range> open{};  ///< The key is that of the RangeBegun event.
  std::unordered_map<TextId, OpenName> open_names{};
  std::unordered_map<TextId, RangeName> names{};

  // What has happened since forget_changes().
  std::vector<Range> ended{};
  std::unordered_set<std::uint64_t> begun_keys{};  ///< These are only those that are still open.
  std::set<TextId> changed_names{};

  void begin(Accounts& accounts, const event::RangeBegun& begun, Order order);
  void end(Accounts& accounts, const event::RangeEnded& range, Order order);
  /// Brings the figures of the open names up to date, in time proportional to their number.
  void settle(Accounts& accounts);
  void forget_changes();

 private:
  struct High {
    std::uint64_t mark = 0;
    std::uint64_t bytes = 0;
  };

  void mark(Accounts& accounts);
  void catch_up(const Accounts& accounts, TextId id, const OpenName& name);

  std::uint64_t marks_ = 0;  ///< This counts the marks since the last settle().
  /// This keeps only the highs that no later one reaches, so the first after any mark is the greatest since
  /// then.
  std::map<AccountKey, std::vector<High>> highs_;
};

}  // namespace memtally
