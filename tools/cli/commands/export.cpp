#include <algorithm>

#include "schema/ledger/spelling.hpp"
#include "tools/cli/commands/commands.hpp"
#include "tools/output/export/exports.hpp"

namespace memtally {
namespace {

bool has_in_use(const ProcessSummary& process) {
  return std::ranges::any_of(process.devices,
                             [](const DeviceSummary& device) { return device.in_use.has_value(); });
}

/// The file cannot say what it lacks.
void tell_warnings(const JobSummary& job, bool needs_rows) {
  std::set<std::string> told(job.gaps.begin(), job.gaps.end());
  for (const ProcessSummary& process : job.processes) {
    for (const NoticeRecord& warning : process.warnings) told.insert(warning.message);
    if (needs_rows && process.record.detail_until)
      told.insert("blocks that were taken and freed after the size limit was reached have no rows");
  }
  if (!job.complete()) tell("the recording is INCOMPLETE");
  for (const std::string& message : told) tell(message);
}

}  // namespace

int export_command(const Query& query, const ExportOptions& options) {
  const bool is_profile = options.format == "pprof" || options.format == "folded";
  if (!is_profile && !options.measure.empty()) throw Error("--measure is for pprof and folded");
  if (options.format == "perfetto" && !options.layer.empty())
    throw Error("a trace holds all layers, so --layer is not for perfetto");
  Sink sink(options.output);
  const Inputs inputs = open_inputs(query.files);
  const JobSummary job = summarise(inputs, query.filter, is_profile ? Sites::all : Sites::notable);
  tell_warnings(job, options.format == "csv");

  const std::optional<Layer> layer = layer_named(options.layer);
  const bool sees_inside = std::ranges::any_of(job.processes, has_in_use);
  if (layer == Layer::in_use && !sees_inside) throw Error("the recording has no in-use layer");
  if (is_profile && !layer && sees_inside)
    tell("this is the in-use layer; --layer allocated gives the driver's blocks");
  const ProfileChoice choice{layer.value_or(sees_inside ? Layer::in_use : Layer::allocated),
                             options.measure == "total"  ? Measure::total
                             : options.measure == "live" ? Measure::live
                                                         : Measure::peak};
  if (options.format == "perfetto") export_perfetto(job, sink);
  if (options.format == "pprof") export_pprof(job, choice, sink);
  if (options.format == "folded") export_folded(job, choice, sink);
  if (options.format == "csv") export_csv(job, layer, sink);
  sink.finish();
  return 0;
}

}  // namespace memtally
