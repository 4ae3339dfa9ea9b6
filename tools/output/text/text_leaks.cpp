#include "tools/output/text/text_leaks.hpp"

#include <algorithm>

#include "schema/base/text.hpp"
#include "tools/output/text/words.hpp"

namespace memtally {
namespace {

/// Findings that would read alike, such as those of one line in each rank.
struct Group {
  const Finding* first = nullptr;
  Amount amount{};
  double bytes_per_second = 0;
  double count_per_second = 0;
  std::set<const ProcessSummary*> processes{};
};

std::vector<Group> grouped_by_place(Page& page, const std::vector<Finding>& findings) {
  std::vector<Group> groups;
  std::map<std::pair<std::string, std::vector<std::string>>, std::size_t> index;
  for (const Finding& finding : findings) {
    const auto [entry, is_new] = index.try_emplace(
        {layer_place(finding.layer, finding.device), page.lines_of(*finding.stack)}, groups.size());
    Group& group = is_new ? groups.emplace_back(Group{&finding}) : groups[entry->second];
    group.amount += finding.amount;
    group.processes.insert(finding.process);
    if (finding.growth == nullptr) continue;
    group.bytes_per_second += finding.growth->bytes_per_second;
    group.count_per_second += finding.growth->count_per_second;
  }
  std::ranges::stable_sort(groups, std::greater(), [](const Group& group) {
    return std::tuple(group.bytes_per_second, group.count_per_second, group.amount.bytes);
  });
  return groups;
}

std::string whose(const Group& group, bool names_processes) {
  std::string place = layer_place(group.first->layer, group.first->device);
  if (!names_processes) return place;
  return place + ", in " +
         (group.processes.size() == 1 ? process_title(*group.first->process)
                                      : counted(group.processes.size(), "process"));
}

void add_group(Page& page, const Group& group, bool names_processes) {
  const Layer layer = group.first->layer;
  std::string rate = human_rate(group.bytes_per_second);
  std::string pile = (group.first->growth->is_estimate ? "about " : "") + human_bytes(group.amount.bytes) +
                     " in " + counted(group.amount.count, "block");
  if (counts_objects(layer)) {
    rate = group.bytes_per_second > 0 ? "~" + rate : fmt::format("{:.1f}/s", group.count_per_second);
    pile = counted(group.amount.count, layer == Layer::graphs ? "instantiated graph" : "loaded module") +
           (group.amount.bytes != 0 ? " of about " + human_bytes(group.amount.bytes) : "");
  }
  page.line("  {:>13}  {} {}{}", rate, pile, whose(group, names_processes),
            group.first->growth->was_freed ? ", freed only at the end" : "");
  page.place(*group.first->stack, 19);
}

void add_forecast(Page& page, const std::vector<Finding>& findings) {
  const DeviceSummary* soonest = nullptr;
  for (const Finding& finding : findings) {
    if (finding.device == nullptr || !finding.device->seconds_until_full || finding.layer == Layer::imported)
      continue;
    if (soonest == nullptr || finding.device->seconds_until_full < soonest->seconds_until_full)
      soonest = finding.device;
  }
  if (soonest == nullptr || std::ranges::any_of(soonest->failures, &Failure::fatal)) return;
  page.line("  At this rate GPU {} is full in {}.", soonest->record.id,
            rough_duration(*soonest->seconds_until_full));
}

void add_live_sites(Page& page, const std::vector<Finding>& findings, bool names_processes) {
  if (findings.empty()) return;
  const bool is_running = findings.front().process->record.ended == Ended::running;
  page.line("\n{}",
            page.style.strong(fmt::format("Live {} and not growing", is_running ? "now" : "at the end")));
  const std::vector<Group> groups = grouped_by_place(page, findings);
  for (const Group& group : page.first_of(groups)) {
    std::vector<std::string> lines = page.lines_of(*group.first->stack);
    lines.front() += page.style.faint(" (" + whose(group, names_processes) + ")");
    page.site(group.amount, lines);
  }
  page.rest(groups.size(), "site");
}

}  // namespace

void add_growth(Page& page, const std::vector<Finding>& findings, bool names_processes) {
  if (findings.empty()) return;
  const std::vector<Group> groups = grouped_by_place(page, findings);
  page.line("\n{}", page.style.warning("Growing at " + counted(groups.size(), "site")));
  for (const Group& group : page.first_of(groups)) add_group(page, group, names_processes);
  page.rest(groups.size(), "site");
  add_forecast(page, findings);
}

std::string render_leaks(const JobSummary& job, const Leaks& leaks, std::size_t top, const Style& style) {
  const bool is_job = job.processes.size() > 1;
  const ProcessSummary& first = job.processes.front();
  Page page(top, style);
  if (first.window) page.line("{}", style.strong("All figures are " + window_of(first) + "."));
  add_growth(page, leaks.growing, is_job);
  if (leaks.growing.empty())
    page.line("\n{}",
              job.is_unknown() ? "Whether anything grows is unknown." : style.good("Nothing keeps growing."));
  add_live_sites(page, leaks.live_at_end, is_job);
  if (!leaks.suppressions.empty()) page.line("\n{}", style.strong("Suppressed"));
  for (const Suppression& rule : leaks.suppressions) {
    page.line("  {:>10} at {:<14} {}", human_bytes(rule.bytes), counted(rule.sites, "site"),
              printable(rule.pattern));
  }
  for (const Suppression& rule : leaks.suppressions) {
    if (rule.sites == 0) page.line("  {}", style.faint(printable(rule.explain_no_match()) + "."));
  }
  return (is_job ? style.strong(counted(job.processes.size(), "process")) + " used CUDA."
                 : process_story(first, style)) +
         verdict_on_recording(job, style) + page.finish();
}

}  // namespace memtally
