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
  database.insert_batched(table_of(block).replace, {{"id", block.id},
                                                    {"memoryKind", made.kind},
                                                    {"address", block.address},
                                                    {"bytes", made.bytes},
                                                    {"start", made.time},
                                                    {"end", block.end},
                                                    {"allocPC", context.pc(made.stack)},
                                                    {"freePC", context.pc(block.free_stack)},
                                                    {"processId", context.pid},
                                                    {"deviceId", device_column(made.device)},
                                                    {"contextId", made.context},
                                                    {"name", made.detail},
                                                    {"gpuKey", context.gpu_key(made.device)},
                                                    {"allocStack", made.stack},
                                                    {"freeStack", block.free_stack},
                                                    {"streamId", made.stream},
                                                    {"threadId", made.thread},
                                                    {"api", made.api},
                                                    {"poolId", made.pool},
                                                    {"allocOrder", block.order},
                                                    {"freeOrder", block.free_order},
                                                    {"callTime", block.call_time}});
}

void store_ended_block(Database& database, const Block& block, RowContext& context) {
  if (block.stored) database.run(sql::delete_holds, {{"block", block.id}});
  if (context.keeps_row_of(block.allocation.time, block.order, block.free_order)) {
    store_block(database, block, context);
    return;
  }
  if (block.stored) database.run(table_of(block).erase, {{"id", block.id}});
  if (!block.has_details) return;
  database.run(sql::delete_cache_segment, {{"block", block.id}});
  database.run(sql::delete_shared_block, {{"block", block.id}});
}

void store_details_of_blocks(Database& database, const LedgerState& state) {
  for (const auto& [block, request] : state.new_segments) {
    database.run(sql::insert_cache_segment, {{"block", block},
                                             {"requestBytes", request.bytes},
                                             {"stack", request.stack},
                                             {"streamId", request.stream.id},
                                             {"captureId", request.stream.capture}});
  }
  for (const auto& [block, token] : state.shared)
    database.run(sql::insert_shared_block, {{"block", block}, {"token", token}});
}

void store_live_block(Database& database, const Block& block, const LedgerState& state,
                      const RowContext& context) {
  store_block(database, block, context);
  if (block.stored) database.run(sql::delete_holds, {{"block", block.id}});
  const std::uint8_t flags = block.allocation.flags;
  for (const HoldKey& key : block.holds) {
    const Hold& hold = state.holds.at(key);
    database.run(sql::insert_hold, {{"block", block.id},
                                    {"space", key.space},
                                    {"value", key.value},
                                    {"length", hold.length},
                                    {"referenceCount", hold.references},
                                    {"eventOrder", hold.order},
                                    {"blockFlags", flags}});
  }
}

void store_account(Database& database, const Account& account, const RowContext& context) {
  const AccountTotals& totals = account.totals;
  database.run(sql::replace_account, {{"id", account.id},
                                      {"layer", name_of(account.layer)},
                                      {"deviceId", device_column(account.device)},
                                      {"gpuKey", context.gpu_key(account.device)},
                                      {"liveBytes", totals.live.bytes},
                                      {"liveCount", totals.live.count},
                                      {"totalBytes", totals.total.bytes},
                                      {"totalCount", totals.total.count},
                                      {"peakBytes", totals.peak_bytes},
                                      {"peakTime", totals.peak_time},
                                      {"peakNumber", totals.peak_number},
                                      {"lastChange", totals.last_change},
                                      {"lastAllocation", totals.last_allocation}});
  for (const Bucket& bucket : account.new_buckets) {
    database.insert_batched(sql::upsert_bucket, {{"account", account.id},
                                                 {"start", bucket.start},
                                                 {"lowBytes", bucket.low},
                                                 {"highBytes", bucket.high},
                                                 {"lastBytes", bucket.last}});
  }
  for (const StackId stack : account.changed_sites) {
    const SiteTally& site = account.sites.at(stack);
    database.insert_batched(sql::replace_site, {{"account", account.id},
                                                {"stack", stack},
                                                {"liveBytes", site.live.bytes},
                                                {"liveCount", site.live.count},
                                                {"totalBytes", site.total.bytes},
                                                {"totalCount", site.total.count},
                                                {"savedBytes", site.saved.bytes},
                                                {"savedCount", site.saved.count},
                                                {"peakNumber", site.peak_number},
                                                {"churnBytes", site.churn.amount.bytes},
                                                {"churnCount", site.churn.amount.count},
                                                {"churnTime", site.churn.call_time},
                                                {"firstWork", site.first_work},
                                                {"lastWork", site.last_work}});
    for (const WorkBucket& each : site.new_work_buckets)
      database.insert_batched(sql::upsert_work_bucket, {{"account", account.id},
                                                        {"stack", stack},
                                                        {"work", each.start},
                                                        {"lowBytes", each.low},
                                                        {"highBytes", each.high},
                                                        {"lastBytes", each.last},
                                                        {"time", each.time}});
    for (const Bucket& bucket : site.new_buckets) {
      database.insert_batched(sql::upsert_site_bucket, {{"account", account.id},
                                                        {"stack", stack},
                                                        {"start", bucket.start},
                                                        {"lowBytes", bucket.low},
                                                        {"highBytes", bucket.high},
                                                        {"lastBytes", bucket.last}});
    }
  }
}

