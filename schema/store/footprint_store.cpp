#include "schema/store/footprint_store.hpp"

#include "schema/ledger/spelling.hpp"
#include "sql/footprint.hpp"

namespace memtally {
namespace {

void store_parts(Database& database, std::int64_t gpu, std::int64_t snapshot,
                 const std::vector<Part>& parts) {
  database.run(sql::delete_parts, {{"gpuKey", gpu}, {"moment", snapshot}});
  for (std::size_t place = 0; place < parts.size(); ++place) {
    const Part& part = parts[place];
    database.run(sql::insert_part, {{"gpuKey", gpu},
                                    {"moment", snapshot},
                                    {"place", place},
                                    {"kind", name_of(part.kind)},
                                    {"name", part.name},
                                    {"module", part.module},
                                    {"contextId", part.context},
                                    {"detail", part.detail},
                                    {"stack", part.stack},
                                    {"bytes", part.bytes},
                                    {"estimated", part.estimated}});
  }
}

std::vector<Part> load_parts(Database& database, std::int64_t gpu, std::int64_t snapshot) {
  std::vector<Part> parts;
  Part part;
  std::string kind;
  for (Rows rows = database.query(sql::select_own_parts, {{"gpuKey", gpu}, {"moment", snapshot}});
       rows.next({{"kind", kind},
                  {"name", part.name},
                  {"module", part.module},
                  {"contextId", part.context},
                  {"detail", part.detail},
                  {"stack", part.stack},
                  {"bytes", part.bytes},
                  {"estimated", part.estimated}});) {
    part.kind = part_kind_named(kind);
    parts.push_back(part);
  }
  return parts;
}

std::vector<event::OverheadCharge> load_charges(Database& database, DeviceId device) {
  std::vector<event::OverheadCharge> charges;
  event::OverheadCharge charge{.device = device, .estimated = 1};
  for (Rows rows = database.query(sql::select_charges, {{"deviceId", device}});
       rows.next({{"kind", charge.kind},
                  {"mostBytes", charge.max_bytes},
                  {"leastMib", charge.min_mib},
                  {"name", charge.name},
                  {"stack", charge.stack},
                  {"contextId", charge.context},
                  {"detail", charge.detail}});) {
    charges.push_back(charge);
  }
  return charges;
}

std::map<std::uint32_t, std::uint64_t> load_reserves(Database& database, DeviceId device) {
  std::map<std::uint32_t, std::uint64_t> reserves;
  std::uint32_t pool = 0;
  std::uint64_t bytes = 0;
  for (Rows rows = database.query(sql::select_reserves, {{"deviceId", device}});
       rows.next({{"poolId", pool}, {"bytes", bytes}});)
    reserves[pool] = bytes;
  return reserves;
}

}  // namespace

void store_footprints(Database& database, const LedgerState& state, const RowContext& context) {
  for (const FailureParts& failure : state.failures) {
    store_parts(database, context.gpu_key(failure.device), static_cast<std::int64_t>(failure.order),
                failure.parts);
  }
  for (const auto& [device, tracked] : state.footprints) {
    if (!tracked.changed) continue;
    const Footprint::State& now = tracked.now.state();
    store_parts(database, context.gpu_key(device), snapshot_at_end, now.parts);
    store_parts(database, context.gpu_key(device), snapshot_at_peak, tracked.at_peak);
    database.run(sql::replace_ledger_footprint, {{"deviceId", device},
                                                 {"gpuKey", context.gpu_key(device)},
                                                 {"source", now.source},
                                                 {"otherBytes", now.others},
                                                 {"lastChange", now.last_change}});
    database.run(sql::delete_reserves, {{"deviceId", device}});
    for (const auto& [pool, bytes] : now.reserves)
      database.run(sql::insert_reserve, {{"deviceId", device}, {"poolId", pool}, {"bytes", bytes}});
    database.run(sql::delete_charges, {{"deviceId", device}});
    for (const event::OverheadCharge& charge : now.waiting) {
      database.run(sql::insert_charge, {{"deviceId", device},
                                        {"kind", charge.kind},
                                        {"mostBytes", charge.max_bytes},
                                        {"leastMib", charge.min_mib},
                                        {"name", charge.name},
                                        {"stack", charge.stack},
                                        {"contextId", charge.context},
                                        {"detail", charge.detail}});
    }
  }
}

void load_footprints(Database& database, LedgerState& state) {
  StackId node = 0;
  std::uint32_t module = 0;
  for (Rows rows = database.query(sql::select_node_modules); rows.next({{"_id_", node}, {"module", module}});)
    state.modules[node] = module;

  DeviceId device = 0;
  std::int64_t gpu = 0;
  std::int64_t last_failure = 0;
  Footprint::State now;
  for (Rows rows = database.query(sql::select_ledger_footprints);
       rows.next({{"deviceId", device},
                  {"gpuKey", gpu},
                  {"source", now.source},
                  {"otherBytes", now.others},
                  {"lastChange", now.last_change},
                  {"lastMoment", last_failure}});) {
    now.parts = load_parts(database, gpu, snapshot_at_end);
    now.waiting = load_charges(database, device);
    now.reserves = load_reserves(database, device);
    FootprintState& tracked =
        state.footprints[device] = {Footprint(now), load_parts(database, gpu, snapshot_at_peak)};
    if (last_failure > 0) tracked.at_last_failure = load_parts(database, gpu, last_failure);
  }
  for (const auto& [id, block] : state.live) {
    const auto tracked = state.footprints.find(block.allocation.device);
    if (block.layer() == Layer::allocated && tracked != state.footprints.end())
      tracked->second.now.restore_block(block.allocation);
  }
}

}  // namespace memtally
