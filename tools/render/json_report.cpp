#include "tools/render/json_report.hpp"

#include <array>
#include <nlohmann/json.hpp>
#include <span>

#include "schema/footprint_store.hpp"
#include "tools/analysis/footprint.hpp"
#include "tools/render/advice.hpp"
#include "tools/render/frames.hpp"
#include "tools/render/units.hpp"

namespace memtally {
namespace {

using Json = nlohmann::ordered_json;

constexpr int json_format = 1;
constexpr std::array cause_names{"too_large", "fragmentation", "limit", "device_full", "host", "unknown"};
constexpr std::array ending_names{"exit", "cut_short", "running"};

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

template <class Range, class Render>
Json list_of(const Range& items, Render render) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(render(item));
  return list;
}

Json frame_json(const Frame& frame) {
  return {{"function", or_null(frame.function)},
          {"file", or_null(frame.file)},
          {"line", frame.line != 0 ? Json(frame.line) : Json()},
          {"module", or_null(frame.module)},
          {"offset", frame.offset}};
}

Json site_json(const Site& site) {
  return {{"bytes", site.amount.bytes},
          {"count", site.amount.count},
          {"location", locate(site.stack).lines.front()},
          {"stack", list_of(site.stack, frame_json)}};
}

Json sites_json(std::span<const Site> sites, std::size_t top) {
  return list_of(sites.first(std::min(top, sites.size())), site_json);
}

Json usage_json(const Usage& usage, std::size_t top) {
  return {{"peak_bytes", usage.peak_bytes},
          {"peak_time_ns", usage.peak_time},
          {"total_bytes", usage.total.bytes},
          {"count", usage.total.count},
          {"live_at_end_bytes", usage.live_at_end.bytes},
          {"peak_sites", sites_json(usage.peak_sites, top)},
          {"growing", sites_json(usage.growing, top)}};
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
    Json json = site_json(pin.site);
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
  Json json = usage_json(*device.in_use, top);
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

Json device_json(const DeviceSummary& device, std::size_t top) {
  const DeviceRecord& gpu = device.record;
  return {{"uuid", gpu.uuid},
          {"name", gpu.name},
          {"index", gpu.id},
          {"capacity_bytes", gpu.capacity},
          {"launches", {{"kernels", gpu.kernel_launches}, {"graphs", gpu.graph_launches}}},
          {"allocated", usage_json(device.allocated, top)},
          {"in_use", in_use_json(device, top)},
          {"ranges",
           list_of(device.ranges, [&](const RangeSummary& range) { return range_json(range, device); })},
          {"footprint", footprint_json(device.footprint)},
          {"advice", list_of(device.advice, sentences_for)},
          {"static", usage_json(device.statics, top)},
          {"imported", usage_json(device.imported, top)},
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
          {"pinned", usage_json(process.pinned, top)},
          {"managed", usage_json(process.managed, top)},
          {"devices",
           list_of(process.devices, [&](const DeviceSummary& each) { return device_json(each, top); })},
          {"failures", list_of(process.failures, failure_json)}};
}

Json gpu_json(const GpuSummary& gpu) {
  return {{"uuid", gpu.uuid},
          {"name", gpu.name},
          {"allocated_peak_bytes", gpu.peak_bytes},
          {"estimated", gpu.estimated}};
}

Json warnings_json(const JobSummary& job) {
  Json warnings = job.gaps;
  for (const ProcessSummary& process : job.processes) {
    const std::string scope =
        job.processes.size() > 1 ? "pid " + std::to_string(process.record.identity.pid) + ": " : "";
    for (const NoticeRecord& warning : process.warnings) warnings.push_back(scope + warning.message);
  }
  return warnings;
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
  // ASCII only, so that no name can act on a terminal; bytes that are not UTF-8 become U+FFFD.
  return report.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace memtally
