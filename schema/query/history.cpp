#include "schema/query/history.hpp"

#include <algorithm>
#include <array>
#include <queue>
#include <span>

#include "schema/base/sqlite.hpp"
#include "schema/query/recording.hpp"
#include "sql/history.hpp"

namespace memtally {
namespace {

struct Table {
  const char* query;
  Activity::Type type;
  std::optional<Layer> layer{};  ///< Without this, the layer follows from each row's kind of memory.
  BlockColumns columns = BlockColumns::all;
};

constexpr Table launches{sql::walk_launches, Activity::Type::launch};
constexpr Table blocks{sql::walk_blocks, Activity::Type::block};
constexpr Table pool_blocks{sql::walk_pool_blocks, Activity::Type::block, Layer::in_use};
constexpr Table brief_pool_blocks{sql::walk_brief_pool_blocks, Activity::Type::block, Layer::in_use,
                                  BlockColumns::brief};
// Each HistoryScope reads a longer prefix of this list.
constexpr std::array tables{Table{sql::walk_ranges, Activity::Type::range},
                            blocks,
                            Table{sql::walk_imports, Activity::Type::block, Layer::imported},
                            Table{sql::walk_objects, Activity::Type::block},
                            pool_blocks,
                            launches};

class Cursor {
 public:
  Cursor(const Table& table, Rows rows) : table_(table), rows_(std::move(rows)) { advance(); }
  Cursor(Database& database, const Table& table, std::int64_t first_id)
      : Cursor(table, database.query(table.query, {{"firstId", first_id}})) {}

  void advance() {
    has_row = table_.columns == BlockColumns::brief ? read_brief_row() : read_whole_row();
    activity.type = table_.type;
    activity.layer = table_.layer.value_or(layer_of(activity.kind));
  }
  [[nodiscard]] bool is_in(std::int64_t process_key) const { return has_row && process == process_key; }

  bool has_row = false;
  std::int64_t id = 0;
  std::int64_t process = 0;
  Activity activity;

 private:
  bool read_brief_row() {
    Activity& to = activity;
    return rows_.next({{"processKey", process},
                       {"deviceId", to.device},
                       {"stack", to.stack},
                       {"bytes", to.bytes},
                       {"start", to.start},
                       {"end", to.end},
                       {"allocOrder", to.order},
                       {"freeOrder", to.end_order},
                       {"label", to.label}});
  }

  bool read_whole_row() {
    Activity& to = activity;
    return rows_.next({{"_id_", id},
                       {"processKey", process},
                       {"memoryKind", to.kind},
                       {"deviceId", to.device},
                       {"stack", to.stack},
                       {"bytes", to.bytes},
                       {"address", to.address},
                       {"start", to.start},
                       {"end", to.end},
                       {"startOrder", to.order},
                       {"endOrder", to.end_order},
                       {"callTime", to.call_time},
                       {"name", to.name},
                       {"threadId", to.thread},
                       {"streamId", to.stream},
                       {"captureId", to.capture},
                       {"label", to.label},
                       {"gradEnabled", to.grad_enabled},
                       {"paddingBytes", to.padding}});
  }

