// The summaries of a job as flat tables. docs/fleet.md describes their columns.
#include "schema/ledger/spelling.hpp"
#include "tools/analysis/leaks.hpp"
#include "tools/analysis/thinning.hpp"
#include "tools/output/export/formats.hpp"
#include "tools/output/export/table_writer.hpp"

namespace memtally {
namespace {

/// This is enough for a chart, and keeps the timelines of a large fleet small.
constexpr std::size_t buckets_in_a_timeline = 200;
constexpr Time nanoseconds_in_a_microsecond = 1000;

struct ProcessRow {
  const ProcessSummary& process;
  const DeviceSummary* device;  ///< This is null for a process that used no GPU.
};

template <class Value>
TableColumn<ProcessRow> of_process(const char* name, const char* type, Value value) {
  return {name, type, [value](const ProcessRow& row) { return Json(value(row.process)); }};
}

template <class Value>
TableColumn<ProcessRow> of_gpu(const char* name, const char* type, Value value) {
  return {name, type, [value](const ProcessRow& row) {
            return row.device != nullptr ? Json(value(*row.device)) : Json();
          }};
}

/// Returns the smallest card that is sure to do, as the job ran or under the best setting. Without a replay
/// that holds, it is the footprint in which the job did run. It is unknown for a job that did not get to its
/// end.
Json needs_of(const ProcessRow& row, bool with_best_setting) {
  const DeviceSummary* device = row.device;
  const ProcessRecord& record = row.process.record;
  if (device == nullptr) return nullptr;
  if (device->fit && device->fit->standing == Fit::Standing::sound) {
    const FitOption* better = with_best_setting ? better_option(device->fit->options) : nullptr;
    return (better != nullptr ? *better : device->fit->options.front()).needs;
  }
  const bool is_whole = record.ended == Ended::exit && !record.is_attached &&
                        !row.process.ended_out_of_memory && row.process.complete() && !row.process.window;
  if (device->fit) return or_null(device->fit->most_need);
  return is_whole && device->footprint ? Json(device->footprint->peak_bytes) : Json();
}

Json best_setting_of(const DeviceSummary& device) {
  if (!device.fit || device.fit->standing != Fit::Standing::sound) return nullptr;
  const FitOption* better = better_option(device.fit->options);
  return better != nullptr ? Json(better->setting) : Json();
}

Json growth_on(const ProcessRow& row) {
  double bytes_per_second = 0;
  for (const Finding& finding : growing_sites(row.process)) {
    if (finding.device == row.device) bytes_per_second += finding.growth->bytes_per_second;
  }
  return bytes_per_second != 0 || row.process.blind_spots.empty() ? Json(bytes_per_second) : Json();
}

std::vector<TableColumn<ProcessRow>> process_columns() {
  using Process = const ProcessSummary&;
  using Gpu = const DeviceSummary&;
  return {
      of_process("world_size", column::integer,
                 [](Process each) { return or_null(each.record.identity.world_size); }),
      of_process("host", column::text, [](Process each) { return each.record.identity.host; }),
      of_process("program", column::text, [](Process each) { return each.record.identity.program; }),
      of_process("command", column::text, [](Process each) { return each.record.identity.command; }),
      of_process("started", column::timestamp,
                 [](Process each) { return each.record.identity.start / nanoseconds_in_a_microsecond; }),
      of_process("duration_ns", column::integer, [](Process each) { return each.duration(); }),
      of_process("ended", column::text, [](Process each) { return name_of(each.record.ended); }),
      of_process("exit_status", column::integer,
                 [](Process each) { return or_null(each.record.exit_status); }),
      of_process("out_of_memory", column::boolean, [](Process each) { return each.ended_out_of_memory; }),
      of_process("complete", column::boolean, [](Process each) { return each.complete(); }),
      of_process("launcher", column::boolean, [](Process each) { return each.is_launcher(); }),
      of_process("steps", column::integer,
                 [](Process each) { return each.step_count() != 0 ? Json(each.step_count()) : Json(); }),
      of_gpu("device", column::integer, [](Gpu gpu) { return gpu.record.id; }),
      of_gpu("gpu_uuid", column::text, [](Gpu gpu) { return gpu.record.uuid; }),
      of_gpu("gpu_name", column::text, [](Gpu gpu) { return gpu.record.name; }),
      of_gpu("capacity_bytes", column::integer,
             [](Gpu gpu) { return gpu.record.capacity != 0 ? Json(gpu.record.capacity) : Json(); }),
      of_gpu("footprint_peak_bytes", column::integer,
             [](Gpu gpu) { return gpu.footprint ? Json(gpu.footprint->peak_bytes) : Json(); }),
      of_gpu("allocated_peak_bytes", column::integer, [](Gpu gpu) { return gpu.allocated.peak_bytes; }),
      of_gpu("in_use_peak_bytes", column::integer,
             [](Gpu gpu) { return gpu.in_use ? Json(gpu.in_use->peak_bytes) : Json(); }),
      {"needs_bytes", column::integer, [](const ProcessRow& row) { return needs_of(row, false); }},
      {"best_needs_bytes", column::integer, [](const ProcessRow& row) { return needs_of(row, true); }},
      of_gpu("best_setting", column::text, best_setting_of),
      {"growth_bytes_per_second", column::real, growth_on},
  };
}

void write_processes(const JobSummary& job, Sink& sink) {
  TableWriter table(sink, "processes", process_columns());
  for (const ProcessSummary& process : job.processes) {
    if (process.devices.empty()) table.write(process, {process, nullptr});
    for (const DeviceSummary& device : process.devices) table.write(process, {process, &device});
  }
}

struct SiteRow {
  const LayerView& view;
  const SiteFigures& figures;
  PlaceCells place;
};

void write_site_table(const JobSummary& job, std::optional<Layer> layer, Sink& sink) {
  using Row = const SiteRow&;
  const auto is_innermost = [](Row row) {
    const DeviceSummary* device = row.view.device;
    return row.view.layer == Layer::in_use ||
           (row.view.layer == Layer::allocated && !device->feeds_cache(row.figures.site));
  };
  TableWriter table(
      sink, "sites",
      with_place<SiteRow>({
          {"device", column::integer, [](Row row) { return device_cell(row.view.device); }},
          {"layer", column::text, [](Row row) { return name_of(row.view.layer); }},
          {"innermost", column::boolean, is_innermost},
          {"bytes_at_peak", column::integer, [](Row row) { return row.figures.at_peak.bytes; }},
          {"count_at_peak", column::integer, [](Row row) { return row.figures.at_peak.count; }},
          {"total_bytes", column::integer, [](Row row) { return row.figures.site.amount.bytes; }},
          {"count", column::integer, [](Row row) { return row.figures.site.amount.count; }},
          {"live_at_end_bytes", column::integer, [](Row row) { return row.figures.live.bytes; }},
      }));
  for (const ProcessSummary& process : job.processes) {
    for (const LayerView& view : process.layers()) {
      if (layer.value_or(view.layer) != view.layer) continue;
      for (const SiteFigures& figures : view.usage.sites)
        table.write(process, {view, figures, PlaceCells(figures.site.stack)});
    }
  }
}

struct TimelineRow {
  const DeviceSummary& device;
  Layer layer;
  Bucket bucket;
};

void write_timelines(const JobSummary& job, Sink& sink) {
  using Row = const TimelineRow&;
  TableWriter<TimelineRow> table(
      sink, "timelines",
      {
          {"device", column::integer, [](Row row) { return row.device.record.id; }},
          {"layer", column::text, [](Row row) { return name_of(row.layer); }},
          {"start_ns", column::integer, [](Row row) { return row.bucket.start; }},
          {"low_bytes", column::integer, [](Row row) { return row.bucket.low; }},
          {"high_bytes", column::integer, [](Row row) { return row.bucket.high; }},
          {"last_bytes", column::integer, [](Row row) { return row.bucket.last; }},
      });
  for (const ProcessSummary& process : job.processes) {
    for (const DeviceSummary& device : process.devices) {
      const auto write = [&](Layer layer, const std::vector<Bucket>& timeline) {
        const bool is_short = timeline.size() <= buckets_in_a_timeline;
        for (const Bucket& bucket :
             is_short ? timeline
                      : resample(timeline, timeline.front().start, process.end(), buckets_in_a_timeline))
          table.write(process, {device, layer, bucket});
      };
      if (device.footprint) write(Layer::footprint, device.footprint->timeline);
      write(Layer::allocated, device.allocated.timeline);
      if (device.in_use) write(Layer::in_use, device.in_use->timeline);
    }
  }
}

struct RefusalRow {
  const DeviceSummary* device;
  const Failure& failure;
  PlaceCells place;
};

void write_refusals(const JobSummary& job, Sink& sink) {
  using Row = const RefusalRow&;
  TableWriter table(sink, "refusals",
                    with_place<RefusalRow>({
                        {"device", column::integer, [](Row row) { return device_cell(row.device); }},
                        {"time_ns", column::integer, [](Row row) { return row.failure.record.time; }},
                        {"bytes", column::integer, [](Row row) { return or_null(row.failure.record.bytes); }},
                        {"count", column::integer, [](Row row) { return row.failure.record.count; }},
                        {"api", column::text, [](Row row) { return row.failure.record.api; }},
                        {"cause", column::text, [](Row row) { return name_of(row.failure.cause); }},
                        {"fatal", column::boolean, [](Row row) { return row.failure.fatal; }},
                        {"recovered", column::boolean, [](Row row) { return row.failure.recovered; }},
                    }));
  for (const ProcessSummary& process : job.processes) {
    for (const Failure& failure : process.failures)
      table.write(process, {nullptr, failure, PlaceCells(failure.stack)});
    for (const DeviceSummary& device : process.devices) {
      for (const Failure& failure : device.failures)
        table.write(process, {&device, failure, PlaceCells(failure.stack)});
    }
  }
}

}  // namespace

void export_tables(const JobSummary& job, const ExportChoice& choice, Sink& sink) {
  write_processes(job, sink);
  write_site_table(job, choice.layer, sink);
  write_timelines(job, sink);
  write_refusals(job, sink);
}

}  // namespace memtally
