#include "tools/render/json_report.hpp"

#include <array>
#include <nlohmann/json.hpp>
#include <span>

#include "tools/render/units.hpp"

namespace memtally {
namespace {

using Json = nlohmann::ordered_json;

constexpr int json_format = 1;
constexpr std::array cause_names{"too_large", "limit", "device_full", "host", "unknown"};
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

Json sites_json(std::span<const Site> sites, std::size_t top) {
  return list_of(sites.first(std::min(top, sites.size())), [](const Site& site) -> Json {
    return {{"bytes", site.amount.bytes},
            {"count", site.amount.count},
            {"stack", list_of(site.stack, frame_json)}};
  });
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

Json failure_json(const Failure& failure) {
  return {{"bytes", failure.record.bytes},
          {"api", failure.record.api},
          {"fatal", failure.fatal},
          {"cause", cause_names.at(static_cast<std::size_t>(failure.cause))},
          {"error", failure.record.error},
          {"time_ns", failure.record.time},
          {"device_free_bytes", or_null(failure.record.device_free_bytes)},
          {"stack", list_of(failure.stack, frame_json)}};
}

Json device_json(const DeviceSummary& device, std::size_t top) {
  const DeviceRecord& gpu = device.record;
  return {{"uuid", gpu.uuid},
          {"name", gpu.name},
          {"index", gpu.id},
          {"capacity_bytes", gpu.capacity},
          {"launches", {{"kernels", gpu.kernel_launches}, {"graphs", gpu.graph_launches}}},
          {"allocated", usage_json(device.allocated, top)},
          {"in_use", nullptr},
          {"footprint", nullptr},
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