  Table table_;
  Rows rows_;
};

/// Finds, by bisection, the first id of a process's rows whose start is at `from` or later. `start` says
/// whether that is a time or an order.
std::int64_t first_id(Database& database, const Table& table, std::int64_t process_key,
                      std::uint64_t from = 0, std::uint64_t Activity::*start = &Activity::order) {
  // No table comes near this many rows, and the bisection takes one probe for each bit.
  constexpr std::int64_t beyond_any_id = std::int64_t{1} << 48U;
  std::int64_t low = 0;
  for (std::int64_t high = beyond_any_id; low < high;) {
    const std::int64_t middle = low + (high - low) / 2;
    const Cursor probe(database, table, middle);
    const bool is_before =
        probe.has_row && std::pair(probe.process, probe.activity.*start) < std::pair(process_key, from);
    if (is_before) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

std::vector<Cursor> cursors_from(Database& database, std::span<const Table> wanted, std::int64_t process_key,
                                 Order from, BlockColumns columns) {
  std::vector<Cursor> cursors;
  cursors.reserve(wanted.size());
  for (const Table& table : wanted) {
    const bool is_brief = columns == BlockColumns::brief && table.layer == Layer::in_use;
    cursors.emplace_back(database, is_brief ? brief_pool_blocks : table,
                         first_id(database, table, process_key, from));
  }
  return cursors;
}

/// Returns the cursor whose activity starts first, or null once all have left the process.
Cursor* earliest_of(std::vector<Cursor>& cursors, std::int64_t process_key) {
  Cursor* next = nullptr;
  for (Cursor& cursor : cursors) {
    if (cursor.is_in(process_key) && (next == nullptr || cursor.activity.order < next->activity.order))
      next = &cursor;
  }
  return next;
}

}  // namespace

void Recording::for_each_start(std::int64_t process_key, Order from,
                               const std::function<bool(const Activity&)>& visit,
                               BlockColumns columns) const {
  std::vector<Cursor> cursors = cursors_from(*database_, tables, process_key, from, columns);
  for (Cursor* next = nullptr;
       (next = earliest_of(cursors, process_key)) != nullptr && visit(next->activity);)
    next->advance();
}

void Recording::for_each_block_live_at(std::int64_t process_key, AccountKey account, Order order,
                                       const std::function<void(const Activity&)>& visit) const {
  const bool is_pool = account.first == Layer::in_use;
  const Table& table = is_pool ? pool_blocks : blocks;
  const std::int64_t first = first_id(*database_, table, process_key);
  const std::int64_t end = first_id(*database_, table, process_key, order + 1);
  Cursor cursor(table, database_->query(is_pool ? sql::walk_live_pool_blocks : sql::walk_live_blocks,
                                        {{"firstId", first}, {"endId", end}, {"eventOrder", order}}));
  for (; cursor.has_row; cursor.advance()) {
    const Activity& block = cursor.activity;
    if (block.layer == account.first && (!is_per_gpu(block.layer) || block.device == account.second))
      visit(block);
  }
}

std::vector<DriverBlockRecord> Recording::driver_blocks(std::int64_t process_key, DeviceId device,
                                                        Order last) const {
  std::vector<DriverBlockRecord> found;
  DriverBlockRecord block;
  for (Rows rows = database_->query(sql::select_driver_blocks,
                                    {{"firstId", first_id(*database_, blocks, process_key)},
                                     {"endId", first_id(*database_, blocks, process_key, last + 1)},
                                     {"deviceId", device}});
       rows.next({{"allocOrder", block.order},
                  {"freeOrder", block.end_order},
                  {"address", block.address},
                  {"bytes", block.bytes},
                  {"allocStack", block.stack},
                  {"freeStack", block.free_stack},
                  {"poolId", block.pool},
                  {"isMapped", block.is_mapped}});)
    found.push_back(block);
  return found;
}

Order Recording::order_at(std::int64_t process_key, Time time) const {
  Order order = 0;
  for (const Table& table : {blocks, pool_blocks, launches}) {
    const std::int64_t next = first_id(*database_, table, process_key, time + 1, &Activity::start);
    // The bisection ends just past the last row that started in time.
    const Cursor last(*database_, table, next - 1);
    if (last.is_in(process_key) && last.activity.start <= time) order = std::max(order, last.activity.order);
  }
  return order;
}

void Recording::for_each_step(std::int64_t process_key, HistoryScope what,
                              const std::function<bool(const HistoryStep&)>& visit,
                              BlockColumns columns) const {
  const std::size_t count =
      what == HistoryScope::ranges ? 1 : tables.size() - (what == HistoryScope::everything ? 0 : 1);
  std::vector<Cursor> cursors =
      cursors_from(*database_, std::span(tables).first(count), process_key, 0, columns);

  const auto ends_later = [](const Activity& one, const Activity& other) {
    return one.end_order > other.end_order;
  };
  std::priority_queue<Activity, std::vector<Activity>, decltype(ends_later)> under_way;
  for (;;) {
    Cursor* next = earliest_of(cursors, process_key);
    // An event that hands an address out again ends the old block first.
    for (; !under_way.empty() && (next == nullptr || under_way.top().end_order <= next->activity.order);
         under_way.pop()) {
      if (!visit({under_way.top(), true})) return;
    }
    if (next == nullptr || !visit({next->activity, false})) return;
    if (next->activity.end != 0) under_way.push(next->activity);
    next->advance();
  }
}

std::vector<Activity> Recording::launches_around(std::int64_t process_key, Time time,
                                                 std::size_t count) const {
  const std::int64_t middle = first_id(*database_, launches, process_key, time, &Activity::start);
  const auto reach = static_cast<std::int64_t>(count);
  std::vector<Activity> found;
  for (Cursor cursor(*database_, launches, middle - reach); cursor.has_row && cursor.id < middle + reach;
       cursor.advance()) {
    if (cursor.is_in(process_key)) found.push_back(cursor.activity);
  }
  return found;
}

}  // namespace memtally
