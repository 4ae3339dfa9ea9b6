#include <algorithm>

#include <fmt/format.h>

#include "schema/ledger/spelling.hpp"
#include "tools/cli/commands/commands.hpp"
#include "tools/open/replays.hpp"
#include "tools/output/export/formats.hpp"

namespace memtally {
namespace {

bool has_in_use(const ProcessSummary& process) {
  return std::ranges::any_of(process.devices,
                             [](const DeviceSummary& device) { return device.in_use.has_value(); });
}

/// Prints the warnings on stderr, since the exported formats have no place for them.
void tell_warnings(const JobSummary& job, bool exports_each_block) {
  std::set<std::string> warnings(job.gaps.begin(), job.gaps.end());
  for (const ProcessSummary& process : job.processes) {
    for (const NoticeRecord& warning : process.warnings) warnings.insert(warning.message);
    if (exports_each_block && process.record.detail_until)
      warnings.insert(
          "blocks that were taken and freed after the recording reached --max-size are not exported");
  }
  if (!job.complete()) tell("the recording is INCOMPLETE");
  for (const std::string& message : warnings) tell(message);
}

/// Throws if an option was given that the format has no use for.
void check_options_fit(const ExportFormat& format, const ExportOptions& options) {
  if (format.content != ExportContent::sites && !options.measure.empty()) {
    std::vector<const char*> names;
    for (const ExportFormat& each : export_formats()) {
      if (each.content == ExportContent::sites) names.push_back(each.name);
    }
    throw Error(fmt::format("--measure is for {}", fmt::join(names, " and ")));
  }
  if (format.content == ExportContent::timelines && !options.layer.empty())
    throw Error(fmt::format("a trace holds all layers, so --layer is not for {}", format.name));
}

ExportChoice choice_for(const ExportFormat& format, const ExportOptions& options, const JobSummary& job) {
  ExportChoice choice{.layer = layer_named(options.layer)};
  if (options.measure == "total") choice.measure = Measure::total;
  if (options.measure == "live") choice.measure = Measure::live;

  const bool knows_in_use = std::ranges::any_of(job.processes, has_in_use);
  if (choice.layer == Layer::in_use && !knows_in_use) throw Error("the recording has no in-use layer");
  if (format.content == ExportContent::sites && !choice.layer) {
    choice.layer = knows_in_use ? Layer::in_use : Layer::allocated;
    if (knows_in_use) tell("this is the in-use layer; --layer allocated gives the driver's blocks");
  }
  return choice;
}

}  // namespace

int export_command(const Query& query, const ExportOptions& options) {
  // The parser has accepted only names from this table.
  const ExportFormat& format = *std::ranges::find(export_formats(), options.format, &ExportFormat::name);
  check_options_fit(format, options);

  Sink sink(options.output);
  const bool is_summary = format.content == ExportContent::summaries;
  const Sites sites = is_summary || format.content == ExportContent::sites ? Sites::all : Sites::notable;
  JobSummary job = summarise(open_inputs(query.files), query.filter, sites);
  if (is_summary) std::ranges::for_each(job.processes, add_brief_replays);
  tell_warnings(job, format.content == ExportContent::blocks);
  format.write(job, choice_for(format, options, job), sink);
  sink.finish();
  return 0;
}

}  // namespace memtally
