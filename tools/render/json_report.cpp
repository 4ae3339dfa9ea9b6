#include "tools/render/json_report.hpp"

#include <array>

#include "schema/spelling.hpp"
#include "tools/render/advice.hpp"
#include "tools/render/json.hpp"
#include "tools/render/units.hpp"

namespace memtally {
namespace {

constexpr std::array cause_names{"too_large", "fragmentation", "limit", "device_full", "host", "unknown"};
constexpr std::array ending_names{"exit", "cut_short", "running"};

Json churn_json(const ChurnSite& churn) {
  Json json{{"call_time_ns", churn.call_time != 0 ? Json(churn.call_time) : Json()}};
  json.update(site_json(churn.site.amount, churn.site.stack));
  return json;
}

Json growing_json(const Usage& usage, std::size_t top, const DeviceSummary* device) {
  return first_of(usage.growing, top, [&](const Growth& growth) { return growth_json(growth, device); });
}

/// `device` is given for the layers that can fill it.
Json usage_json(const Usage& usage, std::size_t top, const DeviceSummary* device = nullptr) {
  return {{"peak_bytes", usage.peak_bytes},
          {"peak_time_ns", usage.peak_time},
          {"total_bytes", usage.total.bytes},
          {"count", usage.total.count},
          {"live_at_end_bytes", usage.live_at_end.bytes},
          {"peak_sites", first_of(usage.peak_sites, top,
                                  [](const Site& site) { return site_json(site.amount, site.stack); })},
          {"growing", growing_json(usage, top, device)},
          {"churn", first_of(usage.churn, top, churn_json)}};
}

Json objects_json(const Usage& usage, std::size_t top, const DeviceSummary& device,
                  const ProcessRecord& process) {
  if (process.first_format < 2 || !process.identity.made_by.empty()) return nullptr;
  return {{"count", usage.total.count},
          {"live_at_end_count", usage.live_at_end.count},
          {"growing", growing_json(usage, top, &device)}};
}

Json launch_json(const LaunchNearPeak& launch) { return {{"name", launch.name}, {"time_ns", launch.time}}; }

Json window_json(const std::optional<Span>& window) {
  if (!window) return nullptr;
  return {{"from_ns", window->from}, {"to_ns", window->to}, {"range", or_null(window->range)}};
}

Json part_json(const PartSummary& part) {
  Json json{{"kind", name_of(part.kind)},
            {"name", part.name},
            {"bytes", part.bytes},
            {"estimated", part.estimated}};
  if (part.kind == PartKind::code) json["loading"] = part.eager ? "eager" : "lazy";
  if (part.kind == PartKind::local_memory) json["per_thread_bytes"] = part.per_thread;
  if (!part.stack.empty()) json["stack"] = list_of(part.stack, frame_json);
  return json;
}

Json footprint_json(const std::optional<FootprintSummary>& footprint) {
  if (!footprint) return nullptr;
  return {{"peak_bytes", footprint->peak_bytes},
          {"peak_time_ns", footprint->peak_time},
          {"live_at_end_bytes", footprint->at_end_bytes},
          {"estimated", footprint->estimated},
          {"parts", list_of(footprint->parts, part_json)}};
}

Json holders_json(const Failure& failure) {
  if (!failure.own_parts) return nullptr;
  const auto part_without_stack = [](const PartSummary& part) {
    return part_json({part.kind, part.name, part.bytes, part.estimated, {}, part.per_thread, part.eager});
  };
  const auto holder_json = [](const Holder& other) -> Json {
    return {{"pid", other.pid},
            {"bytes", other.bytes},
            {"recorded", other.program.has_value()},
            {"estimated", other.estimated}};
  };
  return {{"parts", list_of(*failure.own_parts, part_without_stack)},
          {"processes", list_of(failure.others, holder_json)},
          {"other_bytes", or_null(failure.unaccounted_bytes)}};
}

Json cache_json(const Failure& failure) {
  if (!failure.cache) return nullptr;
  const auto pin_json = [](const Pin& pin) {
    Json json = site_json(pin.site.amount, pin.site.stack);
    json["idle_bytes"] = pin.idle_bytes;
    return json;
  };
  return {{"in_use_bytes", failure.cache->in_use_bytes},
          {"idle_bytes", failure.cache->idle_bytes},
          {"largest_idle_bytes", failure.cache->largest_idle_bytes},
          {"pinned_by", list_of(failure.pins, pin_json)}};
}

Json failure_json(const Failure& failure) {
  return {{"bytes", or_null(failure.record.bytes)},
          {"api", failure.record.api},
          {"purpose", name_of(failure.record.purpose)},
          {"name", or_null(failure.record.name)},
          {"fatal", failure.fatal},
          {"recovered", failure.recovered},
          {"cause", cause_names.at(static_cast<std::size_t>(failure.cause))},
          {"error", failure.record.error},
          {"time_ns", failure.record.time},
          {"device_free_bytes", or_null(failure.record.device_free_bytes)},
          {"held_by", holders_json(failure)},
          {"cache", cache_json(failure)},
          {"advice", list_of(failure.advice, sentences_for)},
          {"stack", list_of(failure.stack, frame_json)}};
}

Json in_use_json(const DeviceSummary& device, std::size_t top) {
  if (!device.in_use) return nullptr;
  Json json = usage_json(*device.in_use, top, &device);
  json["pools"] = device.pools;
  json["idle"] = {{"peak_bytes", device.idle.peak_bytes},
                  {"peak_time_ns", device.idle.peak_time},
                  {"live_at_end_bytes", device.idle.live_at_end.bytes}};
  return json;
}

Json range_json(const RangeSummary& range, const DeviceSummary& device) {
  const auto figures = [](const RangeUsage& usage) -> Json {
    return {{"peak_bytes", usage.peak_bytes}, {"net_bytes", usage.net_bytes}};
  };
  return {{"name", range.name},
          {"count", range.count},
          {"allocated", figures(range.allocated)},
          {"in_use", device.in_use ? figures(range.in_use) : Json()}};
}

Json device_json(const DeviceSummary& device, std::size_t top, const ProcessRecord& process) {
  const DeviceRecord& gpu = device.record;
  return {{"uuid", gpu.uuid},
          {"name", gpu.name},
          {"index", gpu.id},
          {"capacity_bytes", gpu.capacity != 0 ? Json(gpu.capacity) : Json()},
          {"launches", {{"kernels", or_null(gpu.kernel_launches)}, {"graphs", or_null(gpu.graph_launches)}}},
          {"launches_at_peak", list_of(device.launches_at_peak, launch_json)},
          {"allocated", usage_json(device.allocated, top, &device)},
          {"in_use", in_use_json(device, top)},
          {"ranges",
           list_of(device.ranges, [&](const RangeSummary& range) { return range_json(range, device); })},
          {"footprint", footprint_json(device.footprint)},
          {"advice", list_of(device.advice, sentences_for)},
          {"static", usage_json(device.statics, top)},
          {"imported", usage_json(device.imported, top)},
          {"graphs", objects_json(device.graphs, top, device, process)},
          {"modules", objects_json(device.modules, top, device, process)},
          {"failures", list_of(device.failures, failure_json)}};
}

Json process_json(const ProcessSummary& process, std::size_t top) {
  const ProcessRecord& record = process.record;
  const ProcessIdentity& who = record.identity;
  return {{"pid", who.pid},
          {"host", who.host},
          {"rank", or_null(who.rank)},
          {"command", who.command},
          {"started", iso_8601(who.start)},
          {"duration_ns", process.duration()},
          {"detail_until_ns", record.detail_until ? Json(process.since_start(*record.detail_until)) : Json()},
          {"ended", ending_names.at(static_cast<std::size_t>(record.ended))},
          {"exit_status", or_null(record.exit_status)},
          {"signal", or_null(record.signal)},
          {"complete", process.complete()},
          {"made_by", or_null(who.made_by)},
          {"window", window_json(process.window)},
          {"pinned", usage_json(process.pinned, top)},
          {"managed", usage_json(process.managed, top)},
          {"devices", list_of(process.devices,
                              [&](const DeviceSummary& each) { return device_json(each, top, record); })},
          {"failures", list_of(process.failures, failure_json)}};
}

Json gpu_json(const GpuSummary& gpu) {
  return {{"uuid", gpu.uuid},
          {"name", gpu.name},
          {"allocated_peak_bytes", gpu.peak_bytes},
          {"estimated", gpu.estimated}};
}

}  // namespace

std::string render_json(const JobSummary& job, std::size_t top) {
  const Json report{{"format", json_format},
                    {"complete", job.complete()},
                    {"lost_events", job.lost_events()},
                    {"warnings", warnings_json(job)},
                    {"gpus", list_of(job.gpus, gpu_json)},
                    {"processes", list_of(job.processes, [&](const ProcessSummary& each) {
                       return process_json(each, top);
                     })}};
  return json_text(report);
}

}  // namespace memtally
