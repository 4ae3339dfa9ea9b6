#include "schema/store/writer.hpp"

#include <algorithm>
#include <future>
#include <utility>

#include "schema/events/ring_survey.hpp"
#include "schema/ledger/spelling.hpp"
#include "schema/store/refusal_store.hpp"
#include "sql/writer.hpp"

namespace memtally {
namespace {

/// A batch of this size spreads the cost of a commit well, and still frees the ring's slots soon.
constexpr std::uint64_t largest_batch = 32768;
/// Refusals are folded after each batch. A batch ends at this many, so that the file stays small meanwhile.
constexpr std::uint64_t max_refusals_in_a_batch = 1024;

constexpr const char* damage_notice = "its ring file is damaged, so some of its last events may be missing";

/// This many rows take about a millisecond, which is far more than it takes to start a thread.
constexpr std::size_t rows_in_a_round = 1024;

/// Returns true for the frequent events that neither use the database nor change the RowContext.
bool needs_no_database(EventType type) {
  return type == EventType::allocation || type == EventType::free_begun || type == EventType::free_ended ||
         type == EventType::block_taken || type == EventType::block_returned ||
         type == EventType::footprint_sample || type == EventType::launch;
}

}  // namespace

Writer::Writer(Database& database, Ring& ring) : database_(database), ring_(ring) {
  if (!database.query(sql::select_progress)
           .next({{"pid", context_.pid},
                  {"ringPosition", position_},
                  {"end", last_alive_},
                  {"maxSize", max_size_},
                  {"detailUntil", context_.detail_until},
                  {"lastRefusal", context_.last_refusal}})) {
    throw Error("it is damaged (it names no process)");
  }
  stored_position_ = position_;
  ledger_ = Ledger(load_ledger(database));
  last_event_ = ledger_.state().accounts.origin;
  StackId node = 0;
  std::uint64_t pc = 0;
  for (Rows rows = database.query(sql::select_node_pcs); rows.next({{"_id_", node}, {"pc", pc}});)
    context_.pcs[node] = pc;
  load_gpu_keys();
}

std::uint64_t Writer::drain_batch(Time time) {
  const std::uint64_t first = position_;
  last_alive_ = std::max(last_alive_, time);
  store_batch(ring_.claimed(), false);
  return position_ - first;
}

void Writer::finish(const Ending& ending) {
  const RingSurvey survey = survey_ring(ring_, position_);
  switch (survey.fault) {
    case RingSurvey::Fault::damaged:
      store_notice(database_, damage_notice, true);
      break;
    case RingSurvey::Fault::ring_is_older:
      store_notice(database_, "its ring is older than its database, so the last events are missing", true);
      break;
    case RingSurvey::Fault::database_is_older:
      store_notice(database_, "its database is older than its ring; was its -wal file left behind?", true);
      break;
    case RingSurvey::Fault::none:
      break;
  }
  overwritten_ += survey.start - position_;
  position_ = survey.start;
  do {
    store_batch(survey.stop, true);
  } while (position_ < survey.stop);

  Transaction transaction(database_);
  store_ending(database_, ending);
  database_.run_script(sql::forget_ledger);
  transaction.commit();
}

void Writer::store_batch(std::uint64_t stop, bool skip_unpublished) {
  Transaction transaction(database_);
  std::uint64_t stored = 0;
  database_.query(sql::select_position).next({{"ringPosition", stored}});
  if (stored != stored_position_) throw Error("another memtally is recovering it");
  try {
    if (context_.detail_until) coarsener_.step(database_, ledger_.state().accounts, last_event_);
    new_refusals_ = 0;
    const bool is_behind = stop > position_ + largest_batch && !context_.detail_until;
    stop = std::min(stop, position_ + largest_batch);
    for (; position_ < stop && new_refusals_ < max_refusals_in_a_batch; ++position_) {
      while (is_behind && has_round_of_rows()) store_rows_beside_ledger(stop);
      if (position_ == stop) break;
      if (const auto event = ring_.read(position_)) {
        dispatch(*event, position_ + 1);
      } else if (ring_.is_damaged(position_)) {
        store_notice(database_, damage_notice, true);
      } else if (!skip_unpublished) {
        break;
      }
    }
    ledger_.settle();
    details_.flush();
    store_launches(database_, launches_, context_);
    launches_.clear();
    store_changes(database_, ledger_.state(), context_);
    if (new_refusals_ != 0) fold_refusals(database_);
    store_progress();
    transaction.commit();
  } catch (const DatabaseBusy& busy) {
    // DatabaseBusy would invite the caller to try again, but the ledger has already applied these events.
    throw Error(busy.what());
  }
  stored_position_ = position_;
  ledger_.forget_changes();
  // The ring's checks assume that every released slot was published, so skipped slots are not released.
  if (!skip_unpublished) ring_.release(position_);
}

bool Writer::has_round_of_rows() const {
  return ledger_.state().ended.size() + launches_.size() >= rows_in_a_round;
}

/// SQLite takes longer for a row than the ledger takes for its events. So while the writer is behind, a
/// second thread runs the ledger on, and this one writes the rows that are ready.
void Writer::store_rows_beside_ledger(std::uint64_t stop) {
  const std::vector<Block> ended = ledger_.take_ended();
  const std::vector<LaunchRow> launches = std::exchange(launches_, {});
  // If no thread can be started, get() does the work.
  auto ledger_work = std::async(std::launch::async | std::launch::deferred, [&] {
    for (; position_ < stop && !has_round_of_rows(); ++position_) {
      const auto event = ring_.read(position_);
      if (!event || !needs_no_database(event->type)) return;
      dispatch(*event, position_ + 1);
    }
  });
  store_ended_blocks(database_, ended, context_);
  store_launches(database_, launches, context_);
  ledger_work.get();
}

void Writer::store_progress() {
  for (const auto& [device, key] : context_.gpu_keys) {
    if (device >= RingCounters::max_devices) continue;
    const LaunchTally stored = new_launches_[device];
    database_.run(sql::add_launch_counts, {{"deviceId", device},
                                           {"kernels", stored.kernels},
                                           {"graphs", stored.graphs},
                                           {"shedKernels", ring_.shed_kernels(device)},
                                           {"shedGraphs", ring_.shed_graphs(device)}});
  }
  new_launches_.clear();

  if (!context_.detail_until) {
    std::uint64_t size = 0;
    database_.query(sql::select_database_size).next({{"bytes", size}});
    if (size >= max_size_) context_.detail_until = last_event_;
  }
  database_.run(sql::update_progress, {{"ringPosition", position_},
                                       {"end", std::max(last_alive_, last_event_)},
                                       {"lostEvents", ring_.lost() + overwritten_},
                                       {"detailUntil", context_.detail_until}});
}

template <class T>
void Writer::apply_to_ledger(const T& event, Order order) {
  last_event_ = std::max(last_event_, event.time);
  ledger_.apply(event, order);
}

void Writer::dispatch(const Event& event, Order order) {
  switch (event.type) {
    case EventType::text:
      return store(event.as<event::Text>());
    case EventType::module: {
      const auto module = event.as<event::Module>();
      return database_.run(sql::insert_module, {{"id", module.id},
                                                {"path", module.path},
                                                {"buildId", module.build_id},
                                                {"loadAddress", module.load_address},
                                                {"pythonModule", python_module},
                                                {"labelModule", label_module}});
    }
    case EventType::stack_node:
      return store(event.as<event::StackNode>());
    case EventType::device:
      return store(event.as<event::Device>());
    case EventType::pool:
      return store(event.as<event::Pool>(), order);
    case EventType::notice: {
      const auto notice = event.as<event::Notice>();
      return database_.run(sql::insert_notice_by_id,
                           {{"time", notice.time}, {"isGap", notice.is_gap}, {"message", notice.message}});
    }
    case EventType::allocation:
      return apply_to_ledger(event.as<event::Allocation>(), order);
    case EventType::free_begun:
      return apply_to_ledger(event.as<event::FreeBegun>(), order);
    case EventType::free_ended:
      return apply_to_ledger(event.as<event::FreeEnded>(), order);
    case EventType::retain:
      return ledger_.apply(event.as<event::Retain>(), order);
    case EventType::mapping:
      return apply_to_ledger(event.as<event::Mapping>(), order);
    case EventType::context_ended:
      return apply_to_ledger(event.as<event::ContextEnded>(), order);
    case EventType::failure:
      return store(event.as<event::Failure>(), order);
    case EventType::launch:
      return store(event.as<event::Launch>(), order);
    case EventType::kernel_time:
      if (!context_.detail_until) store_kernel_time(database_, event.as<event::KernelTime>(), context_);
      return;
    case EventType::probe_source: {
      const auto probe = event.as<event::ProbeSource>();
      ledger_.apply(probe, order);
      return database_.run(
          sql::update_probe_source,
          {{"deviceId", probe.device}, {"footprintSource", name_of(probe.source)}, {"nvmlPid", probe.pid}});
    }
    case EventType::footprint_sample:
      return apply_to_ledger(event.as<event::FootprintSample>(), order);
    case EventType::source_line: {
      const auto source = event.as<event::SourceLine>();
      return database_.run(sql::insert_source_line, {{"module", source.module},
                                                     {"offset", source.offset},
                                                     {"function", source.function},
                                                     {"file", source.file},
                                                     {"line", source.line}});
    }
    case EventType::block_taken:
      return apply_to_ledger(event.as<event::BlockTaken>(), order);
    case EventType::block_returned:
      return apply_to_ledger(event.as<event::BlockReturned>(), order);
    case EventType::arena:
      return apply_to_ledger(event.as<event::Arena>(), order);
    case EventType::range_begun:
      return apply_to_ledger(event.as<event::RangeBegun>(), order);
    case EventType::range_ended:
      return apply_to_ledger(event.as<event::RangeEnded>(), order);
    case EventType::shutdown:
      return apply_to_ledger(event.as<event::Shutdown>(), order);
    case EventType::share:
      return ledger_.apply(event.as<event::Share>(), order);
    case EventType::measurement_edge:
      return ledger_.apply(event.as<event::MeasurementEdge>(), order);
    case EventType::freed_size:
      return ledger_.apply(event.as<event::FreedSize>());
    case EventType::model_tensor:
      if (!context_.detail_until) details_.store(event.as<event::ModelTensor>(), order);
      return;
    case EventType::allocator_settings:
      return details_.store(event.as<event::AllocatorSettings>());
    case EventType::feature:
      if (event.as<event::HasFeature>().feature == Feature::attached) ledger_.note_attach();
      return details_.store(event.as<event::HasFeature>());
    case EventType::use:
      if (!context_.detail_until) details_.store(event.as<event::Use>(), order);
      return;
    case EventType::migration:
      if (!context_.detail_until) details_.store(event.as<event::Migration>(), order);
      return;
    case EventType::invalid_free:
      return details_.store(event.as<event::InvalidFree>(), order);
    case EventType::pinned_request:
      if (!context_.detail_until) details_.store(event.as<event::PinnedRequest>());
      return;
    case EventType::neighbour: {
      const auto other = event.as<event::Neighbour>();
      return database_.run(sql::insert_neighbour, {{"gpuKey", context_.gpu_key(other.device)},
                                                   {"time", other.time},
                                                   {"nvmlPid", other.pid},
                                                   {"bytes", other.bytes}});
    }
  }
  store_notice(database_, "its ring held events of an unknown type", true);
}

void Writer::load_gpu_keys() {
  DeviceId device = 0;
  std::int64_t key = 0;
  for (Rows rows = database_.query(sql::select_gpu_keys); rows.next({{"deviceId", device}, {"gpuKey", key}});)
    context_.gpu_keys[device] = key;
}

void Writer::store(const event::Text& text) {
  const std::size_t length = std::min<std::size_t>(text.length, text.bytes.size());
  database_.run(sql::append_text, {{"id", text.id}, {"value", std::string_view(text.bytes.data(), length)}});
}

void Writer::store(const event::StackNode& node) {
  context_.pcs[node.id] = node.pc;
  ledger_.define(node);
  database_.run(sql::insert_stack_node, {{"id", node.id},
                                         {"parent", node.parent},
                                         {"module", node.module},
                                         {"offset", node.offset},
                                         {"pc", node.pc}});
}

void Writer::store(const event::Device& device) {
  database_.run(sql::insert_gpu,
                {{"uuid", device.uuid}, {"name", device.name}, {"capacityBytes", device.capacity}});
  database_.run(sql::insert_process_gpu, {{"deviceId", device.id}, {"uuid", device.uuid}});
  load_gpu_keys();
}

void Writer::store(const event::Pool& pool, Order order) {
  apply_to_ledger(pool, order);
  if (pool.id == event::Pool::of_graphs) return;
  database_.run(sql::upsert_pool, {{"poolId", pool.id},
                                   {"gpuKey", context_.gpu_key(pool.device)},
                                   {"memoryKind", pool.kind},
                                   {"firstUse", pool.time},
                                   {"peakReservedBytes", pool.reserved_bytes}});
}

void Writer::store(const event::Failure& failure, Order order) {
  apply_to_ledger(failure, order);
  store_refusal(database_, failure, order, context_.gpu_key(failure.device), ledger_.state().accounts.work);
  ++new_refusals_;
  context_.last_refusal = order;
}

void Writer::store(const event::Launch& launch, Order order) {
  last_event_ = std::max(last_event_, launch.time);
  ledger_.count_launch();
  new_launches_[launch.device].count(launch.graph != 0);
  if (!context_.detail_until) launches_.push_back({launch, order});
}

}  // namespace memtally
