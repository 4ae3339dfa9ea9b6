#include <fmt/format.h>

#include <algorithm>

#include "schema/base/text.hpp"
#include "schema/ledger/spelling.hpp"
#include "tools/analysis/frames.hpp"
#include "tools/analysis/location.hpp"
#include "tools/output/export/each_block.hpp"
#include "tools/output/export/formats.hpp"

namespace memtally {
namespace {

/// A spreadsheet would run a cell that starts like a formula, and splits at a semicolon in some languages.
std::string cell(std::string_view value) {
  std::string text = printable(value);
  if (const std::string_view start = trimmed(text);
      !start.empty() && std::string_view("=+-@").find(start.front()) != std::string_view::npos)
    text.insert(0, "'");
  if (text.find_first_of(",;\"") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

std::string place_cells(const Stack& stack) {
  const Frame frame = stack.empty() ? Frame{} : leading_frame(stack);
  return fmt::format("{},{},{},{}", cell(frame.function), cell(frame.file),
                     frame.line != 0 ? std::to_string(frame.line) : "", cell(locate(stack).lines.front()));
}

void export_process(const Recording& recording, const ProcessSummary& process, std::optional<Layer> layer,
                    Sink& sink) {
  const ProcessRecord& record = process.record;
  const std::string who = fmt::format("{},{}", record.identity.pid,
                                      record.identity.rank ? std::to_string(*record.identity.rank) : "");
  StackReader stacks(recording);
  std::unordered_map<StackId, std::string> places;
  std::unordered_map<TextId, std::string> names;
  for_each_exported_block(recording, process, layer, [&](const Activity& block) {
    const bool is_on_gpu = is_per_gpu(block.layer);
    const Time start = process.since_start(block.start);
    const Time end = process.since_start(block.end);
    if (!places.contains(block.stack)) places[block.stack] = place_cells(stacks.read(block.stack));
    if (!names.contains(block.name)) names[block.name] = cell(recording.text(block.name));
    sink.write(fmt::format("{},{},{},{:#x},{},{},{},{},{}\n", who,
                           is_on_gpu ? std::to_string(block.device) : "", name_of(block.layer), block.address,
                           block.bytes, start, block.end != 0 ? std::to_string(end) : "", names[block.name],
                           places[block.stack]));
  });
}

}  // namespace

void export_csv(const JobSummary& job, const ExportChoice& choice, Sink& sink) {
  sink.write("pid,rank,device,layer,address,bytes,start_ns,end_ns,name,function,file,line,location\n");
  for (const ProcessSummary& process : job.processes)
    process.source->read(
        [&](const Recording& recording) { export_process(recording, process, choice.layer, sink); });
}

}  // namespace memtally
