#include "tools/output/json/json_live.hpp"

#include "schema/ledger/spelling.hpp"
#include "tools/analysis/leaks.hpp"
#include "tools/analysis/live_lines.hpp"
#include "tools/analysis/location.hpp"
#include "tools/output/json/json.hpp"
#include "tools/output/text/growth_words.hpp"
#include "tools/output/text/units.hpp"

namespace memtally {
namespace {

Json live_layer_json(const Usage& usage, std::size_t top) {
  const auto line_json = [](const LiveLine& line) -> Json {
    return {{"bytes", line.amount.bytes}, {"count", line.amount.count}, {"location", line.location}};
  };
  return {{"bytes", usage.live_at_end.bytes},
          {"peak_bytes", usage.peak_bytes},
          {"sites", list_of(live_lines(usage, top), line_json)}};
}

Json live_device_json(const DeviceSummary& device, std::size_t top) {
  const auto& footprint = device.footprint;
  return {{"uuid", device.record.uuid},
          {"name", device.record.name},
          {"index", device.record.id},
          {"capacity_bytes", device.record.capacity != 0 ? Json(device.record.capacity) : Json()},
          {"footprint", footprint ? Json{{"bytes", footprint->at_end_bytes},
                                         {"peak_bytes", footprint->peak_bytes},
                                         {"estimated", footprint->estimated}}
                                  : Json()},
          {"allocated", live_layer_json(device.allocated, top)},
          {"in_use", device.in_use ? live_layer_json(*device.in_use, top) : Json()},
          {"seconds_until_full", or_null(device.seconds_until_full)},
          {"refusals", count_of(device.failures)}};
}

Json live_growth_json(const Finding& finding) {
  const Growth& growth = *finding.growth;
  return {{"device", finding.device != nullptr ? Json(finding.device->record.id) : Json()},
          {"layer", name_of(finding.layer)},
          {"cause", cause_name(growth.kind)},
          {"bytes", growth.site.amount.bytes},
          {"bytes_per_second", growth.bytes_per_second},
          {"location", locate(growth.site.stack).lines.front()},
          {"verdict", growth_claim(growth)}};
}

Json live_process_json(const ProcessSummary& process, std::size_t top) {
  const ProcessIdentity& who = process.record.identity;
  return {{"pid", who.pid},
          {"host", who.host},
          {"rank", or_null(who.rank)},
          {"command", who.command},
          {"duration_ns", process.duration()},
          {"ended", name_of(process.record.ended)},
          {"blind_spots", process.blind_spots},
          {"growing", first_of(growing_sites(process), top, live_growth_json)},
          {"devices",
           list_of(process.devices, [&](const DeviceSummary& each) { return live_device_json(each, top); })}};
}

std::string line_with(bool is_complete, std::uint64_t lost_events, const Json& warnings,
                      const Json& processes) {
  constexpr int on_one_line = -1;
  return json_text({{"format", json_format},
                    {"time", iso_8601(now())},
                    {"complete", is_complete},
                    {"lost_events", lost_events},
                    {"warnings", warnings},
                    {"processes", processes}},
                   on_one_line);
}

}  // namespace

std::string live_json_line(const JobSummary& job, std::size_t top) {
  return line_with(
      job.complete(), job.lost_events(), warnings_json(job),
      list_of(job.processes, [&](const ProcessSummary& each) { return live_process_json(each, top); }));
}

std::string waiting_json_line(const std::string& reason) {
  return line_with(false, 0, Json::array({reason}), Json::array());
}

}  // namespace memtally
