#include "tools/output/text/text_process.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "schema/base/text.hpp"
#include "tools/output/text/text_details.hpp"
#include "tools/output/text/text_failures.hpp"
#include "tools/output/text/text_fit.hpp"
#include "tools/output/text/text_footprint.hpp"
#include "tools/output/text/text_leaks.hpp"
#include "tools/output/text/text_roles.hpp"
#include "tools/output/text/words.hpp"

namespace memtally {
namespace {

constexpr std::size_t sparkline_width = 48;
constexpr const char* row_layout = "{:<22}{:>11}{:>12}{:>14}{:>14}";

void add_column_heads(Page& page) {
  page.line("  {}",
            page.style.faint(fmt::format(row_layout, "", "peak", "total", "allocations", "live at end")));
}

void add_row(Page& page, const std::string& name, const Usage& usage) {
  page.line("  {}",
            fmt::format(row_layout, name, human_bytes(usage.peak_bytes), human_bytes(usage.total.bytes),
                        grouped(usage.total.count), human_bytes(usage.live_at_end.bytes)));
}

/// Draws all layers to the scale of the allocated peak.
void add_sparklines(Page& page, const DeviceSummary& device, Time end) {
  const Usage& allocated = device.allocated;
  if (allocated.peak_bytes == 0 || allocated.timeline.empty()) return;
  const Time begin = allocated.timeline.front().start;
  const std::string first = human_duration(begin);
  const auto chart = [&](const Usage& usage) {
    return page.style.chart(sparkline(usage.timeline, allocated.peak_bytes, begin, end, sparkline_width));
  };
  page.line("  {} {} {}", page.style.faint(first), chart(allocated),
            page.style.faint(human_duration(end) + (device.in_use ? ", allocated" : "")));
  if (!device.in_use) return;
  page.line("  {:{}} {} {}", "", first.size(), chart(*device.in_use), page.style.faint("in use"));
  if (device.idle.peak_bytes != 0)
    page.line("  {:{}} {} {}", "", first.size(), chart(device.idle), page.style.faint("cached but idle"));
}

void add_in_use(Page& page, const DeviceSummary& device) {
  if (!device.in_use) return;
  constexpr std::size_t longest_name = 13;
  const std::string name =
      device.pools.size() == 1 ? printable(device.pools.front()) : counted(device.pools.size(), "pool");
  add_row(page, name.size() <= longest_name ? "in use (" + name + ")" : "in use", *device.in_use);
  if (device.idle.peak_bytes == 0) return;
  // The peak leaves out the frees after the last allocation, so the figure at the end may be higher, and then
  // says nothing.
  page.line("  {}",
            trimmed(fmt::format(row_layout, "cached but idle", human_bytes(device.idle.peak_bytes), "", "",
                                device.idle.live_at_end.bytes <= device.idle.peak_bytes
                                    ? human_bytes(device.idle.live_at_end.bytes)
                                    : "")));
}

void add_device(Page& page, const DeviceSummary& device, Time end) {
  const DeviceRecord& gpu = device.record;
  page.line("\n{}", page.style.strong(gpu_title(gpu)));
  add_column_heads(page);
  if (const auto& footprint = device.footprint) {
    const auto bytes = [&](std::uint64_t value) {
      return part_bytes(static_cast<std::int64_t>(value), footprint->estimated);
    };
    page.line("  {}", fmt::format(row_layout, "footprint (nvidia-smi)", bytes(footprint->peak_bytes), "", "",
                                  bytes(footprint->at_end_bytes)));
  }
  add_row(page, "allocated", device.allocated);
  add_in_use(page, device);
  if (device.statics.total.count != 0) add_row(page, "static variables", device.statics);
  if (device.imported.total.count != 0) add_row(page, "imported (not ours)", device.imported);

  add_sparklines(page, device, end);
  std::string counts =
      gpu.kernel_launches ? counted(*gpu.kernel_launches, "kernel launch") : "kernel launches unknown";
  if (gpu.graph_launches > 0) counts += ", " + counted(*gpu.graph_launches, "graph launch");
  if (gpu.pools != 0) {
    counts += fmt::format("; {}, {}up to {} reserved", counted(gpu.pools, "memory pool"),
                          gpu.pools > 1 ? "each with " : "", human_bytes(gpu.largest_pool_reserve));
  }
  page.line("  {}", counts);
}

void add_host(Page& page, const ProcessSummary& process) {
  if (process.pinned.total.count + process.managed.total.count == 0) return;
  page.line("\n{}", page.style.strong("Not counted on any GPU"));
  if (process.devices.empty()) add_column_heads(page);
  if (process.pinned.total.count != 0) add_row(page, "pinned host memory", process.pinned);
  if (process.managed.total.count == 0) return;
  add_row(page, "managed memory", process.managed);
  page.line("  {}", page.style.faint("How much of the managed memory lay on a GPU is unknown."));
}

void add_peak_sites(Page& page, const std::string& what, const Usage& usage) {
  if (usage.peak_sites.empty()) return;
  page.line("\n{}", page.style.strong(fmt::format("Peak of {} {}, at {}", human_bytes(usage.peak_bytes), what,
                                                  human_duration(usage.peak_time))));
  page.sites(usage.peak_sites);
}

/// Returns whether a framework's cache makes up most of the allocated peak. The allocated sites are then not
/// shown, since they only say which line happened to enlarge the cache.
bool is_mostly_cache(const DeviceSummary& device) {
  const Usage& allocated = device.allocated;
  std::uint64_t cached = 0;
  for (const AllocatorTraits& allocator : known_allocators()) {
    if (allocator.caches) cached += allocated.owned_by(std::string(allocator.owner)).bytes;
  }
  // A fifth leaves room for the workspaces of cuBLAS, cuDNN and NCCL.
  return device.in_use && cached >= allocated.peak_bytes - allocated.peak_bytes / 5;
}

void add_ranges(Page& page, const DeviceSummary& device) {
  if (device.ranges.empty()) return;
  const auto row = [&](const std::string& count, const std::array<std::string, 4>& figures,
                       const std::string& name) {
    const std::string in_use = device.in_use ? fmt::format("{:>13}{:>13}", figures[2], figures[3]) : "";
    return fmt::format("{:>14}{:>13}{}{:>9}  {}", figures[0], figures[1], in_use, count, name);
  };
  page.line("\n{}", page.style.strong(fmt::format("Named ranges on GPU {}", device.record.id)));
  page.line("  {}", page.style.faint(
                        row("count", {"peak allocated", "net change", "peak in use", "net change"}, "name")));
  for (const RangeSummary& range : page.first_of(device.ranges)) {
    page.line("  {}", row(grouped(range.count),
                          {human_bytes(range.allocated.peak_bytes), signed_bytes(range.allocated.net_bytes),
                           human_bytes(range.in_use.peak_bytes), signed_bytes(range.in_use.net_bytes)},
                          printable(range.name)));
  }
  page.note_omitted(device.ranges.size(), "name");
}

void add_shared_memory(Page& page, const DeviceSummary& device) {
  if (device.shared.empty()) return;
  page.line("\n{}", page.style.strong(
                        fmt::format("Held by IPC mappings of other processes, on GPU {}", device.record.id)));
  for (const SharedMemory& memory : page.first_of(device.shared)) {
    page.line("  {:>10} in {} mapped by {} (pid {}){}", human_bytes(memory.amount.bytes),
              counted(memory.amount.count, "block"), printable(memory.program), memory.pid,
              memory.freed_bytes != 0
                  ? ", although this process had freed " + human_bytes(memory.freed_bytes) + " of it"
                  : "");
    page.place(memory.stack, 16);
  }
  page.note_omitted(device.shared.size(), "process");
}

void add_launches_at_peak(Page& page, const DeviceSummary& device) {
  for (const bool before : {true, false}) {
    std::vector<std::string> names;
    for (const LaunchNearPeak& launch : device.launches_at_peak) {
      constexpr std::size_t longest = 48;
      std::string name = printable(short_cause(launch.name));
      if (name.size() > longest) name = printable(short_cause(launch.name).substr(0, longest - 3)) + "...";
      if ((launch.time < device.innermost_layer().peak_time) == before &&
          (names.empty() || names.back() != name))
        names.push_back(name);
    }
    if (!names.empty())
      page.line("  {} {}", page.style.faint(before ? "Launched just before:" : "Launched just after: "),
                fmt::join(names, ", "));
  }
}

void add_churn(Page& page, const ProcessSummary& process) {
  std::vector<const ChurnSite*> sites;
  Time time = 0;
  for (const LayerView& view : process.layers()) {
    for (const ChurnSite& each : view.usage.churn) {
      sites.push_back(&each);
      time += each.call_time;
    }
  }
  if (sites.empty()) return;
  std::ranges::stable_sort(sites, std::greater(), &ChurnSite::call_time);
  page.line("\n{}",
            page.style.strong("Short-lived allocations" +
                              (time != 0 ? ", with " + short_duration(time) + " spent in their calls" : "")));
  for (const ChurnSite* each : page.first_of(sites)) {
    std::vector<std::string> lines = page.lines_of(each->site.stack);
    if (each->call_time != 0) lines.front() += page.style.faint(" (" + short_duration(each->call_time) + ")");
    page.site(each->site.amount, lines);
  }
  page.note_omitted(sites.size(), "site");
}

}  // namespace

std::string process_detail(const ProcessSummary& process, std::size_t top, const Style& style) {
  Page page(top, style);
  for (const DeviceSummary& device : process.devices) add_device(page, device, process.end());
  add_host(page, process);
  add_pinned_cache(page, process);
  add_invalid_frees(page, process);
  add_failures(page, process);
  add_growth(page, growing_sites(process), false);
  for (const DeviceSummary& device : process.devices) {
    add_role_shares(page, device);
    add_peak_sites(page, layer_place(device.in_use ? Layer::in_use : Layer::allocated, &device),
                   device.innermost_layer());
    add_launches_at_peak(page, device);
    if (device.in_use && !is_mostly_cache(device))
      add_peak_sites(page, layer_place(Layer::allocated, &device), device.allocated);
    add_unused_memory(page, device);
    add_shared_memory(page, device);
    add_ranges(page, device);
    add_footprint(page, device);
  }
  // Managed and pinned memory get a list of sites only if their peak is above that of every GPU.
  if (process.managed.peak_bytes > process.highest_peak())
    add_peak_sites(page, "of managed memory", process.managed);
  if (process.pinned.peak_bytes > process.highest_peak())
    add_peak_sites(page, "of pinned memory", process.pinned);
  add_migrations(page, process);
  add_churn(page, process);
  add_fit_summary(page, process);
  return page.finish();
}

}  // namespace memtally
