// Writes tables as lines of JSON. A line with an object begins a table, and names its columns and their
// types. Each line after it is a row, as an array.
#pragma once

#include "tools/analysis/frames.hpp"
#include "tools/analysis/location.hpp"
#include "tools/open/sink.hpp"
#include "tools/output/json/json.hpp"

namespace memtally {

namespace column {
inline constexpr const char* integer = "integer";
inline constexpr const char* real = "real";
inline constexpr const char* text = "text";
inline constexpr const char* boolean = "boolean";
inline constexpr const char* timestamp = "timestamp";  ///< Microseconds since the Unix epoch.
}  // namespace column

/// A column and how a row's value for it is found, so that the two cannot get out of step.
template <class Row>
struct TableColumn {
  const char* name;
  const char* type;
  std::function<Json(const Row&)> value;
};

template <class Row>
class TableWriter {
 public:
  /// Writes the table's first line. Every table starts with the columns that name the row's process.
  TableWriter(Sink& sink, const char* name, std::vector<TableColumn<Row>> columns)
      : sink_(sink), columns_(std::move(columns)) {
    Json types{{"process", column::text}, {"pid", column::integer}, {"rank", column::integer}};
    for (const TableColumn<Row>& each : columns_) types[each.name] = each.type;
    write_line({{"table", name}, {"columns", types}});
  }

  void write(const ProcessSummary& process, const Row& row) {
    const ProcessIdentity& who = process.record.identity;
    Json cells = Json::array({who.recording_id, who.pid, or_null(who.rank)});
    for (const TableColumn<Row>& each : columns_) cells.push_back(as_signed(each.value(row)));
    write_line(cells);
  }

 private:
  /// A program may ask for 2^64 - 1 bytes, which the engines that read these tables cannot hold.
  static Json as_signed(Json cell) {
    if (cell.is_number_unsigned()) return std::min<std::uint64_t>(cell.get<std::uint64_t>(), INT64_MAX);
    return cell;
  }
  void write_line(const Json& json) { sink_.write(json_text(json, -1)); }

  Sink& sink_;
  std::vector<TableColumn<Row>> columns_;
};

/// How a table names a stack.
struct PlaceCells {
  explicit PlaceCells(const Stack& stack)
      : location(locate(stack).lines.front()), frame(stack.empty() ? Frame{} : leading_frame(stack)) {}

  std::string location;
  Frame frame;
};

/// Adds the columns for the member `place` of a row.
template <class Row>
std::vector<TableColumn<Row>> with_place(std::vector<TableColumn<Row>> columns) {
  columns.insert(
      columns.end(),
      {{"location", column::text, [](const Row& row) { return row.place.location; }},
       {"function", column::text, [](const Row& row) { return or_null(row.place.frame.function); }},
       {"file", column::text, [](const Row& row) { return or_null(row.place.frame.file); }},
       {"line", column::integer,
        [](const Row& row) { return row.place.frame.line != 0 ? Json(row.place.frame.line) : Json(); }}});
  return columns;
}

inline Json device_cell(const DeviceSummary* device) {
  return device != nullptr ? Json(device->record.id) : Json();
}

}  // namespace memtally
