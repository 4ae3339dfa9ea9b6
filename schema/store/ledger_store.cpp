#include "schema/store/ledger_store.hpp"

#include "schema/ledger/spelling.hpp"
#include "schema/store/caches_store.hpp"
#include "schema/store/footprint_store.hpp"
#include "schema/store/ranges_store.hpp"
#include "sql/ledger.hpp"

namespace memtally {
namespace {

struct RowStatements {
  const char* replace;
  const char* erase;
};

RowStatements table_of(const Block& block) {
  if (block.imported()) return {sql::replace_import, sql::delete_import};
  return counts_objects(block.layer()) ? RowStatements{sql::replace_object, sql::delete_object}
                                       : RowStatements{sql::replace_block, sql::delete_block};
}

void store_block(Database& database, const Block& block, const RowContext& context) {
  const event::Allocation& made = block.allocation;
  database.insert_soon(table_of(block).replace, block.id, made.kind, block.address, made.bytes, made.time,
                       block.end, context.pc(made.stack), context.pc(block.free_stack), context.pid,
                       device_column(made.device), made.context, made.detail, context.gpu_key(made.device),
                       made.stack, block.free_stack, made.stream, made.thread, made.api, made.pool,
                       block.order, block.free_order, block.call_time);
}

void store_ended_block(Database& database, const Block& block, const RowContext& context) {
  if (block.stored) database.run(sql::delete_holds, block.id);
  if (context.keeps_row_from(block.allocation.time)) {
    store_block(database, block, context);
  } else if (block.stored) {
    database.run(table_of(block).erase, block.id);
  }
}

void store_live_block(Database& database, const Block& block, const LedgerState& state,
                      const RowContext& context) {
  store_block(database, block, context);
  if (block.stored) database.run(sql::delete_holds, block.id);
  const std::uint8_t flags = block.allocation.flags;
  for (const HoldKey& key : block.holds) {
    const Hold& hold = state.holds.at(key);
    database.run(sql::insert_hold, block.id, key.space, key.value, hold.length, hold.references, hold.order,
                 flags);
  }
}

void store_account(Database& database, const Account& account, const RowContext& context) {
  const AccountTotals& totals = account.totals;
  database.run(sql::replace_account, account.id, name_of(account.layer), device_column(account.device),
               context.gpu_key(account.device), totals.live.bytes, totals.live.count, totals.total.bytes,
               totals.total.count, totals.peak_bytes, totals.peak_time, totals.peak_number,
               totals.last_change, totals.last_allocation);
  for (const Bucket& bucket : account.new_buckets) {
    database.insert_soon(sql::upsert_bucket, account.id, bucket.start, bucket.low, bucket.high, bucket.last);
  }
  for (const StackId stack : account.changed_sites) {
    const SiteTally& site = account.sites.at(stack);
    database.insert_soon(sql::replace_site, account.id, stack, site.live.bytes, site.live.count,
                         site.total.bytes, site.total.count, site.saved.bytes, site.saved.count,
                         site.peak_number, site.churn.amount.bytes, site.churn.amount.count,
                         site.churn.call_time, site.first_work, site.last_work);
    for (const Stretch& each : site.new_stretches)
      database.insert_soon(sql::upsert_stretch, account.id, stack, each.start, each.low, each.high, each.last,
                           each.time);
    for (const Bucket& bucket : site.new_buckets) {
      database.insert_soon(sql::upsert_site_bucket, account.id, stack, bucket.start, bucket.low, bucket.high,
                           bucket.last);
    }
  }
}

Block load_block(Database& database, std::uint64_t id, std::uint8_t flags) {
  Block block{.id = id, .stored = true};
  event::Allocation& made = block.allocation;
  made.flags = flags & 0xFU;
  if (!database.query(sql::select_block, id)
           .next(made.kind, block.address, made.bytes, made.time, made.device, made.context, made.detail,
                 made.stack, made.stream, made.thread, made.api, made.pool, block.order, block.call_time)) {
    throw Error("it is damaged (a live block has no row)");
  }
  return block;
}

void load_live_blocks(Database& database, LedgerState& state) {
  HoldKey key;
  Hold hold;
  std::uint8_t flags = 0;
  for (Rows rows = database.query(sql::select_holds);
       rows.next(hold.block, key.space, key.value, hold.length, hold.references, hold.order, flags);) {
    if (hold.block > state.blocks_seen || !state.holds.emplace(key, hold).second) {
      throw Error("it is damaged (its live blocks contradict each other)");
    }
    if (!state.live.contains(hold.block)) state.live[hold.block] = load_block(database, hold.block, flags);
    Block& block = state.live[hold.block];
    block.holds.push_back(key);
    block.allocation.space = key.space == Space::mapping ? Space::handle : key.space;
    block.allocation.key = key.value;
  }
}

}  // namespace

std::uint64_t RowContext::pc(StackId stack) const {
  const auto found = pcs.find(stack);
  return found != pcs.end() ? found->second : 0;
}

std::int64_t RowContext::gpu_key(DeviceId device) const {
  const auto found = gpu_keys.find(device);
  return found != gpu_keys.end() ? found->second : 0;
}

void store_changes(Database& database, const LedgerState& state, const RowContext& context) {
  for (const Block& block : state.ended) store_ended_block(database, block, context);
  for (const std::uint64_t id : state.changed) {
    const auto block = state.live.find(id);
    if (block != state.live.end()) store_live_block(database, block->second, state, context);
  }
  for (const auto& [key, account] : state.accounts.all) {
    if (!account.changed_sites.empty()) store_account(database, account, context);
  }
  store_footprints(database, state, context);
  store_caches(database, state.caches, context);
  store_ranges(database, state.ranges, context);
  database.run(sql::delete_pending_frees);
  for (const auto& [thread, free] : state.pending) {
    for (const PendingFree::Target& target : free.targets) {
      database.run(sql::insert_pending_free, thread, free.stack, target.key.space, target.key.value,
                   target.order, free.began);
    }
  }
  database.run(sql::update_ledger_counters, state.blocks_seen, state.mismatches, state.accounts.work);
}

LedgerState load_ledger(Database& database) {
  LedgerState state;
  database.query(sql::select_ledger_counters)
      .next(state.accounts.origin, state.blocks_seen, state.mismatches, state.accounts.work);
  for (Account& account : load_accounts(database, 1)) {
    account.origin = state.accounts.origin;
    account.settled_bytes = account.high_since_mark = account.totals.live.bytes;
    const std::pair key{account.layer, account.device};
    state.accounts.all[key] = std::move(account);
  }
  load_live_blocks(database, state);
  load_footprints(database, state);
  state.caches = load_caches(database);
  state.ranges = load_ranges(database);

  std::uint32_t thread = 0;
  StackId stack = 0;
  PendingFree::Target target;
  Time began = 0;
  for (Rows rows = database.query(sql::select_pending_frees);
       rows.next(thread, stack, target.key.space, target.key.value, target.order, began);) {
    state.pending[thread].stack = stack;
    state.pending[thread].began = began != 0 ? began : ~Time{0};
    state.pending[thread].targets.push_back(target);
  }
  return state;
}

std::vector<Account> load_accounts(Database& database, std::int64_t process_key) {
  std::vector<Account> accounts;
  Account next;
  AccountTotals& totals = next.totals;
  std::string layer;
  for (Rows rows = database.query(sql::select_accounts, process_key);
       rows.next(next.id, layer, next.device, totals.live.bytes, totals.live.count, totals.total.bytes,
                 totals.total.count, totals.peak_bytes, totals.peak_time, totals.peak_number,
                 totals.last_change, totals.last_allocation);) {
    const auto known = layer_named(layer);
    if (!known) continue;
    next.layer = *known;
    accounts.push_back(next);
  }
  for (Account& account : accounts) {
    StackId stack = 0;
    SiteTally site;
    for (Rows rows = database.query(sql::select_sites, account.id);
         rows.next(stack, site.live.bytes, site.live.count, site.total.bytes, site.total.count,
                   site.saved.bytes, site.saved.count, site.peak_number, site.churn.amount.bytes,
                   site.churn.amount.count, site.churn.call_time, site.first_work, site.last_work);) {
      account.sites[stack] = site;
    }
  }
  return accounts;
}

}  // namespace memtally