Block load_block(Database& database, std::uint64_t id, std::uint8_t flags) {
  Block block{.id = id, .stored = true, .has_details = true};
  event::Allocation& made = block.allocation;
  made.flags = flags & 0xFU;
  if (!database.query(sql::select_block, {{"id", id}})
           .next({{"memoryKind", made.kind},
                  {"address", block.address},
                  {"bytes", made.bytes},
                  {"start", made.time},
                  {"deviceId", made.device},
                  {"contextId", made.context},
                  {"name", made.detail},
                  {"allocStack", made.stack},
                  {"streamId", made.stream},
                  {"threadId", made.thread},
                  {"api", made.api},
                  {"poolId", made.pool},
                  {"allocOrder", block.order},
                  {"callTime", block.call_time}})) {
    throw Error("it is damaged (a live block has no row)");
  }
  return block;
}

void load_live_blocks(Database& database, LedgerState& state) {
  HoldKey key;
  Hold hold;
  std::uint8_t flags = 0;
  for (Rows rows = database.query(sql::select_holds); rows.next({{"block", hold.block},
                                                                 {"space", key.space},
                                                                 {"value", key.value},
                                                                 {"length", hold.length},
                                                                 {"referenceCount", hold.references},
                                                                 {"eventOrder", hold.order},
                                                                 {"blockFlags", flags}});) {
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

bool RowContext::keeps_row_of(Time start, Order order, Order free_order) {
  if (keeps_row_from(start)) return true;
  if (order > last_refusal || free_order < last_refusal || rows_left_for_refusals == 0) return false;
  --rows_left_for_refusals;
  return true;
}

void store_ended_blocks(Database& database, std::span<const Block> blocks, RowContext& context) {
  for (const Block& block : blocks) store_ended_block(database, block, context);
}

void store_changes(Database& database, const LedgerState& state, RowContext& context) {
  store_details_of_blocks(database, state);
  store_ended_blocks(database, state.ended, context);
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
      database.run(sql::insert_pending_free, {{"threadId", thread},
                                              {"stack", free.stack},
                                              {"space", target.key.space},
                                              {"value", target.key.value},
                                              {"holdOrder", target.order},
                                              {"began", free.began}});
    }
  }
  database.run(sql::update_ledger_counters, {{"blocksSeen", state.blocks_seen},
                                             {"mismatches", state.mismatches},
                                             {"work", state.accounts.work},
                                             {"shutdown", state.shutdown}});
}

LedgerState load_ledger(Database& database) {
  LedgerState state;
  database.query(sql::select_ledger_counters)
      .next({{"recordingStart", state.accounts.origin},
             {"blocksSeen", state.blocks_seen},
             {"mismatches", state.mismatches},
             {"work", state.accounts.work},
             {"shutdown", state.shutdown}});
  database.query(sql::select_has_feature, {{"feature", Feature::attached}})
      .next({{"found", state.is_attached}});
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
  for (Rows rows = database.query(sql::select_pending_frees); rows.next({{"threadId", thread},
                                                                         {"stack", stack},
                                                                         {"space", target.key.space},
                                                                         {"value", target.key.value},
                                                                         {"holdOrder", target.order},
                                                                         {"began", began}});) {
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
  for (Rows rows = database.query(sql::select_accounts, {{"processKey", process_key}});
       rows.next({{"_id_", next.id},
                  {"layer", layer},
                  {"deviceId", next.device},
                  {"liveBytes", totals.live.bytes},
                  {"liveCount", totals.live.count},
                  {"totalBytes", totals.total.bytes},
                  {"totalCount", totals.total.count},
                  {"peakBytes", totals.peak_bytes},
                  {"peakTime", totals.peak_time},
                  {"peakNumber", totals.peak_number},
                  {"lastChange", totals.last_change},
                  {"lastAllocation", totals.last_allocation}});) {
    const auto known = layer_named(layer);
    if (!known) continue;
    next.layer = *known;
    accounts.push_back(next);
  }
  for (Account& account : accounts) {
    StackId stack = 0;
    SiteTally site;
    for (Rows rows = database.query(sql::select_sites, {{"account", account.id}});
         rows.next({{"stack", stack},
                    {"liveBytes", site.live.bytes},
                    {"liveCount", site.live.count},
                    {"totalBytes", site.total.bytes},
                    {"totalCount", site.total.count},
                    {"savedBytes", site.saved.bytes},
                    {"savedCount", site.saved.count},
                    {"peakNumber", site.peak_number},
                    {"churnBytes", site.churn.amount.bytes},
                    {"churnCount", site.churn.amount.count},
                    {"churnTime", site.churn.call_time},
                    {"firstWork", site.first_work},
                    {"lastWork", site.last_work}});) {
      account.sites[stack] = site;
    }
  }
  return accounts;
}

}  // namespace memtally
