#include "schema/store/refusal_store.hpp"

#include <algorithm>
#include <map>

#include "schema/ledger/spelling.hpp"
#include "sql/refusals.hpp"

namespace memtally {
namespace {

/// What refusals must share to be counted in one row.
struct RefusalKey {
  std::int64_t gpu_key = 0;
  MemoryKind kind = MemoryKind::device;
  std::string purpose{};
  TextId api = 0;
  TextId error = 0;
  bool is_attempt = false;
  StackId stack = 0;
  TextId name = 0;
  bool many_sites = false;

  // NOLINTNEXTLINE(readability-implicit-bool-conversion): the conversion is the compiler's.
  auto operator<=>(const RefusalKey&) const = default;
};

struct RefusalRow {
  std::int64_t id = 0;
  Order order = 0;
  Time time = 0;
  std::uint64_t count = 0;
  RefusalKey key{};
  bool has_changed = false;
  bool is_dropped = false;
};

std::vector<RefusalRow> read_foldable_rows(Database& database) {
  std::vector<RefusalRow> found;
  RefusalRow row;
  RefusalKey& key = row.key;
  for (Rows rows = database.query(sql::select_later_refusals, {{"offset", first_refusals_kept}});
       rows.next({{"_id_", row.id},
                  {"eventOrder", row.order},
                  {"time", row.time},
                  {"count", row.count},
                  {"gpuKey", key.gpu_key},
                  {"memoryKind", key.kind},
                  {"purpose", key.purpose},
                  {"api", key.api},
                  {"error", key.error},
                  {"isAttempt", key.is_attempt},
                  {"stack", key.stack},
                  {"name", key.name},
                  {"manySites", key.many_sites}});) {
    found.push_back(row);
  }
  found.resize(found.size() - std::min(found.size(), latest_refusals_kept));
  return found;
}

/// Adds each row's count to the next row that is like it, and marks it as dropped. Rows that were folded
/// before come first, so a call stack that has a row of its own keeps it.
void move_counts_to_latest(std::vector<RefusalRow>& rows) {
  std::map<RefusalKey, RefusalRow*> latest;
  std::size_t sites = 0;
  for (RefusalRow& row : rows) {
    if (!row.key.many_sites && !latest.contains(row.key) && ++sites > max_refusal_sites)
      row.key.many_sites = row.has_changed = true;
    if (row.key.many_sites) row.key.stack = row.key.name = 0;
    RefusalRow*& earlier = latest[row.key];
    if (earlier != nullptr) {
      row.count += earlier->count;
      row.has_changed = earlier->is_dropped = true;
    }
    earlier = &row;
  }
}

void delete_stray_details(Database& database, const std::vector<RefusalRow>& rows) {
  std::map<std::int64_t, std::pair<Time, Time>> dropped_times;  // The first and last on each GPU.
  for (const RefusalRow& row : rows) {
    if (!row.is_dropped) continue;
    auto& [first, last] = dropped_times.try_emplace(row.key.gpu_key, row.time, row.time).first->second;
    first = std::min(first, row.time);
    last = std::max(last, row.time);
  }
  if (dropped_times.empty()) return;
  const Order first_dropped = std::ranges::find_if(rows, &RefusalRow::is_dropped)->order;
  database.run(sql::delete_stray_layouts, {{"firstOrder", first_dropped}});
  database.run(sql::delete_stray_fragmenting_sites, {{"firstOrder", first_dropped}});
  Order last_of_first = 0;
  database.query(sql::select_refusal_order, {{"offset", first_refusals_kept - 1}})
      .next({{"eventOrder", last_of_first}});
  for (const auto& [gpu_key, times] : dropped_times) {
    database.run(sql::delete_stray_neighbours,
                 {{"gpuKey", gpu_key}, {"firstTime", times.first}, {"lastTime", times.second}});
    database.run(sql::delete_stray_parts, {{"gpuKey", gpu_key}, {"firstMoment", last_of_first + 1}});
  }
}

}  // namespace

void store_refusal(Database& database, const event::Failure& failure, Order order, std::int64_t gpu_key,
                   std::uint64_t work) {
  if (failure.purpose == Purpose::block && failure.driver_refusals != 0)
    database.run(sql::mark_attempts, {{"attemptOf", order},
                                      {"threadId", failure.thread},
                                      {"limit", std::min(failure.driver_refusals, max_cache_attempts)}});
  const auto if_known = [](std::uint64_t bytes) {
    return bytes != event::Failure::unknown ? std::optional(bytes) : std::nullopt;
  };
  // An allocation always has a size, even if it is the largest there is.
  const auto bytes = failure.purpose == Purpose::allocation ? failure.bytes : if_known(failure.bytes);
  database.run(sql::insert_refusal, {{"gpuKey", gpu_key},
                                     {"time", failure.time},
                                     {"memoryKind", failure.kind},
                                     {"bytes", bytes},
                                     {"deviceFreeBytes", if_known(failure.device_free_bytes)},
                                     {"api", failure.api},
                                     {"error", failure.error},
                                     {"stack", failure.stack},
                                     {"threadId", failure.thread},
                                     {"eventOrder", order},
                                     {"purpose", name_of(failure.purpose)},
                                     {"name", failure.name},
                                     {"perThreadBytes", failure.per_thread},
                                     {"work", work}});
}

void fold_refusals(Database& database) {
  std::vector<RefusalRow> rows = read_foldable_rows(database);
  move_counts_to_latest(rows);
  for (auto row = rows.begin(); row != rows.end();) {
    const auto kept = std::find_if(row, rows.end(), [](const RefusalRow& each) { return !each.is_dropped; });
    // The last row is never dropped, so every run of dropped rows ends at one that is kept.
    if (kept != row) database.run(sql::delete_refusals, {{"firstId", row->id}, {"lastId", kept->id - 1}});
    if (kept->has_changed)
      database.run(sql::update_refusal_count,
                   {{"id", kept->id}, {"count", kept->count}, {"manySites", kept->key.many_sites}});
    row = kept + 1;
  }
  delete_stray_details(database, rows);
}

}  // namespace memtally
