#include "tools/output/text/text_leaks.hpp"

#include <algorithm>

#include "schema/base/text.hpp"
#include "tools/output/text/growth_words.hpp"
#include "tools/output/text/text_verdict.hpp"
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

std::vector<Group> grouped_by_place(const std::vector<Finding>& findings) {
  std::vector<Group> groups;
  std::map<std::pair<std::string, Stack>, std::size_t> index;
  for (const Finding& finding : findings) {
    const auto [entry, is_new] =
        index.try_emplace({layer_place(finding.layer, finding.device) +
                               std::string(finding.growth != nullptr ? cause_name(finding.growth->kind) : ""),
                           site_key(*finding.stack)},
                          groups.size());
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
  if (group.first->layer == Layer::footprint) place.insert(0, "of the ");
  if (!names_processes) return place;
  return place + ", in " +
         (group.processes.size() == 1 ? process_title(*group.first->process)
                                      : counted(group.processes.size(), "process"));
}

void add_group(Page& page, const Group& group, bool names_processes) {
  const Growth& growth = *group.first->growth;
  const std::string rate = group.bytes_per_second > 0 ? (counts_objects(growth.layer) ? "~" : "") +
                                                            human_rate(group.bytes_per_second)
                                                      : fmt::format("{:.1f}/s", group.count_per_second);
  page.line("  {:>13}  {} {}{}", rate, growth_pile(growth, group.amount), whose(group, names_processes),
            !growth.was_freed   ? ""
            : growth.until_step ? ", freed afterwards"
                                : ", freed only at the end");
  if (!growth.site.stack.empty()) page.place(growth.site.stack, 19);
  if (growth.bytes_per_step) page.line("{:19}{}", "", page.style.faint(growth_in_steps(growth)));
}

void add_forecast(Page& page, const std::vector<Finding>& findings) {
  const DeviceSummary* soonest = nullptr;
  for (const Finding& finding : findings) {
    if (finding.device == nullptr || !finding.device->seconds_until_full || finding.layer == Layer::imported)
      continue;
    if (soonest == nullptr || finding.device->seconds_until_full < soonest->seconds_until_full)
      soonest = finding.device;
  }
  if (soonest == nullptr || soonest->fatal_failure() != nullptr) return;
  page.line("  At this rate {}GPU {} is full in {}.", soonest->fills_arena ? "XLA's arena on " : "",
            soonest->record.id, rough_duration(*soonest->seconds_until_full));
}

}  // namespace

void add_growth(Page& page, const std::vector<Finding>& findings, bool names_processes) {
  if (findings.empty()) return;
  const std::vector<Group> groups = grouped_by_place(findings);
  page.line("\n{}", page.style.warning("Growing at " + counted(groups.size(), "site")));
  // The cure for the first is part of the verdict.
  std::set<std::string> cures{growth_cure(*groups.front().first)};
  for (const Group& group : page.first_of(groups)) {
    add_group(page, group, names_processes);
    if (const auto [cure, is_new] = cures.insert(growth_cure(*group.first)); is_new)
      page.line("{:19}{}", "", *cure);
  }
  page.note_omitted(groups.size(), "site");
  add_forecast(page, findings);
}

void add_live_sites(Page& page, const std::string& title, const std::vector<Finding>& findings,
                    bool names_processes) {
  if (findings.empty()) return;
  page.line("\n{}", page.style.strong(title));
  const std::vector<Group> groups = grouped_by_place(findings);
  for (const Group& group : page.first_of(groups)) {
    std::vector<std::string> lines = page.lines_of(*group.first->stack);
    lines.front() += page.style.faint(" (" + whose(group, names_processes) + ")");
    page.site(group.amount, lines);
  }
  page.note_omitted(groups.size(), "site");
}

std::string render_leaks(const JobSummary& job, const Leaks& leaks, std::size_t top, const Style& style) {
  const bool is_job = job.worker_count() > 1;
  const ProcessSummary& first = job.worst_process();
  Page page(top, style);
  if (first.window) page.line("{}", style.strong("All figures are " + window_of(first) + "."));
  add_verdict(page, job, first, leaks.growing);
  add_growth(page, leaks.growing, is_job);
  const std::string title = first.record.ended == Ended::running ? "Live now" : "Live at the end";
  const bool is_judged = !leaks.growing.empty() || blind_spots_in(job).empty();
  add_live_sites(page, is_judged ? title + " and not growing" : title, leaks.live_at_end, is_job);
  if (!leaks.suppressions.empty()) page.line("\n{}", style.strong("Suppressed"));
  for (const Suppression& rule : leaks.suppressions) {
    page.line("  {:>10} at {:<14} {}", human_bytes(rule.bytes), counted(rule.sites, "site"),
              printable(rule.pattern));
  }
  for (const Suppression& rule : leaks.suppressions) {
    if (rule.sites == 0) page.line("  {}", style.faint(printable(rule.explain_no_match()) + "."));
  }
  return (is_job ? style.strong(counted(job.worker_count(), "process")) + " used CUDA."
                 : process_story(first, style)) +
         verdict_on_recording(job, style) + page.finish();
}

}  // namespace memtally
