// Feeds damaged recordings to all that reads them: recovery, analysis, the reports and the merge.
// Each must give a result or an Error. FUZZ_TARGET says what the input stands for:
//   ring       the ring beside a sound database
//   database   a database beside a sound ring
//   cells      edits to single values of a sound database, which get past SQLite's own checks
#include <cstring>
#include <fstream>

#include "schema/store/format.hpp"
#include "tools/open/merged_file.hpp"
#include "tools/open/replays.hpp"
#include "tools/open/summarise.hpp"
#include "tools/output/html/html.hpp"
#include "tools/output/json/json_report.hpp"
#include "tools/output/text/text_difference.hpp"
#include "tools/output/text/text_fit.hpp"
#include "tools/output/text/text_leaks.hpp"
#include "tools/output/text/text_report.hpp"

using namespace memtally;

namespace {

constexpr std::size_t largest_sample = std::size_t{4} << 20U;

std::string sample(const std::string& name) {
  return read_file(environment("FUZZ_SAMPLES") + "/" + name, largest_sample);
}

void put(const Path& path, std::string_view bytes) { std::ofstream(path, std::ios::binary) << bytes; }

struct CellEdit {
  std::int64_t number;
  std::uint16_t column;
  std::uint8_t shift;
  std::uint8_t form;
};

void edit_cells(const Path& file, std::string_view input) {
  Database database(file, Database::Access::write);
  database.run_script("PRAGMA synchronous = OFF");
  static const auto columns = [&] {
    std::vector<std::pair<std::string, std::string>> all;
    std::pair<std::string, std::string> next;
    for (Rows rows = database.query("SELECT t.name AS tableName, c.name AS columnName "
                                    "FROM sqlite_schema t, pragma_table_info(t.name) c "
                                    "WHERE t.type = 'table'");
         rows.next({{"tableName", next.first}, {"columnName", next.second}});) {
      all.push_back(next);
    }
    return all;
  }();
  CellEdit edit{};
  for (input = input.substr(0, 8 * sizeof edit); input.size() >= sizeof edit;
       input.remove_prefix(sizeof edit)) {
    std::memcpy(&edit, input.data(), sizeof edit);
    const auto& [table, column] = columns[edit.column % columns.size()];
    const std::string number = std::to_string(edit.number >> (edit.shift % 64));
    const std::array<std::string, 4> values{number, std::string(column).append(" + ").append(number), "NULL",
                                            "x'ff1b00'"};
    std::string statement = "UPDATE OR IGNORE " + table;
    statement.append(" SET ").append(column).append(" = ").append(values[edit.form % values.size()]);
    database.run_script(statement.c_str());
  }
}

void read_in_every_way(const Path& file) {
  Inputs inputs = open_inputs({file});
  JobSummary job = summarise(inputs, {}, Sites::all);
  std::ranges::for_each(job.processes, add_brief_replays);
  add_fits(job, std::uint64_t{1} << 30U);
  render_fit(job, std::uint64_t{1} << 30U, Style());
  render_text(job, default_top, Style());
  write_report_json(job, default_top, [](std::string_view /*piece*/) {});
  render_leaks(job, find_leaks(job, {}), default_top, Style());
  render_html(job);
  merge_inputs(inputs, Draft(file.parent_path() / "merged.db", std::nullopt));
  const JobSummary later = summarise(inputs, {.from = job.processes.front().duration() / 2}, Sites::all);
  render_difference(job, later, compare(job, later), default_top, Style());
  render_comparison_html(job, later, compare(job, later));
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const std::string target = environment("FUZZ_TARGET");
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const ScratchFolder folder;
  const Path file = folder.path() / "app.db";
  try {
    if (target == "cells") {
      const bool killed = size % 2 == 0;
      put(file, sample(killed ? "killed.db" : "job.db"));
      if (killed) put(ring_path(file), sample("killed.db-ring"));
      edit_cells(file, input);
    } else if (target == "snapshot") {
      put(file, input);
    } else {
      put(file, target == "ring" ? sample("killed.db") : input);
      put(ring_path(file), target == "ring" ? input : sample("killed.db-ring"));
    }
    read_in_every_way(file);
  } catch (const Error&) {
    // Refused, as it may be.
  }
  return 0;
}
