// Stores refused requests in a bounded number of rows, with exact counts.
#pragma once

#include "schema/base/sqlite.hpp"
#include "schema/events/event.hpp"
#include "schema/ledger/caches.hpp"

namespace memtally {

/// A process's first and latest refusals each keep a row of their own.
inline constexpr std::size_t first_refusals_kept = 500;
inline constexpr std::size_t latest_refusals_kept = 100;
/// The refusals in between are folded into one row for each call stack. Past this many stacks, the rest share
/// a few more rows.
inline constexpr std::size_t max_refusal_sites = 400;

/// `work` is the process's count of blocks and launches so far.
void store_refusal(Database& database, const event::Failure& failure, Order order, std::int64_t gpu_key,
                   std::uint64_t work);

/// Of refusals that are alike, keeps the last one in full and adds the others to its count. The details of
/// the others are deleted from the other tables too, so all of those must have been stored.
void fold_refusals(Database& database);

}  // namespace memtally
