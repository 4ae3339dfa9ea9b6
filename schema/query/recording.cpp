#include "schema/query/recording.hpp"

#include "schema/base/sqlite.hpp"
#include "schema/ledger/spelling.hpp"
#include "schema/store/job_store.hpp"
#include "schema/store/ledger_store.hpp"
#include "schema/store/ranges_store.hpp"
#include "schema/store/symbols.hpp"
#include "sql/recording.hpp"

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

Recording::Recording(const Path& file) : database_(std::make_unique<Database>(file, Database::Access::read)) {
  // Another memtally may be storing the names of frames, which takes a few seconds at most.
  constexpr int lock_timeout_ms = 5000;
  database_->wait_for_locks(lock_timeout_ms);
  database_->run("BEGIN");
}

Recording::~Recording() = default;

// These four have their SQL in schema/store/, beside the statements that write the same rows.

std::vector<Account> Recording::accounts(std::int64_t process_key) const {
  return load_accounts(*database_, process_key);
}

std::map<TextId, RangeName> Recording::range_names(std::int64_t process_key) const {
  return load_range_names(*database_, process_key);
}

std::vector<UnresolvedModule> Recording::unresolved_modules() const {
  return read_unresolved_modules(*database_);
}

std::vector<std::string> Recording::notices_starting_with(std::string_view prefix) const {
  return read_notices_by_prefix(*database_, prefix);
}

std::optional<StackNodeRecord> Recording::stack_node(StackId id) const {
  StackNodeRecord node;
  Rows rows = database_->query(sql::select_node, {{"id", id}});
  if (!rows.next({{"parent", node.parent},
                  {"module", node.module},
                  {"offset", node.offset},
                  {"path", node.module_path},
                  {"resolved", node.is_resolved}}))
    return std::nullopt;
  return node;
}

std::vector<Symbol> Recording::symbols_at(std::int64_t module, std::uint64_t offset) const {
  std::vector<Symbol> symbols;
  Symbol symbol;
  Rows rows = database_->query(sql::select_symbols, {{"module", module}, {"offset", offset}});
  while (rows.next({{"function", symbol.function},
                    {"file", symbol.file},
                    {"line", symbol.line},
                    {"isCuda", symbol.is_cuda}}))
    symbols.push_back(symbol);
  return symbols;
}

std::vector<ProcessRecord> Recording::processes() const {
  std::vector<ProcessRecord> processes;
  ProcessRecord process;
  ProcessIdentity& who = process.identity;
  std::string ended;
  for (Rows rows = database_->query(sql::select_processes);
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
                  {"shutdown", process.shutdown},
                  {"worldSize", who.world_size},
                  {"localWorldSize", who.local_world_size}});) {
    process.ended = ended == "exit"       ? Ended::exit
                    : ended == "running"  ? Ended::running
                    : ended == "detached" ? Ended::detached
                                          : Ended::cut_short;
    process.is_attached = has_feature(process.key, Feature::attached);
    process.is_direct = has_feature(process.key, Feature::direct_capture);
    processes.push_back(process);
  }
  return processes;
}

std::vector<NoticeRecord> Recording::notices(std::int64_t process_key) const {
  std::vector<NoticeRecord> notices;
  NoticeRecord notice;
  for (Rows rows = database_->query(sql::select_notices, {{"processKey", process_key}});
       rows.next({{"message", notice.message}, {"isGap", notice.is_gap}});) {
    notices.push_back(notice);
  }
  return notices;
}

