// Named ranges, and what was held while they were open.
#pragma once

#include <map>
#include <set>
#include <unordered_map>
#include <vector>

#include "schema/account.hpp"
#include "schema/event.hpp"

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

/// Part of the ledger. A name's figures cover the time in which at least one range of that name was open, and
/// all threads, since a framework does part of a step's work on threads of its own.
///
/// An allocation costs nothing here: accounts keep their high since the last mark, and each begin and end
/// hands that to the names that are open.
struct Ranges {
  std::unordered_map<std::uint64_t, Range> open{};  ///< By key.
  std::map<TextId, std::uint64_t> open_counts{};
  std::unordered_map<TextId, RangeName> names{};

  // What has happened since forget_changes().
  std::vector<Range> ended{};
  std::set<TextId> changed_names{};

  void begin(Accounts& accounts, const event::RangeBegun& begun, Order order);
  void end(Accounts& accounts, const event::RangeEnded& range, Order order);
  /// Brings the open names up to date.
  void mark(Accounts& accounts);
  void forget_changes();
};

}  // namespace memtally
