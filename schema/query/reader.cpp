#include "schema/query/reader.hpp"

#include "schema/ledger/spelling.hpp"
#include "sql/reader.hpp"

namespace memtally {
namespace {

std::vector<Bucket> read_buckets(Rows rows) {
  std::vector<Bucket> buckets;
  for (Bucket bucket; rows.next(bucket.start, bucket.low, bucket.high, bucket.last);)
    buckets.push_back(bucket);
  return buckets;
}

}  // namespace

std::vector<ProcessRecord> read_processes(Database& database) {
  std::vector<ProcessRecord> processes;
  ProcessRecord process;
  ProcessIdentity& who = process.identity;
  std::string ended;
  for (Rows rows = database.query(sql::select_processes); rows.next(
           process.key, who.recording_id, who.pid, who.host, who.rank, who.program, who.command, who.start,
           who.recording_start, process.end, ended, process.exit_status, process.signal, process.events,
           process.lost_events, process.mismatches, process.detail_until, process.work, who.made_by,
           process.first_format, process.coarse_until, who.world_size, who.local_world_size);) {
    process.ended = ended == "exit" ? Ended::exit : ended == "running" ? Ended::running : Ended::cut_short;
    processes.push_back(process);
  }
  return processes;
}

std::vector<NoticeRecord> read_notices(Database& database, std::int64_t process_key) {
  std::vector<NoticeRecord> notices;
  NoticeRecord notice;
  for (Rows rows = database.query(sql::select_notices, process_key);
       rows.next(notice.message, notice.is_gap);) {
    notices.push_back(notice);
  }
  return notices;
}

std::vector<DeviceRecord> read_devices(Database& database, std::int64_t process_key) {
  std::vector<DeviceRecord> devices;
  DeviceRecord device;
  std::optional<std::string> source;
  for (Rows rows = database.query(sql::select_devices, process_key);
       rows.next(device.id, device.gpu_key, source, device.nvml_pid, device.uuid, device.name,
                 device.capacity, device.kernel_launches, device.graph_launches, device.shed_launches,
                 device.pools, device.largest_pool_reserve);) {
    device.source = source ? std::optional(source_named(*source)) : std::nullopt;
    devices.push_back(device);
  }
  return devices;
}

std::vector<FailureRecord> read_failures(Database& database, std::int64_t process_key) {
  std::vector<FailureRecord> failures;
  FailureRecord failure;
  std::string purpose;
  for (Rows rows = database.query(sql::select_failures, process_key);
       rows.next(failure.time, failure.device, failure.kind, failure.bytes, failure.device_free_bytes,
                 failure.api, failure.error, failure.stack, purpose, failure.name, failure.per_thread,
                 failure.order, failure.parts_moment, failure.thread, failure.count, failure.many_sites,
                 failure.attempt_of, failure.work);) {
    failure.purpose = purpose_named(purpose);
    failures.push_back(failure);
  }
  return failures;
}

std::uint64_t read_granted_since(Database& database, std::int64_t process_key, const FailureRecord& failure) {
  std::uint64_t bytes = 0;
  const char* query = failure.purpose == Purpose::block ? sql::select_cut_since : sql::select_granted_since;
  database.query(query, process_key, failure.order, failure.kind, failure.device).next(bytes);
  return bytes;
}

bool read_launched_since(Database& database, std::int64_t process_key, const FailureRecord& failure) {
  return database.query(sql::select_launched_since, process_key, failure.order, failure.name).next();
}

bool read_granted_at_same_stack(Database& database, std::int64_t process_key, const FailureRecord& failure) {
  const char* query =
      failure.purpose == Purpose::block ? sql::select_cut_at_stack_since : sql::select_granted_at_stack_since;
  return failure.stack != 0 &&
         database.query(query, process_key, failure.order, failure.thread, failure.stack).next();
}

std::uint64_t read_thread_work_since(Database& database, std::int64_t process_key,
                                     const FailureRecord& failure, std::uint64_t most) {
  std::uint64_t count = 0;
  database.query(sql::count_thread_work_since, process_key, failure.order, failure.thread, most).next(count);
  return count;
}

std::vector<PartRecord> read_parts(Database& database, std::int64_t process_key, std::int64_t gpu_key,
                                   std::int64_t moment) {
  std::vector<PartRecord> parts;
  PartRecord part;
  std::string kind;
  for (Rows rows = database.query(sql::select_parts, process_key, gpu_key, moment);
       rows.next(kind, part.name, part.detail, part.stack, part.bytes, part.estimated);) {
    part.kind = part_kind_named(kind);
    parts.push_back(part);
  }
  return parts;
}

std::vector<NeighbourRecord> read_neighbours(Database& database, std::int64_t process_key,
                                             std::int64_t gpu_key, Time time) {
  std::vector<NeighbourRecord> neighbours;
  NeighbourRecord neighbour;
  for (Rows rows = database.query(sql::select_neighbours, process_key, gpu_key, time);
       rows.next(neighbour.nvml_pid, neighbour.bytes);) {
    neighbours.push_back(neighbour);
  }
  return neighbours;
}

std::vector<Bucket> read_timeline(Database& database, const Account& account) {
  return read_buckets(database.query(sql::select_timeline, account.id));
}

std::vector<Bucket> read_site_timeline(Database& database, const Account& account, StackId stack) {
  return read_buckets(database.query(sql::select_site_timeline, account.id, stack));
}

std::vector<Stretch> read_stretches(Database& database, const Account& account, StackId stack) {
  std::vector<Stretch> stretches;
  Stretch each;
  for (Rows rows = database.query(sql::select_stretches, account.id, stack);
       rows.next(each.start, each.low, each.high, each.last, each.time);)
    stretches.push_back(each);
  return stretches;
}

std::string read_text(Database& database, TextId id) {
  std::string text;
  database.query(sql::select_text, id).next(text);
  return text;
}

std::vector<std::string> read_pool_names(Database& database, std::int64_t process_key, DeviceId device) {
  std::vector<std::string> names;
  std::string name;
  for (Rows rows = database.query(sql::select_pool_names, process_key, device); rows.next(name);)
    names.push_back(name);
  return names;
}

std::optional<CacheLayout> read_cache_layout(Database& database, std::int64_t process_key, Order failure) {
  CacheLayout layout{.order = failure};
  if (!database.query(sql::select_layout, process_key, failure)
           .next(layout.in_use_bytes, layout.idle_bytes, layout.largest_idle_bytes, layout.is_expandable,
                 layout.driver_refusals))
    return std::nullopt;
  CacheLayout::Pin pin;
  for (Rows rows = database.query(sql::select_pins, process_key, failure);
       rows.next(pin.stack, pin.amount.bytes, pin.amount.count, pin.idle_bytes);) {
    layout.pins.push_back(pin);
  }
  return layout;
}

void read_allocated_blocks(Database& database, const std::function<void(const BlockRecord&)>& visit) {
  BlockRecord block;
  for (Rows rows = database.query(sql::select_allocated_blocks);
       rows.next(block.gpu_uuid, block.process_key, block.bytes, block.start, block.end, block.order,
                 block.free_order);) {
    visit(block);
  }
}

}  // namespace memtally
