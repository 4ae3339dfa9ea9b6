#include "tools/output/text/text_live.hpp"

#include <algorithm>

#include "schema/base/text.hpp"
#include "tools/output/text/text_leaks.hpp"
#include "tools/output/text/words.hpp"

namespace memtally {
namespace {

constexpr std::size_t chart_width = 36;
constexpr const char* layer_layout = "  {:<12}{:>11}{:>11}  {}";
constexpr const char* process_layout = "{:>9}{:>6}  {:<18}{:>4}{:>12}{:>12}{:>12}  {}";

// While a process runs, its figures "at the end" are those of its latest event. This file shows them as
// "now".
std::uint64_t held_by(const ProcessSummary& process) {
  std::uint64_t bytes = 0;
  for (const DeviceSummary& device : process.devices) bytes += device.allocated.live_at_end.bytes;
  return bytes;
}

void add_device(Page& page, const ProcessSummary& process, const DeviceSummary& device) {
  const auto& footprint = device.footprint;
  const std::uint64_t chart_max_bytes =
      std::max(footprint ? footprint->peak_bytes : 0, device.allocated.peak_bytes);
  const auto row = [&](const char* name, const char* mark, std::uint64_t now, std::uint64_t peak,
                       const std::vector<Bucket>& timeline) {
    const Time begin = process.since_start(process.record.identity.recording_start);
    page.line(layer_layout, name, mark + human_bytes(now), mark + human_bytes(peak),
              page.style.chart(sparkline(timeline, std::max<std::uint64_t>(chart_max_bytes, 1), begin,
                                         process.end(), chart_width)));
  };
  page.line("\n{}", page.style.strong(gpu_title(device.record)));
  page.line("{}", page.style.faint(fmt::format(
                      layer_layout, "", "now", "peak",
                      process.record.is_attached ? "since the attach; earlier memory is only in the footprint"
                                                 : "since CUDA started")));
  if (footprint)
    row("footprint", footprint->estimated ? "~" : "", footprint->at_end_bytes, footprint->peak_bytes,
        footprint->timeline);
  row("allocated", "", device.allocated.live_at_end.bytes, device.allocated.peak_bytes,
      device.allocated.timeline);
  if (device.in_use)
    row("in use", "", device.in_use->live_at_end.bytes, device.in_use->peak_bytes, device.in_use->timeline);
  if (device.failures.empty()) return;
  const Failure& last = device.failures.back();
  page.line("  {}, the last at {}, by {}",
            page.style.bad(counted(count_of(device.failures), "request") + " refused"),
            human_duration(last.record.time), page.lines_of(last.stack).front());
}

void add_process_table(Page& page, const std::vector<const ProcessSummary*>& processes) {
  constexpr std::size_t min_processes_shown = 16;
  page.line("\n{}", page.style.faint(fmt::format(process_layout, "pid", "rank", "program", "GPU", "footprint",
                                                 "allocated", "in use", "")));
  const std::size_t shown = std::min(processes.size(), std::max(page.top, min_processes_shown));
  for (const ProcessSummary* process : std::span(processes).first(shown)) {
    const ProcessIdentity& who = process->record.identity;
    for (const DeviceSummary& device : process->devices) {
      page.line(process_layout, who.pid, who.rank ? std::to_string(*who.rank) : "-", printable(who.program),
                device.record.id, device.footprint ? human_bytes(device.footprint->at_end_bytes) : "unknown",
                human_bytes(device.allocated.live_at_end.bytes),
                device.in_use ? human_bytes(device.in_use->live_at_end.bytes) : "unknown",
                process->record.ended == Ended::running ? "" : process_ending(*process));
    }
  }
  if (shown < processes.size())
    page.line("  {}", page.style.faint(counted(processes.size() - shown, "smaller process")));
}

void add_live_sites(Page& page, const DeviceSummary& device) {
  std::map<std::string, Amount> by_line;
  for (const SiteFigures& each : device.innermost_layer().sites) {
    if (each.live.count == 0) continue;
    const std::vector<std::string> lines = locate(each.site.stack).lines;
    by_line[lines.front() + (lines.size() > 1 ? page.style.faint(", from " + lines[1]) : "")] += each.live;
  }
  if (by_line.empty()) return;
  std::vector<std::pair<std::string, Amount>> sites(by_line.begin(), by_line.end());
  std::ranges::stable_sort(sites, std::greater(), [](const auto& site) { return site.second.bytes; });
  page.line("\n{}", page.style.strong(
                        "Now " + layer_place(device.in_use ? Layer::in_use : Layer::allocated, &device)));
  for (const auto& [line, amount] : page.first_of(sites)) page.site(amount, {line});
  page.note_omitted(sites.size(), "site");
}

}  // namespace

std::string render_live(const JobSummary& job, std::size_t top, const Style& style) {
  std::vector<const ProcessSummary*> processes;
  processes.reserve(job.processes.size());
  for (const ProcessSummary& process : job.processes) processes.push_back(&process);
  std::ranges::stable_sort(processes, std::greater(), [](const ProcessSummary* process) {
    return std::pair(process->record.ended == Ended::running, held_by(*process));
  });
  const ProcessSummary& largest = *processes.front();

  Page page(top, style);
  page.line("{}{}", process_story(largest, style), job.complete() ? "" : style.bad(" Recording INCOMPLETE."));
  if (processes.size() > 1) add_process_table(page, processes);
  for (const DeviceSummary& device : largest.devices) add_device(page, largest, device);
  add_growth(page, find_leaks(job, {}).growing, processes.size() > 1);
  for (const DeviceSummary& device : largest.devices) add_live_sites(page, device);
  return page.finish();
}

}  // namespace memtally
