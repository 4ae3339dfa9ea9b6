#include "tools/output/text/text_verdict.hpp"

#include <algorithm>

#include "schema/base/text.hpp"
#include "tools/analysis/growth/replacement.hpp"
#include "tools/analysis/growth/trend.hpp"
#include "tools/output/text/growth_words.hpp"
#include "tools/output/text/words.hpp"

namespace memtally {
namespace {

const Finding* add_claim(Page& page, const JobSummary& job, const std::string& lead, const Finding& finding) {
  const std::string where = job.worker_count() > 1 ? ", in " + process_title(*finding.process) : "";
  page.line("\n{}", page.style.warning(lead + growth_claim(*finding.growth) + where + "."));
  page.line("  {}", growth_cure(finding));
  return &finding;
}

/// Says who held the memory, for a job that ran out without any growth to blame.
void add_largest_holder(Page& page, const Failure& failure) {
  if (!failure.at_refusal || !failure.at_refusal->sites || failure.at_refusal->sites->empty()) return;
  std::uint64_t held = 0;
  for (const Site& site : *failure.at_refusal->sites) held += site.amount.bytes;
  const Site& largest = failure.at_refusal->sites->front();
  page.line("\n{}", page.style.warning(fmt::format(
                        "It ran out when {} asked for {}, with {} {}.", page.lines_of(failure.stack).front(),
                        failure.record.bytes ? human_bytes(*failure.record.bytes) : "memory",
                        human_bytes(held), layer_title(failure.at_refusal->layer))));
  page.line("  The most, {}, was held by {}.", human_bytes(largest.amount.bytes),
            page.lines_of(largest.stack).front());
}

}  // namespace

const Finding* add_verdict(Page& page, const JobSummary& job, const ProcessSummary& subject,
                           const std::vector<Finding>& growing) {
  const Failure* fatal = subject.fatal_failure();
  const Growth* cause = fatal != nullptr ? fatal->fatal_growth() : nullptr;
  const auto is_cause = [&](const Finding& finding) {
    return cause != nullptr && finding.process == &subject && finding.growth->kind == cause->kind &&
           finding.layer == cause->layer && *finding.stack == cause->site.stack;
  };
  if (const auto found = std::ranges::find_if(growing, is_cause); found != growing.end())
    return add_claim(page, job, "It ran out because ", *found);
  if (fatal != nullptr) add_largest_holder(page, *fatal);
  if (!growing.empty())
    return add_claim(
        page, job,
        growing.front().growth->until_step ? "Memory grew: " : "Memory keeps growing: ", growing.front());

  const std::vector<std::string> spots = blind_spots_in(job);
  if (job.is_unknown() || !spots.empty()) {
    page.line("\n{} is unknown{}.",
              subject.step_count() >= min_steps && !still_replaces_blocks(subject)
                  ? "No growth shows in what could be seen. Whether anything else grows"
                  : "Whether anything grows",
              spots.size() == 1 ? ", since " + printable(spots.front()) : "");
    if (spots.size() == 1) return nullptr;
    for (const std::string& spot : page.first_of(spots))
      page.line("  {}{}.", static_cast<char>(std::toupper(spot.front())), printable(spot.substr(1)));
    page.note_omitted(spots.size(), "reason");
  } else if (fatal == nullptr) {
    const std::uint64_t steps = subject.step_count();
    page.line("\n{}{}", page.style.good("Nothing keeps growing."),
              steps != 0
                  ? fmt::format(" It took {}{} of {}.", subject.steps.is_estimate() ? "about " : "",
                                counted(steps, "step"), short_duration(subject.steps.median_duration()))
                  : "");
  }
  return nullptr;
}

}  // namespace memtally
