#include "tools/output/text/words.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "schema/base/text.hpp"
#include "schema/ledger/spelling.hpp"
#include "tools/analysis/location.hpp"
#include "tools/analysis/thinning.hpp"
#include "tools/output/text/units.hpp"

namespace memtally {
namespace {

std::string completeness(const JobSummary& job, const Style& style) {
  const auto is_foreign = [](const ProcessSummary& process) {
    return !process.record.identity.made_by.empty();
  };
  if (job.complete() && std::ranges::all_of(job.processes, is_foreign)) return "No gap shows in its records.";
  if (job.complete()) {
    const bool running = std::ranges::any_of(
        job.processes, [](const ProcessSummary& process) { return process.record.ended == Ended::running; });
    return style.good(running ? "Recording complete so far." : "Recording complete.");
  }
  if (job.lost_events() == 0) return style.bad("Recording INCOMPLETE.");
  return style.bad(fmt::format("Recording INCOMPLETE: {} lost.", counted(job.lost_events(), "event")));
}

/// A warning that many processes share is given once.
std::string warnings(const JobSummary& job, const Style& style) {
  std::vector<std::string> in_order;
  std::map<std::string, std::vector<std::int64_t>> pids;
  for (const ProcessSummary& process : job.processes) {
    if (process.is_launcher() && &process != &job.worst_process()) continue;
    std::vector<NoticeRecord> all = process.warnings;
    if (const auto until = process.record.detail_until; until && !process.window) {
      all.push_back(
          {fmt::format("the size limit was reached at {}: from then on, launches and freed blocks have "
                       "no rows, though all figures here still count them",
                       human_duration(process.since_start(*until)))});
    }
    for (const NoticeRecord& warning : all) {
      if (pids[warning.message].empty()) in_order.push_back(warning.message);
      pids[warning.message].push_back(process.record.identity.pid);
    }
  }
  std::string text;
  for (const std::string& gap : job.gaps) text += style.warning("Warning: " + printable(gap) + ".") + "\n";
  for (const std::string& message : in_order) {
    const auto& who = pids[message];
    std::string scope =
        who.size() == 1 ? fmt::format(" (pid {})", who.front()) : " (" + counted(who.size(), "process") + ")";
    if (job.processes.size() == 1) scope.clear();
    text += style.warning("Warning" + scope + ": " + printable(message) + ".") + "\n";
  }
  return text;
}

}  // namespace

std::string process_title(const ProcessSummary& process) {
  const ProcessIdentity& who = process.record.identity;
  return fmt::format("{} (pid {}{})", printable(who.program), who.pid,
                     who.rank ? fmt::format(", rank {}", *who.rank) : "");
}

std::string process_ending(const ProcessSummary& process) {
  const ProcessRecord& record = process.record;
  if (!record.identity.made_by.empty()) return "was recorded by " + printable(record.identity.made_by);
  if (record.ended == Ended::running) return "is still running";
  if (record.ended == Ended::detached) return "was left running";
  if (process.ended_out_of_memory)
    return "ended out of memory" + (record.signal ? fmt::format(", by signal {}", *record.signal) : "");
  if (record.signal)
    return fmt::format("was killed by signal {} ({})", *record.signal, ::strsignal(*record.signal));
  if (record.ended == Ended::cut_short) return "was cut short (a kill, _exit or exec)";
  return record.exit_status.value_or(0) == 0 ? "exited normally"
                                             : fmt::format("exited with status {}", *record.exit_status);
}

std::string process_story(const ProcessSummary& process, const Style& style) {
  if (process.record.is_attached) {
    const Time attach = process.since_start(process.record.identity.recording_start);
    return fmt::format("{} was recorded for {}, from {} after its start, and {}.",
                       style.strong(process_title(process)),
                       human_duration(process.duration() - std::min(attach, process.duration())),
                       human_duration(attach), process_ending(process));
  }
  const Failure* fatal = process.fatal_failure();
  const std::uint64_t step =
      fatal != nullptr && !process.record.signal && process.record.identity.made_by.empty()
          ? process.steps.number_at(process.record.identity.start + fatal->record.time)
          : 0;
  return fmt::format("{} {} {} and {}{}.", style.strong(process_title(process)),
                     process.record.ended == Ended::running ? "has run" : "ran",
                     human_duration(process.duration()), process_ending(process),
                     step != 0 && !process.steps.is_estimate() ? " in step " + grouped(step) : "");
}

std::string window_of(const ProcessSummary& process) {
  if (!process.window) return "";
  const Span& span = *process.window;
  return fmt::format("{}{}", from_until(span.from, span.to),
                     span.range.empty() ? "" : ", within the ranges named " + printable(span.range));
}

std::string verdict_on_recording(const JobSummary& job, const Style& style) {
  return " " + completeness(job, style) + "\n" + warnings(job, style);
}

std::string layer_title(Layer layer) {
  return layer == Layer::in_use ? "in use"
         : layer == Layer::idle ? "cached but idle"
                                : std::string(name_of(layer));
}

std::string layer_place(Layer layer, const DeviceSummary* device) {
  if (device == nullptr) return layer == Layer::pinned ? "pinned on the host" : "managed";
  return fmt::format("{}on GPU {}", counts_objects(layer) ? "" : layer_title(layer) + " ", device->record.id);
}

std::string gpu_title(const DeviceRecord& gpu) {
  return fmt::format("GPU {}  {} ({})", gpu.id, printable(gpu.name),
                     gpu.capacity != 0 ? human_bytes(gpu.capacity) : "size unknown");
}

std::string refusal_title(const Failure& failure) {
  return fmt::format("{} refused at {}", failure.record.bytes ? human_bytes(*failure.record.bytes) : "memory",
                     locate(failure.stack).lines.front());
}

std::string sparkline(const std::vector<Bucket>& timeline, std::uint64_t full, Time begin, Time end,
                      std::size_t width) {
  constexpr std::array bars{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  std::string line;
  for (const Bucket& window : resample(timeline, begin, end, width)) {
    const double share = std::min(static_cast<double>(window.high) / static_cast<double>(full), 1.0);
    line += window.high == 0 ? " " : bars.at(static_cast<std::size_t>(share * (bars.size() - 1)));
  }
  return line;
}

}  // namespace memtally
