#include "schema/reader.hpp"

#include "schema/footprint_store.hpp"
#include "sql/reader.hpp"

namespace memtally {
namespace {

constexpr std::size_t most_frames = 2048;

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
  for (Rows rows = database.query(sql::select_processes);
       rows.next(process.key, who.recording_id, who.pid, who.host, who.rank, who.program, who.command,
                 who.start, who.recording_start, process.end, ended, process.exit_status, process.signal,
                 process.events, process.lost_events, process.mismatches, process.detail_until);) {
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
                 failure.order, failure.parts_moment);) {
    failure.purpose = purpose_named(purpose);
    failures.push_back(failure);
  }
  return failures;
}

Time read_last_launch(Database& database, std::int64_t process_key) {
  Time time = 0;
  database.query(sql::select_last_launch, process_key).next(time);
  return time;
}

std::uint64_t read_granted_since(Database& database, std::int64_t process_key, const FailureRecord& failure) {
  std::uint64_t bytes = 0;
  database.query(sql::select_granted_since, process_key, failure.order, failure.kind, failure.device)
      .next(bytes);
  return bytes;
}

bool read_launched_since(Database& database, std::int64_t process_key, const FailureRecord& failure) {
  return database.query(sql::select_launched_since, process_key, failure.order, failure.name).next();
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

Stack read_stack(Database& database, StackId stack) {
  Stack frames;
  while (stack != 0 && frames.size() < most_frames) {
    Frame frame;
    StackId parent = 0;
    std::int64_t module = 0;
    if (!database.query(sql::select_node, stack)
             .next(parent, module, frame.offset, frame.module, frame.module_was_read))
      break;

    bool named = false;
    bool is_cuda = false;
    for (Rows rows = database.query(sql::select_symbols, module, frame.offset);
         rows.next(frame.function, frame.file, frame.line, is_cuda); named = true) {
      if (!is_cuda) frames.push_back(frame);
    }
    if (!named) frames.push_back(frame);
    // A parent always has the lower id, which also ends the walk in a damaged file.
    stack = parent < stack ? parent : 0;
  }
  return frames;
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
