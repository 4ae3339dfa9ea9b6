#include "tools/render/json.hpp"

#include "tools/render/frames.hpp"

namespace memtally {

Json frame_json(const Frame& frame) {
  return {{"function", or_null(frame.function)},
          {"file", or_null(frame.file)},
          {"line", frame.line != 0 ? Json(frame.line) : Json()},
          {"module", or_null(frame.module)},
          {"offset", frame.offset}};
}

Json site_json(Amount amount, const Stack& stack) {
  return {{"bytes", amount.bytes},
          {"count", amount.count},
          {"location", locate(stack).lines.front()},
          {"stack", list_of(stack, frame_json)}};
}

Json growth_json(const Growth& growth, const DeviceSummary* device) {
  Json json{{"bytes_per_second", growth.bytes_per_second},
            {"count_per_second", growth.count_per_second},
            {"seconds_until_full", device != nullptr ? or_null(device->seconds_until_full) : Json()},
            {"freed_at_end", growth.was_freed},
            {"estimated", growth.is_estimate}};
  json.update(site_json(growth.site.amount, growth.site.stack));
  return json;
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

std::string json_text(const Json& json, int indent) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace memtally
