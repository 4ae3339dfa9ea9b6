#include "tools/output/text/text_difference.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "schema/base/text.hpp"
#include "schema/ledger/spelling.hpp"
#include "tools/output/text/page.hpp"
#include "tools/output/text/text_footprint.hpp"
#include "tools/output/text/words.hpp"

namespace memtally {
namespace {

constexpr const char* change_layout = "{:>11}{:>12}{:>12}  {}";

std::string amount(std::optional<std::int64_t> bytes) {
  return bytes ? part_bytes(*bytes, false) : "unknown";
}

void add_row(Page& page, const Change& change, const std::string& what) {
  const std::string difference =
      fmt::format("{:>11}", change.is_known() ? signed_bytes(change.difference()) : "");
  page.line("  {}", fmt::format(change_layout,
                                change.difference() > 0   ? page.style.warning(difference)
                                : change.difference() < 0 ? page.style.good(difference)
                                                          : difference,
                                amount(change.before), amount(change.after), what));
}

void add_heading(Page& page, const std::string& title) { page.line("\n{}", page.style.strong(title)); }

void add_layers(Page& page, const Difference& difference) {
  page.line("\n  {}", page.style.faint(fmt::format(change_layout, "change", "before", "after", "")));
  for (const Difference::OfLayer& each : difference.layers)
    add_row(page, each.peak, "peak, " + layer_title(each.layer));
  for (const Difference::OfLayer& each : difference.layers) {
    if (each.total.difference() == 0 && each.count.difference() == 0) continue;
    add_row(page, each.total,
            fmt::format("total, {} ({}, then {})", layer_title(each.layer),
                        counted(static_cast<std::uint64_t>(*each.count.before), "block"),
                        grouped(static_cast<std::uint64_t>(*each.count.after))));
  }
}

void add_named(Page& page, const std::string& title, const std::vector<Difference::Named>& entries) {
  if (!entries.empty()) add_heading(page, title);
  for (const Difference::Named& each : page.first_of(entries))
    add_row(page, each.bytes, printable(each.name));
  page.note_omitted(entries.size(), "change");
}

void add_sites(Page& page, const Difference& difference, Layer layer, bool at_peak) {
  std::vector<Difference::OfSite> sites;
  std::ranges::copy_if(difference.sites, std::back_inserter(sites), [&](const Difference::OfSite& site) {
    return site.layer == layer && (site.at_peak.difference() != 0) == at_peak;
  });
  if (!sites.empty())
    add_heading(
        page, (at_peak ? "Sites at the peak, " : "Sites that changed only in total, ") + layer_title(layer));
  for (const Difference::OfSite& site : page.first_of(sites)) {
    const std::vector<std::string> lines = page.lines_of(*site.stack);
    add_row(page, at_peak ? site.at_peak : site.total,
            lines.front() + page.style.faint(site.is_new    ? " (new)"
                                             : site.is_gone ? " (gone)"
                                                            : ""));
    for (const std::string& caller : std::span(lines).subspan(1))
      page.line("{:41}{}", "", page.style.faint("from " + caller));
  }
  page.note_omitted(sites.size(), "site");
}

bool is_sum(const JobSummary& job) {
  return job.worker_count() > 1 || job.worst_process().devices.size() > 1;
}

std::string change_in_words(const Difference::OfLayer& each) {
  const std::string what =
      each.layer == Layer::footprint ? "The peak footprint" : "The peak " + layer_title(each.layer);
  const std::int64_t change = each.peak.difference();
  if (change == 0) return what + " is unchanged.";
  return fmt::format("{} {} by {}{}.", what, change > 0 ? "rose" : "fell", signed_bytes(change).substr(1),
                     each.peak.before > 0
                         ? fmt::format(" ({:+.1f}%)", 100 * static_cast<double>(change) /
                                                          static_cast<double>(*each.peak.before))
                         : "");
}

/// Leads with the largest change in any layer. The layers nest, so an outer one leads only if it changed by
/// clearly more than the innermost.
std::string largest_change(const Difference& difference) {
  const auto layer = [&](Layer wanted) {
    return std::ranges::find(difference.layers, wanted, &Difference::OfLayer::layer);
  };
  auto inner = layer(Layer::in_use);
  if (inner == difference.layers.end() || !inner->peak.is_known()) inner = layer(Layer::allocated);
  if (!inner->peak.is_known()) return "The change is unknown.";
  const auto size = [](const Difference::OfLayer& each) { return std::abs(each.peak.difference()); };
  const auto largest = std::ranges::max_element(difference.layers, {}, size);
  // The driver rounds to pages, and so does a cache to its segments.
  constexpr std::int64_t rounding = std::int64_t{4} << 20U;
  if (size(*largest) - size(*inner) <= (is_per_gpu(largest->layer) ? rounding : 0))
    return change_in_words(*inner);
  return change_in_words(*largest) + " " + change_in_words(*inner);
}

}  // namespace

std::string changed_part_title(const Difference::OfPart& part) {
  std::string kind(name_of(part.kind));
  std::ranges::replace(kind, '_', ' ');
  if (part.name.empty()) return kind;
  return part.name == kind || part.kind == PartKind::rounding ? part.name
                                                              : kind + ": " + short_cause(part.name);
}

std::string story_of_run(const JobSummary& job, const Style& style) {
  return (job.worker_count() <= 1 ? process_story(job.worst_process(), style)
                                  : counted(job.worker_count(), "process") + ".") +
         verdict_on_recording(job, style);
}

std::string difference_headline(const JobSummary& before, const JobSummary& after,
                                const Difference& difference) {
  // The peak of a run that ran out of memory is only as far as it got.
  const bool ran_out_before = before.worst_process().ended_out_of_memory;
  const bool ran_out_after = after.worst_process().ended_out_of_memory;
  std::string change = largest_change(difference);
  if (ran_out_before && ran_out_after) return "Both runs ended out of memory. " + change;
  if (ran_out_before) return "The earlier run ended out of memory. " + change;
  if (ran_out_after) return "The later run ended out of memory. " + change;
  return change;
}

std::string scope_of_comparison(const JobSummary& before, const JobSummary& after) {
  std::vector<std::string> sentences;
  if (is_sum(before) || is_sum(after))
    sentences.emplace_back("Figures are sums over processes and GPUs, each at its own peak.");
  const std::string earlier = window_of(before.worst_process());
  const std::string later = window_of(after.worst_process());
  if (earlier != later) {
    sentences.push_back(
        fmt::format("The earlier run's figures are {}. The later run's are {}.", earlier, later));
  } else if (!later.empty()) {
    sentences.push_back("All figures are " + later + ".");
  }
  return fmt::format("{}", fmt::join(sentences, " "));
}

std::string render_difference(const JobSummary& before, const JobSummary& after, const Difference& difference,
                              std::size_t top, const Style& style) {
  Page page(top, style);
  if (const std::string scope = scope_of_comparison(before, after); !scope.empty()) page.line("{}", scope);
  add_layers(page, difference);
  for (const bool at_peak : {true, false}) {
    for (const Difference::OfLayer& each : difference.layers)
      add_sites(page, difference, each.layer, at_peak);
  }
  add_named(page, "Allocated at the peak, by library", difference.libraries);
  std::vector<Difference::Named> parts;
  parts.reserve(difference.parts.size());
  for (const Difference::OfPart& part : difference.parts)
    parts.push_back({changed_part_title(part), part.bytes});
  add_named(page, "Footprint at its peak, by part", parts);
  add_named(page, "Allocated at the peak, by process", difference.processes);
  return style.strong(difference_headline(before, after, difference)) +
         (before.complete() && after.complete() ? "" : style.bad(" A recording is INCOMPLETE.")) +
         "\nBefore: " + story_of_run(before, style) + "After:  " + story_of_run(after, style) + page.finish();
}

}  // namespace memtally
