// Moves the ledger's state to and from the database.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "schema/base/sqlite.hpp"
#include "schema/ledger/ledger.hpp"

namespace memtally {

/// The values that rows need and that the ledger does not keep.
struct RowContext {
  std::int64_t pid = 0;
  std::unordered_map<StackId, std::uint64_t> pcs;
  std::unordered_map<DeviceId, std::int64_t> gpu_keys;
  /// Blocks that began after this time keep a row only while they live.
  std::optional<Time> detail_until;
  /// Blocks that were live at the latest refusal keep their rows even so, since they tell who held the
  /// memory. A program that is refused over and over gets only so many of those, which take about 20 MB.
  Order last_refusal = 0;
  std::uint64_t rows_left_for_refusals = 250'000;

  [[nodiscard]] std::uint64_t pc(StackId stack) const;
  [[nodiscard]] std::int64_t gpu_key(DeviceId device) const;
  [[nodiscard]] bool keeps_row_from(Time start) const { return !detail_until || start <= *detail_until; }
  /// Decides whether a block that has ended keeps its row.
  bool keeps_row_of(Time start, Order order, Order free_order);
};

inline int device_column(DeviceId device) { return device == no_device ? -1 : device; }

/// Writes what has changed since Ledger::forget_changes().
void store_changes(Database& database, const LedgerState& state, RowContext& context);
/// Writes a part of that early: the rows of blocks from Ledger::take_ended().
void store_ended_blocks(Database& database, std::span<const Block> blocks, RowContext& context);
LedgerState load_ledger(Database& database);
/// Loads one process's accounts with their sites. Layers that a later release added are left out.
std::vector<Account> load_accounts(Database& database, std::int64_t process_key);

}  // namespace memtally
