#include "tools/output/text/text_footprint.hpp"

#include <algorithm>

#include "schema/base/text.hpp"
#include "tools/analysis/footprint.hpp"
#include "tools/output/text/advice.hpp"
#include "tools/output/text/units.hpp"

namespace memtally {
namespace {

/// A footprint has more kinds of part than a report has sites by default.
constexpr std::size_t extra_parts = 3;

}  // namespace

std::string part_title(Page& page, const PartSummary& part) {
  std::string name = printable(part.name);
  const std::string cause = printable(short_cause(part.name));
  const std::string place =
      part.stack.empty() ? "" : page.style.faint(" at " + page.lines_of(part.stack).front());
  switch (part.kind) {
    case PartKind::allocated:
      return "allocated by " + name;
    case PartKind::pool_idle:
      return "idle in " + name;
    case PartKind::graph:
      return part.name == graph_pool ? "idle in " + name : name;
    case PartKind::context:
      return place.empty() ? name : name + ", created" + place;
    case PartKind::code:
      return fmt::format("code and static variables of {} ({} loading)", name, part.eager ? "eager" : "lazy");
    case PartKind::local_memory:
      return fmt::format("local memory for {} ({} per thread){}", cause, human_bytes(part.per_thread), place);
    case PartKind::device_heap:
      return place.empty() ? name : "device heap for " + cause + place;
    case PartKind::memtally:
      return "memtally's own, for " + name;
    default:
      return name;
  }
}

std::string part_bytes(std::int64_t bytes, bool estimated) {
  const auto size = static_cast<std::uint64_t>(bytes);
  return (estimated ? "~" : "") + (bytes < 0 ? "-" + human_bytes(0 - size) : human_bytes(size));
}

void add_parts(Page& page, const PartList& parts, std::size_t indent) {
  // The sum wraps around if --top is huge.
  const std::size_t limit = std::max(page.top, page.top + extra_parts);
  const auto add = [&](const PartSummary& part, const std::string& text) {
    page.line("{:{}}{:>11}  {}", "", indent, part_bytes(part.bytes, part.estimated), text);
  };
  PartList rest;
  std::size_t shown = 0;
  for (const PartSummary& part : parts) {
    if (part.kind == PartKind::unexplained) continue;
    if (shown++ < limit) {
      add(part, part_title(page, part));
    } else {
      rest.push_back(part);
    }
  }
  if (rest.size() == 1) add(rest.front(), part_title(page, rest.front()));
  if (rest.size() > 1) {
    add({.name = "",
         .bytes = static_cast<std::int64_t>(sum_of(rest)),
         .estimated = std::ranges::any_of(rest, &PartSummary::estimated)},
        page.style.faint(counted(rest.size(), "smaller part") + " (see them with --top)"));
  }
  for (const PartSummary& part : parts) {
    if (part.kind == PartKind::unexplained && part.bytes != 0) add(part, part.name);
  }
}

void add_footprint(Page& page, const DeviceSummary& device) {
  if (!device.footprint) return;
  const FootprintSummary& footprint = *device.footprint;
  // The report of a fatal refusal lists the parts too, and is enough if it came within 1% of the peak.
  const auto lists_same_parts = [&](const Failure& failure) {
    return failure.fatal && failure.found_gpu_full() &&
           sum_of(*failure.own_parts) >= footprint.peak_bytes - footprint.peak_bytes / 100;
  };
  if (device.advice.empty() && std::ranges::any_of(device.failures, lists_same_parts)) return;
  page.line("\n{}",
            page.style.strong(fmt::format(
                "Footprint of {}{} on GPU {}, at {}", footprint.estimated ? "an estimated " : "",
                human_bytes(footprint.peak_bytes), device.record.id, human_duration(footprint.peak_time))));
  add_parts(page, footprint.parts, 1);
  add_advice(page, device.advice);
}

void add_advice(Page& page, const std::vector<Advice>& advice) {
  for (const Advice& each : advice) {
    const std::string text = printable(sentences_for(each));
    const std::size_t remedy = text.rfind(" Try ");
    page.line("  {}\n  {}", text.substr(0, remedy), page.style.good(text.substr(remedy + 1)));
  }
}

}  // namespace memtally
