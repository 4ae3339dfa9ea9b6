#include "tools/render/text_process.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <set>

#include "schema/text.hpp"
#include "tools/analysis/timeline.hpp"
#include "tools/render/frames.hpp"
#include "tools/render/units.hpp"

namespace memtally {
namespace {

constexpr std::size_t sparkline_width = 48;
constexpr const char* row_layout = "{:<22}{:>11}{:>12}{:>14}{:>14}";

std::string sparkline(const Usage& usage, Time end) {
  constexpr std::array bars{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const auto& timeline = usage.timeline;
  std::string line;
  for (const Bucket& window : resample(timeline, timeline.front().start, end, sparkline_width)) {
    // Only the peak's own height fills a column.
    const double share =
        std::min(static_cast<double>(window.high) / static_cast<double>(usage.peak_bytes), 1.0);
    line += window.high == 0 ? " " : bars.at(static_cast<std::size_t>(share * (bars.size() - 1)));
  }
  return line;
}

std::string explain(const Failure& failure, std::uint64_t capacity) {
  const std::string free = human_bytes(failure.record.device_free_bytes.value_or(0));
  switch (failure.cause) {
    case Cause::too_large:
      return fmt::format("more than the whole card ({})", human_bytes(capacity));
    case Cause::device_full:
      return fmt::format("the card had {} free", free);
    case Cause::limit:
      return fmt::format("over its pool's limit; the card had {} free", free);
    case Cause::host:
      return "the host could not pin that much memory";
    case Cause::unknown:
      break;
  }
  return printable(failure.record.error);
}

class Page {
 public:
  Page(std::size_t top, const Style& style) : top_(top), style_(style) {}

  void add_device(const DeviceSummary& device, Time end) {
    const DeviceRecord& gpu = device.record;
    line("\n{}", style_.strong(
                     fmt::format("GPU {}  {} ({})", gpu.id, printable(gpu.name), human_bytes(gpu.capacity))));
    add_column_heads();
    add_row("allocated", device.allocated);
    if (device.statics.total.count != 0) add_row("static variables", device.statics);
    if (device.imported.total.count != 0) add_row("imported (not ours)", device.imported);

    const Usage& usage = device.allocated;
    if (usage.peak_bytes != 0 && !usage.timeline.empty()) {
      line("  {} {} {}", style_.faint(human_duration(usage.timeline.front().start)),
           style_.chart(sparkline(usage, end)), style_.faint(human_duration(end)));
    }
    std::string counts = counted(gpu.kernel_launches, "kernel launch");
    if (gpu.graph_launches != 0) counts += ", " + counted(gpu.graph_launches, "graph launch");
    if (gpu.pools != 0) {
      counts += fmt::format("; {}, {}up to {} reserved", counted(gpu.pools, "memory pool"),
                            gpu.pools > 1 ? "each with " : "", human_bytes(gpu.largest_pool_reserve));
    }
    line("  {}", counts);
  }

  void add_host(const ProcessSummary& process) {
    if (process.pinned.total.count + process.managed.total.count == 0) return;
    line("\n{}", style_.strong("Not counted on any GPU"));
    if (process.devices.empty()) add_column_heads();
    if (process.pinned.total.count != 0) add_row("pinned host memory", process.pinned);
    if (process.managed.total.count != 0) add_row("managed memory", process.managed);
  }

  void add_failures(const std::vector<Failure>& failures, std::uint64_t capacity) {
    if (failures.empty()) return;
    std::size_t rest = failures.size();
    if (const Failure& last = failures.back(); last.fatal) {
      line("\n{}", style_.bad(fmt::format("Out of memory at {}", human_duration(last.record.time))));
      add_failure(last, 1, capacity);
      if (--rest == 0) return;
    }
    line("\n{}", style_.strong(fmt::format("{} refused, and not counted", counted(rest, "request"))));

    // A loop that retries shows once, by its first attempt.
    std::vector<std::pair<const Failure*, std::size_t>> groups;
    std::map<std::tuple<Stack, Cause, std::string>, std::size_t> index;
    for (const Failure& failure : std::span(failures).first(rest)) {
      const auto [entry, is_new] =
          index.try_emplace({failure.stack, failure.cause, failure.record.error}, groups.size());
      if (is_new) groups.emplace_back(&failure, 0);
      ++groups[entry->second].second;
    }
    for (const auto& [failure, count] : std::span(groups).first(std::min(top_, groups.size()))) {
      add_failure(*failure, count, capacity);
      rest -= count;
    }
    if (rest != 0) line("  {}", style_.faint(fmt::format("and {} more", grouped(rest))));
  }

  void add_peak_sites(const std::string& what, const Usage& usage) {
    if (usage.peak_sites.empty()) return;
    line("\n{}", style_.strong(fmt::format("Peak of {} {}, at {}", human_bytes(usage.peak_bytes), what,
                                           human_duration(usage.peak_time))));
    // Sites that differ only in frames that are not shown would look like repeats.
    std::map<std::vector<std::string>, Amount> by_location;
    for (const Site& site : usage.peak_sites) by_location[locate_and_note(site.stack)] += site.amount;
    std::vector<std::pair<std::vector<std::string>, Amount>> sites(by_location.begin(), by_location.end());
    std::ranges::stable_sort(sites, std::greater(), [](const auto& site) { return site.second.bytes; });

    Amount rest;
    for (std::size_t i = 0; i < sites.size(); ++i) {
      if (i < top_) {
        add_site(sites[i].second, sites[i].first);
      } else {
        rest += sites[i].second;
      }
    }
    if (sites.size() > top_) {
      add_site(rest, {style_.faint(counted(sites.size() - top_, "other site") + " (see them with --top)")});
    }
  }

  std::string finish() {
    for (const std::string& advice : advice_) line("\n{}", style_.faint(advice));
    return std::move(text_);
  }

 private:
  template <class... Values>
  void line(fmt::format_string<Values...> layout, Values&&... values) {
    text_ += fmt::format(layout, std::forward<Values>(values)...) + '\n';
  }

  void add_column_heads() {
    line("  {}", style_.faint(fmt::format(row_layout, "", "peak", "total", "allocations", "live at end")));
  }

  void add_row(const char* name, const Usage& usage) {
    line("  {}", fmt::format(row_layout, name, human_bytes(usage.peak_bytes), human_bytes(usage.total.bytes),
                             grouped(usage.total.count), human_bytes(usage.live_at_end.bytes)));
  }

  void add_site(Amount amount, const std::vector<std::string>& location) {
    line("  {:>10} in {:<14} {}", human_bytes(amount.bytes), counted(amount.count, "block"),
         location.front());
    for (const std::string& caller : std::span(location).subspan(1))
      line("{:33}{}", "", style_.faint("from " + caller));
  }

  void add_failure(const Failure& failure, std::size_t count, std::uint64_t capacity) {
    line("  {} by {}{}: {}", human_bytes(failure.record.bytes), printable(failure.record.api),
         count > 1 ? fmt::format(" ({} times here)", grouped(count)) : "", explain(failure, capacity));
    const char* lead = "at";
    for (const std::string& frame : locate_and_note(failure.stack)) {
      line("    {} {}", std::exchange(lead, "from"), frame);
    }
  }

  std::vector<std::string> locate_and_note(const Stack& stack) {
    Location location = locate(stack);
    if (!location.advice.empty()) advice_.insert(location.advice);
    return std::move(location.lines);
  }

  std::size_t top_;
  const Style& style_;
  std::string text_;
  std::set<std::string> advice_;
};

}  // namespace

std::string process_title(const ProcessSummary& process) {
  const ProcessIdentity& who = process.record.identity;
  return fmt::format("{} (pid {}{})", printable(who.program), who.pid,
                     who.rank ? fmt::format(", rank {}", *who.rank) : "");
}

std::string process_ending(const ProcessSummary& process) {
  const ProcessRecord& record = process.record;
  if (record.ended == Ended::running) return "is still running";
  if (process.fatal_failure() != nullptr) return "ended out of memory";
  if (record.signal)
    return fmt::format("was killed by signal {} ({})", *record.signal, ::strsignal(*record.signal));
  if (record.ended == Ended::cut_short) return "was cut short (a kill, _exit or exec)";
  return record.exit_status.value_or(0) == 0 ? "exited normally"
                                             : fmt::format("exited with status {}", *record.exit_status);
}

std::string process_detail(const ProcessSummary& process, std::size_t top, const Style& style) {
  Page page(top, style);
  for (const DeviceSummary& device : process.devices) page.add_device(device, process.duration());
  page.add_host(process);
  for (const DeviceSummary& device : process.devices)
    page.add_failures(device.failures, device.record.capacity);
  page.add_failures(process.failures, 0);
  for (const DeviceSummary& device : process.devices) {
    page.add_peak_sites(fmt::format("on GPU {}", device.record.id), device.allocated);
  }
  // Host memory earns its own list only where it is the larger part of the story.
  if (process.managed.peak_bytes > process.highest_peak())
    page.add_peak_sites("of managed memory", process.managed);
  if (process.pinned.peak_bytes > process.highest_peak())
    page.add_peak_sites("of pinned memory", process.pinned);
  return page.finish();
}

}  // namespace memtally
