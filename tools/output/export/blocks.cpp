#include <unordered_map>

#include "schema/ledger/spelling.hpp"
#include "tools/output/export/each_block.hpp"
#include "tools/output/export/formats.hpp"
#include "tools/output/export/table_writer.hpp"

namespace memtally {
namespace {

struct BlockRow {
  const ProcessSummary& process;
  const Activity& block;
  const std::string& name;
  const PlaceCells& place;
};

std::vector<TableColumn<BlockRow>> block_columns() {
  using Row = const BlockRow&;
  return with_place<BlockRow>({
      {"device", column::integer,
       [](Row row) { return is_per_gpu(row.block.layer) ? Json(row.block.device) : Json(); }},
      {"layer", column::text, [](Row row) { return name_of(row.block.layer); }},
      {"address", column::integer, [](Row row) { return row.block.address; }},
      {"bytes", column::integer, [](Row row) { return row.block.bytes; }},
      {"start_ns", column::integer, [](Row row) { return row.process.since_start(row.block.start); }},
      {"end_ns", column::integer,
       [](Row row) { return row.block.end != 0 ? Json(row.process.since_start(row.block.end)) : Json(); }},
      {"name", column::text, [](Row row) { return or_null(row.name); }},
  });
}

}  // namespace

void export_blocks(const JobSummary& job, const ExportChoice& choice, Sink& sink) {
  TableWriter table(sink, "blocks", block_columns());
  for (const ProcessSummary& process : job.processes) {
    process.source->read([&](const Recording& recording) {
      StackReader stacks(recording);
      std::unordered_map<StackId, PlaceCells> places;
      std::unordered_map<TextId, std::string> names;
      for_each_exported_block(recording, process, choice.layer, [&](const Activity& block) {
        if (!places.contains(block.stack)) places.emplace(block.stack, stacks.read(block.stack));
        if (!names.contains(block.name)) names[block.name] = recording.text(block.name);
        table.write(process, {process, block, names[block.name], places.at(block.stack)});
      });
    });
  }
}

}  // namespace memtally
