#include "tools/output/json/json.hpp"

#include <array>

namespace memtally {

const char* name_of(Cause cause) {
  constexpr std::array names{"too_large", "fragmentation", "limit", "device_full", "host", "unknown"};
  return names.at(static_cast<std::size_t>(cause));
}

const char* name_of(Ended ended) {
  constexpr std::array names{"exit", "cut_short", "running", "detached"};
  return names.at(static_cast<std::size_t>(ended));
}

Json frame_json(const Frame& frame) {
  return {{"function", or_null(frame.function)},
          {"file", or_null(frame.file)},
          {"line", frame.line != 0 ? Json(frame.line) : Json()},
          {"module", or_null(frame.module)},
          {"offset", frame.offset}};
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
