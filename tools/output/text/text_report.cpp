#include "tools/output/text/text_report.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "schema/base/text.hpp"
#include "tools/analysis/leaks.hpp"
#include "tools/output/text/text_footprint.hpp"
#include "tools/output/text/text_process.hpp"
#include "tools/output/text/text_verdict.hpp"
#include "tools/output/text/units.hpp"
#include "tools/output/text/words.hpp"

namespace memtally {
namespace {

std::string short_uuid(const std::string& uuid) { return printable(uuid.substr(0, 12)); }

std::string detail(const ProcessSummary& process, std::size_t top, const Style& style) {
  std::string text = process_detail(process, top, style);
  if (process.window) return style.strong("All figures are " + window_of(process) + ".") + "\n" + text;
  if (!text.empty()) return text;
  return process.complete() ? "\nIt started CUDA, but took no memory and launched nothing.\n"
                            : "\nIts memory use is unknown.\n";
}

std::string process_table(const JobSummary& job, const Style& style) {
  const std::string& first_host = job.processes.front().record.identity.host;
  const bool many_hosts = std::ranges::any_of(job.processes, [&](const ProcessSummary& process) {
    return process.record.identity.host != first_host;
  });

  // With CUDA_VISIBLE_DEVICES, each process may call another GPU 0.
  const bool many_gpus = job.gpus.size() > 1;
  const auto row = [&](const auto&... cells) {
    return fmt::format(fmt::runtime(many_gpus ? "{:>9}{:>6}  {:<20}{:>17}{:>12}{:>12}{:>12}{:>12}  {}"
                                              : "{:>9}{:>6}  {:<20}{:>4}{:>12}{:>12}{:>12}{:>12}  {}"),
                       cells...);
  };
  std::string text = "\n" +
                     style.faint(row("pid", "rank", "program", "GPU", "footprint", "allocated", "in use",
                                     "total", "ending")) +
                     "\n";
  for (const ProcessSummary& process : job.processes) {
    if (process.is_launcher()) continue;
    const ProcessIdentity& who = process.record.identity;
    const auto add_row = [&](const std::string& gpu, const std::string& footprint, const std::string& peak,
                             const std::string& in_use, const std::string& total) {
      text += row(who.pid, who.rank ? std::to_string(*who.rank) : "-", printable(who.program), gpu, footprint,
                  peak, in_use, total, process_ending(process));
      text += (many_hosts ? " on " + printable(who.host) : "") +
              (process.complete() ? "\n" : style.bad(" (incomplete)") + "\n");
    };
    const char* nothing = process.is_unknown() ? "unknown" : "none";
    if (process.devices.empty()) add_row("-", nothing, nothing, nothing, nothing);
    for (const DeviceSummary& device : process.devices) {
      add_row(
          std::to_string(device.record.id) + (many_gpus ? " (" + short_uuid(device.record.uuid) + ")" : ""),
          device.footprint ? part_bytes(static_cast<std::int64_t>(device.footprint->peak_bytes),
                                        device.footprint->estimated)
                           : "unknown",
          human_bytes(device.allocated.peak_bytes),
          device.in_use ? human_bytes(device.in_use->peak_bytes) : "unknown",
          human_bytes(device.allocated.total.bytes));
    }
  }
  return text;
}

std::string growth_elsewhere(const JobSummary& job, const ProcessSummary& shown, const Style& style) {
  const auto others =
      static_cast<std::uint64_t>(std::ranges::count_if(job.processes, [&](const ProcessSummary& process) {
        return &process != &shown && !growing_sites(process).empty();
      }));
  if (others == 0) return "";
  return "\n" +
         style.warning(fmt::format("Memory keeps growing in {}. See memtally leaks.",
                                   counted(others, "other process"))) +
         "\n";
}

std::string invalid_frees_elsewhere(const JobSummary& job, const ProcessSummary& shown, const Style& style) {
  std::vector<std::int64_t> pids;
  for (const ProcessSummary& process : job.processes) {
    if (&process != &shown && process.has_invalid_frees) pids.push_back(process.record.identity.pid);
  }
  if (pids.empty()) return "";
  return "\n" +
         style.bad(fmt::format("The driver turned down invalid frees in {}. See them with --pid {}.",
                               counted(pids.size(), "other process"), pids.front())) +
         "\n";
}

/// A launcher starts CUDA only to count the GPUs, and is not counted among a job's processes.
std::string launchers_in(const JobSummary& job, const Style& style) {
  std::vector<std::string> titles;
  for (const ProcessSummary& process : job.processes) {
    if (process.is_launcher() && &process != &job.worst_process()) titles.push_back(process_title(process));
  }
  if (titles.empty()) return "";
  return style.faint((titles.size() == 1 ? titles.front() : counted(titles.size(), "other process")) +
                     " started CUDA, but used no GPU.") +
         "\n";
}

}  // namespace

std::string gpu_table(const JobSummary& job, const Style& style) {
  std::string text =
      job.gpus.empty() ? "" : "\n" + style.strong("Peak allocated by all processes together") + "\n";
  for (const GpuSummary& gpu : job.gpus) {
    text += fmt::format("  {}{} of {} on {} ({}), {}\n", gpu.estimated ? "at most " : "",
                        human_bytes(gpu.peak_bytes),
                        gpu.capacity != 0 ? human_bytes(gpu.capacity) : "an unknown size",
                        printable(gpu.name), short_uuid(gpu.uuid), counted(gpu.processes, "process"));
  }
  return text;
}

std::string render_text(const JobSummary& job, std::size_t top, const Style& style) {
  const ProcessSummary& worst = job.worst_process();
  const std::string story = process_story(worst, style);
  const std::string verdict = verdict_on_recording(job, style);
  Page lead(top, style);
  if (!worst.is_launcher()) add_verdict(lead, job, worst, find_leaks(job, {}).growing);
  if (job.worker_count() <= 1)
    return story + verdict + launchers_in(job, style) + lead.finish() + detail(worst, top, style);

  const auto starved = static_cast<std::uint64_t>(std::ranges::count_if(
      job.processes, [](const ProcessSummary& process) { return process.ended_out_of_memory; }));
  return style.strong(counted(job.worker_count(), "process")) + " used CUDA" +
         (starved != 0 ? fmt::format(", and {} ended out of memory.", starved) : ".") + verdict +
         launchers_in(job, style) + lead.finish() + process_table(job, style) + gpu_table(job, style) +
         growth_elsewhere(job, worst, style) + invalid_frees_elsewhere(job, worst, style) + "\n" + story +
         (starved != 0 ? "" : " It had the highest peak.") + style.faint(" See another with --pid.") + "\n" +
         detail(worst, top, style);
}

}  // namespace memtally
