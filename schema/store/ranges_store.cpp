#include "schema/store/ranges_store.hpp"

#include "schema/ledger/spelling.hpp"
#include "sql/ranges.hpp"

namespace memtally {
namespace {

void store_range(Database& database, const Range& range) {
  const event::RangeBegun& begun = range.begun;
  database.insert_batched(sql::replace_range, {{"id", range.order},
                                               {"name", begun.name},
                                               {"start", begun.time},
                                               {"end", range.end},
                                               {"threadId", begun.thread},
                                               {"startOrder", range.order},
                                               {"endOrder", range.end_order},
                                               {"rangeKey", begun.key}});
}

}  // namespace

void store_ranges(Database& database, const Ranges& ranges, const RowContext& context) {
  for (const Range& range : ranges.ended) {
    if (context.keeps_row_from(range.begun.time)) {
      store_range(database, range);
    } else if (range.stored) {
      database.run(sql::delete_range, {{"id", range.order}});
    }
  }
  for (const std::uint64_t key : ranges.begun_keys) store_range(database, ranges.open.at(key));
  for (const TextId id : ranges.changed_names) {
    const RangeName& name = ranges.names.at(id);
    database.insert_batched(sql::replace_range_name, {{"name", id}, {"count", name.count}});
    for (const auto& [key, usage] : name.usage)
      database.run(sql::replace_range_usage, {{"name", id},
                                              {"layer", name_of(key.first)},
                                              {"deviceId", key.second},
                                              {"peakBytes", usage.peak_bytes},
                                              {"netBytes", usage.net_bytes}});
  }
}

Ranges load_ranges(Database& database) {
  Ranges ranges;
  Range range{.stored = true};
  event::RangeBegun& begun = range.begun;
  for (Rows rows = database.query(sql::select_open_ranges); rows.next({{"startOrder", range.order},
                                                                       {"name", begun.name},
                                                                       {"start", begun.time},
                                                                       {"threadId", begun.thread},
                                                                       {"rangeKey", begun.key}});) {
    if (ranges.open.emplace(begun.key, range).second) ++ranges.open_names[begun.name].ranges;
  }
  for (auto& [id, name] : load_range_names(database, 1)) ranges.names[id] = std::move(name);
  return ranges;
}

std::map<TextId, RangeName> load_range_names(Database& database, std::int64_t process_key) {
  std::map<TextId, RangeName> names;
  TextId id = 0;
  std::uint64_t count = 0;
  for (Rows rows = database.query(sql::select_range_names, {{"processKey", process_key}});
       rows.next({{"name", id}, {"count", count}});)
    names[id].count = count;

  std::string layer;
  DeviceId device = no_device;
  RangeUsage usage;
  for (Rows rows = database.query(sql::select_range_usage, {{"processKey", process_key}});
       rows.next({{"name", id},
                  {"layer", layer},
                  {"deviceId", device},
                  {"peakBytes", usage.peak_bytes},
                  {"netBytes", usage.net_bytes}});) {
    if (const auto known = layer_named(layer)) names[id].usage[{*known, device}] = usage;
  }
  return names;
}

}  // namespace memtally