std::vector<DeviceRecord> Recording::devices(std::int64_t process_key) const {
  std::vector<DeviceRecord> devices;
  DeviceRecord device;
  std::optional<std::string> source;
  for (Rows rows = database_->query(sql::select_devices, {{"processKey", process_key}});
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

std::vector<PartRecord> Recording::footprint_parts(std::int64_t process_key, std::int64_t gpu_key,
                                                   std::int64_t snapshot) const {
  std::vector<PartRecord> parts;
  PartRecord part;
  std::string kind;
  for (Rows rows = database_->query(sql::select_parts,
                                    {{"processKey", process_key}, {"gpuKey", gpu_key}, {"moment", snapshot}});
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

std::vector<Bucket> Recording::timeline(const Account& account) const {
  return read_buckets(database_->query(sql::select_timeline, {{"account", account.id}}));
}

std::vector<Bucket> Recording::site_timeline(const Account& account, StackId stack) const {
  return read_buckets(
      database_->query(sql::select_site_timeline, {{"account", account.id}, {"stack", stack}}));
}

void Recording::for_each_work_timeline(
    const Account& account, const std::function<void(StackId, std::span<const WorkBucket>)>& visit) const {
  std::vector<WorkBucket> timeline;
  StackId current = 0;
  StackId stack = 0;
  WorkBucket each;
  Rows rows = database_->query(sql::select_work_buckets, {{"account", account.id}});
  while (rows.next({{"stack", stack},
                    {"work", each.start},
                    {"lowBytes", each.low},
                    {"highBytes", each.high},
                    {"lastBytes", each.last},
                    {"time", each.time}})) {
    if (stack != current && !timeline.empty()) {
      visit(current, timeline);
      timeline.clear();
    }
    current = stack;
    timeline.push_back(each);
  }
  if (!timeline.empty()) visit(current, timeline);
}

std::vector<StackId> Recording::stacks_of_sites() const {
  std::vector<StackId> stacks;
  StackId stack = 0;
  for (Rows rows = database_->query(sql::select_stacks_of_sites); rows.next({{"stack", stack}});)
    stacks.push_back(stack);
  return stacks;
}

std::map<Order, SegmentRequest> Recording::segment_requests(std::int64_t process_key) const {
  std::map<Order, SegmentRequest> requests;
  Order order = 0;
  SegmentRequest request;
  for (Rows rows = database_->query(sql::select_segment_requests, {{"processKey", process_key}});
       rows.next({{"allocOrder", order},
                  {"requestBytes", request.bytes},
                  {"stack", request.stack},
                  {"streamId", request.stream},
                  {"captureId", request.capture}});)
    requests[order] = request;
  return requests;
}

std::vector<SharedBlockRecord> Recording::shared_blocks(std::int64_t process_key) const {
  std::vector<SharedBlockRecord> blocks;
  SharedBlockRecord block;
  for (Rows rows = database_->query(sql::select_shared_blocks, {{"processKey", process_key}});
       rows.next({{"token", block.token},
                  {"isImport", block.is_import},
                  {"deviceId", block.device},
                  {"allocStack", block.stack},
                  {"address", block.address},
                  {"bytes", block.bytes},
                  {"start", block.start},
                  {"end", block.end}});)
    blocks.push_back(block);
  return blocks;
}

std::vector<ModelTensorRecord> Recording::model_tensors(std::int64_t process_key) const {
  std::vector<ModelTensorRecord> tensors;
  ModelTensorRecord tensor;
  for (Rows rows = database_->query(sql::select_model_tensors, {{"processKey", process_key}});
       rows.next({{"eventOrder", tensor.order},
                  {"address", tensor.address},
                  {"bytes", tensor.bytes},
                  {"module", tensor.module},
                  {"name", tensor.name},
                  {"kind", tensor.kind}});)
    tensors.push_back(tensor);
  return tensors;
}

std::string Recording::allocator_settings(std::int64_t process_key, std::string_view pool) const {
  std::string settings;
  database_->query(sql::select_allocator_settings, {{"processKey", process_key}, {"pool", pool}})
      .next({{"settings", settings}});
  return settings;
}

std::uint64_t Recording::pool_reserve(std::int64_t process_key, std::uint32_t pool) const {
  std::uint64_t bytes = 0;
  database_->query(sql::select_pool_reserve, {{"processKey", process_key}, {"poolId", pool}})
      .next({{"peakReservedBytes", bytes}});
  return bytes;
}

std::string Recording::text(TextId id) const {
  std::string text;
  database_->query(sql::select_text, {{"id", id}}).next({{"value", text}});
  return text;
}

std::vector<std::string> Recording::pool_names(std::int64_t process_key, DeviceId device) const {
  std::vector<std::string> names;
  std::string name;
  for (Rows rows =
           database_->query(sql::select_pool_names, {{"processKey", process_key}, {"deviceId", device}});
       rows.next({{"value", name}});)
    names.push_back(name);
  return names;
}

void Recording::for_each_allocated_block(const std::function<void(const BlockRecord&)>& visit) const {
  BlockRecord block;
  for (Rows rows = database_->query(sql::select_allocated_blocks);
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
