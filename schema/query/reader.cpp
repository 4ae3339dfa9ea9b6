#include "schema/query/reader.hpp"

#include "schema/ledger/spelling.hpp"
#include "sql/reader.hpp"

namespace memtally {
namespace {

std::vector<Bucket> read_buckets(Rows rows) {
  std::vector<Bucket> buckets;
  for (Bucket bucket; rows.next({{"start", bucket.start},
                                 {"lowBytes", bucket.low},
                                 {"highBytes", bucket.high},
                                 {"lastBytes", bucket.last}});)
    buckets.push_back(bucket);
  return buckets;
}

}  // namespace

std::vector<ProcessRecord> read_processes(Database& database) {
  std::vector<ProcessRecord> processes;
  ProcessRecord process;
  ProcessIdentity& who = process.identity;
  std::string ended;
  for (Rows rows = database.query(sql::select_processes);
       rows.next({{"_id_", process.key},
                  {"recordingId", who.recording_id},
                  {"pid", who.pid},
                  {"host", who.host},
                  {"rank", who.rank},
                  {"program", who.program},
                  {"command", who.command},
                  {"start", who.start},
                  {"recordingStart", who.recording_start},
                  {"end", process.end},
                  {"ended", ended},
                  {"exitStatus", process.exit_status},
                  {"signal", process.signal},
                  {"ringPosition", process.events},
                  {"lostEvents", process.lost_events},
                  {"mismatches", process.mismatches},
                  {"detailUntil", process.detail_until},
                  {"work", process.work},
                  {"madeBy", who.made_by},
                  {"firstFormat", process.first_format},
                  {"coarseUntil", process.coarse_until},
                  {"worldSize", who.world_size},
                  {"localWorldSize", who.local_world_size}});) {
    process.ended = ended == "exit" ? Ended::exit : ended == "running" ? Ended::running : Ended::cut_short;
    processes.push_back(process);
  }
  return processes;
}

std::vector<NoticeRecord> read_notices(Database& database, std::int64_t process_key) {
  std::vector<NoticeRecord> notices;
  NoticeRecord notice;
  for (Rows rows = database.query(sql::select_notices, {{"processKey", process_key}});
       rows.next({{"message", notice.message}, {"isGap", notice.is_gap}});) {
    notices.push_back(notice);
  }
  return notices;
}

std::vector<DeviceRecord> read_devices(Database& database, std::int64_t process_key) {
  std::vector<DeviceRecord> devices;
  DeviceRecord device;
  std::optional<std::string> source;
  for (Rows rows = database.query(sql::select_devices, {{"processKey", process_key}});
       rows.next({{"deviceId", device.id},
                  {"gpuKey", device.gpu_key},
                  {"footprintSource", source},
                  {"nvmlPid", device.nvml_pid},
                  {"uuid", device.uuid},
                  {"name", device.name},
                  {"capacityBytes", device.capacity},
                  {"kernelLaunches", device.kernel_launches},
                  {"graphLaunches", device.graph_launches},
                  {"shedLaunches", device.shed_launches},
                  {"pools", device.pools},
                  {"largestPoolReserve", device.largest_pool_reserve}});) {
    device.source = source ? std::optional(source_named(*source)) : std::nullopt;
    devices.push_back(device);
  }
  return devices;
}

std::vector<FailureRecord> read_failures(Database& database, std::int64_t process_key) {
  std::vector<FailureRecord> failures;
  FailureRecord failure;
  std::string purpose;
  for (Rows rows = database.query(sql::select_failures, {{"processKey", process_key}});
       rows.next({{"time", failure.time},
                  {"deviceId", failure.device},
                  {"memoryKind", failure.kind},
                  {"bytes", failure.bytes},
                  {"deviceFreeBytes", failure.device_free_bytes},
                  {"api", failure.api},
                  {"error", failure.error},
                  {"stack", failure.stack},
                  {"purpose", purpose},
                  {"name", failure.name},
                  {"perThreadBytes", failure.per_thread},
                  {"eventOrder", failure.order},
                  {"partsMoment", failure.parts_moment},
                  {"threadId", failure.thread},
                  {"count", failure.count},
                  {"manySites", failure.many_sites},
                  {"attemptOf", failure.attempt_of},
                  {"work", failure.work}});) {
    failure.purpose = purpose_named(purpose);
    failures.push_back(failure);
  }
  return failures;
}

std::uint64_t read_granted_since(Database& database, std::int64_t process_key, const FailureRecord& failure) {
  std::uint64_t bytes = 0;
  const char* query = failure.purpose == Purpose::block ? sql::select_cut_since : sql::select_granted_since;
  database
      .query(query, {{"processKey", process_key},
                     {"eventOrder", failure.order},
                     {"memoryKind", failure.kind},
                     {"deviceId", failure.device}})
      .next({{"bytes", bytes}});
  return bytes;
}

bool read_launched_since(Database& database, std::int64_t process_key, const FailureRecord& failure) {
  return database
      .query(sql::select_launched_since,
             {{"processKey", process_key}, {"eventOrder", failure.order}, {"name", failure.name}})
      .next();
}

bool read_granted_at_same_stack(Database& database, std::int64_t process_key, const FailureRecord& failure) {
  const char* query =
      failure.purpose == Purpose::block ? sql::select_cut_at_stack_since : sql::select_granted_at_stack_since;
  return failure.stack != 0 && database
                                   .query(query, {{"processKey", process_key},
                                                  {"eventOrder", failure.order},
                                                  {"threadId", failure.thread},
                                                  {"stack", failure.stack}})
                                   .next();
}

std::uint64_t read_thread_work_since(Database& database, std::int64_t process_key,
                                     const FailureRecord& failure, std::uint64_t most) {
  std::uint64_t count = 0;
  database
      .query(sql::count_thread_work_since, {{"processKey", process_key},
                                            {"eventOrder", failure.order},
                                            {"threadId", failure.thread},
                                            {"limit", most}})
      .next({{"count", count}});
  return count;
}

std::vector<PartRecord> read_parts(Database& database, std::int64_t process_key, std::int64_t gpu_key,
                                   std::int64_t moment) {
  std::vector<PartRecord> parts;
  PartRecord part;
  std::string kind;
  for (Rows rows = database.query(sql::select_parts,
                                  {{"processKey", process_key}, {"gpuKey", gpu_key}, {"moment", moment}});
       rows.next({{"kind", kind},
                  {"name", part.name},
                  {"detail", part.detail},
                  {"stack", part.stack},
                  {"bytes", part.bytes},
                  {"estimated", part.estimated}});) {
    part.kind = part_kind_named(kind);
    parts.push_back(part);
  }
  return parts;
}

std::vector<NeighbourRecord> read_neighbours(Database& database, std::int64_t process_key,
                                             std::int64_t gpu_key, Time time) {
  std::vector<NeighbourRecord> neighbours;
  NeighbourRecord neighbour;
  for (Rows rows = database.query(sql::select_neighbours,
                                  {{"processKey", process_key}, {"gpuKey", gpu_key}, {"time", time}});
       rows.next({{"nvmlPid", neighbour.nvml_pid}, {"bytes", neighbour.bytes}});) {
    neighbours.push_back(neighbour);
  }
  return neighbours;
}

std::vector<Bucket> read_timeline(Database& database, const Account& account) {
  return read_buckets(database.query(sql::select_timeline, {{"account", account.id}}));
}

std::vector<Bucket> read_site_timeline(Database& database, const Account& account, StackId stack) {
  return read_buckets(database.query(sql::select_site_timeline, {{"account", account.id}, {"stack", stack}}));
}

std::vector<Stretch> read_stretches(Database& database, const Account& account, StackId stack) {
  std::vector<Stretch> stretches;
  Stretch each;
  for (Rows rows = database.query(sql::select_stretches, {{"account", account.id}, {"stack", stack}});
       rows.next({{"work", each.start},
                  {"lowBytes", each.low},
                  {"highBytes", each.high},
                  {"lastBytes", each.last},
                  {"time", each.time}});)
    stretches.push_back(each);
  return stretches;
}

std::string read_text(Database& database, TextId id) {
  std::string text;
  database.query(sql::select_text, {{"id", id}}).next({{"value", text}});
  return text;
}

std::vector<std::string> read_pool_names(Database& database, std::int64_t process_key, DeviceId device) {
  std::vector<std::string> names;
  std::string name;
  for (Rows rows =
           database.query(sql::select_pool_names, {{"processKey", process_key}, {"deviceId", device}});
       rows.next({{"value", name}});)
    names.push_back(name);
  return names;
}

std::optional<CacheLayout> read_cache_layout(Database& database, std::int64_t process_key, Order failure) {
  CacheLayout layout{.order = failure};
  if (!database.query(sql::select_layout, {{"processKey", process_key}, {"eventOrder", failure}})
           .next({{"inUseBytes", layout.in_use_bytes},
                  {"idleBytes", layout.idle_bytes},
                  {"largestIdleBytes", layout.largest_idle_bytes},
                  {"isExpandable", layout.is_expandable},
                  {"driverRefusals", layout.driver_refusals}}))
    return std::nullopt;
  CacheLayout::Pin pin;
  for (Rows rows = database.query(sql::select_pins, {{"processKey", process_key}, {"eventOrder", failure}});
       rows.next({{"stack", pin.stack},
                  {"bytes", pin.amount.bytes},
                  {"count", pin.amount.count},
                  {"idleBytes", pin.idle_bytes}});) {
    layout.pins.push_back(pin);
  }
  return layout;
}

void read_allocated_blocks(Database& database, const std::function<void(const BlockRecord&)>& visit) {
  BlockRecord block;
  for (Rows rows = database.query(sql::select_allocated_blocks);
       rows.next({{"uuid", block.gpu_uuid},
                  {"processKey", block.process_key},
                  {"bytes", block.bytes},
                  {"start", block.start},
                  {"end", block.end},
                  {"allocOrder", block.order},
                  {"freeOrder", block.free_order}});) {
    visit(block);
  }
}

}  // namespace memtally
