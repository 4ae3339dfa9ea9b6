#include "schema/query/history.hpp"

#include <algorithm>
#include <array>
#include <queue>

#include "schema/base/sqlite.hpp"
#include "schema/query/recording.hpp"
#include "sql/history.hpp"

namespace memtally {
namespace {

struct Table {
  const char* query;
  Activity::Type type;
  std::optional<Layer> layer{};  ///< Without this, the layer follows from each row's kind of memory.
};

constexpr Table launches{sql::walk_launches, Activity::Type::launch};
// Each HistoryScope reads a longer prefix of this list.
constexpr std::array tables{Table{sql::walk_ranges, Activity::Type::range},
                            Table{sql::walk_blocks, Activity::Type::block},
                            Table{sql::walk_imports, Activity::Type::block, Layer::imported},
                            Table{sql::walk_objects, Activity::Type::block},
                            Table{sql::walk_pool_blocks, Activity::Type::block, Layer::in_use},
                            launches};

class Cursor {
 public:
  Cursor(Database& database, const Table& table, std::int64_t first_id)
      : table_(table), rows_(database.query(table.query, {{"firstId", first_id}})) {
    advance();
  }

  void advance() {
    Activity& to = activity;
    has_row = rows_.next({{"_id_", id},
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
                          {"threadId", to.thread}});
    to.type = table_.type;
    to.layer = table_.layer.value_or(layer_of(to.kind));
  }
  [[nodiscard]] bool is_in(std::int64_t process_key) const { return has_row && process == process_key; }

  bool has_row = false;
  std::int64_t id = 0;
  std::int64_t process = 0;
  Activity activity;

 private:
  Table table_;
  Rows rows_;
};

/// Finds, by bisection, the first id of a process's rows that start at `time` or later.
std::int64_t first_id(Database& database, const Table& table, std::int64_t process_key, Time time = 0) {
  // No table comes near this many rows, and the bisection takes one probe for each bit.
  constexpr std::int64_t beyond_any_id = std::int64_t{1} << 48U;
  std::int64_t low = 0;
  for (std::int64_t high = beyond_any_id; low < high;) {
    const std::int64_t middle = low + (high - low) / 2;
    const Cursor probe(database, table, middle);
    const bool is_before =
        probe.has_row && std::pair(probe.process, probe.activity.start) < std::pair(process_key, time);
    if (is_before) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

}  // namespace

void Recording::for_each_step(std::int64_t process_key, HistoryScope what,
                              const std::function<bool(const HistoryStep&)>& visit) const {
  const std::size_t count =
      what == HistoryScope::ranges ? 1 : tables.size() - (what == HistoryScope::everything ? 0 : 1);
  std::vector<Cursor> cursors;
  cursors.reserve(count);
  for (std::size_t i = 0; i < count; ++i)
    cursors.emplace_back(*database_, tables.at(i), first_id(*database_, tables.at(i), process_key));

  const auto ends_later = [](const Activity& one, const Activity& other) {
    return one.end_order > other.end_order;
  };
  std::priority_queue<Activity, std::vector<Activity>, decltype(ends_later)> under_way;
  for (;;) {
    Cursor* next = nullptr;
    for (Cursor& cursor : cursors) {
      if (cursor.is_in(process_key) && (next == nullptr || cursor.activity.order < next->activity.order))
        next = &cursor;
    }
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
  const std::int64_t middle = first_id(*database_, launches, process_key, time);
  const auto reach = static_cast<std::int64_t>(count);
  std::vector<Activity> found;
  for (Cursor cursor(*database_, launches, middle - reach); cursor.has_row && cursor.id < middle + reach;
       cursor.advance()) {
    if (cursor.is_in(process_key)) found.push_back(cursor.activity);
  }
  return found;
}

}  // namespace memtally
