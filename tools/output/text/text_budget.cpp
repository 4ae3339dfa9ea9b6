#include "tools/output/text/text_budget.hpp"

#include "schema/base/text.hpp"
#include "tools/output/text/growth_words.hpp"
#include "tools/output/text/text_fit.hpp"
#include "tools/output/text/text_leaks.hpp"
#include "tools/output/text/text_report.hpp"
#include "tools/output/text/words.hpp"

namespace memtally {
namespace {

std::string measure_line(const Verdict::Measure& measure) {
  const bool is_over = measure.bytes > measure.limit;
  return fmt::format("{} peaked at {}{}, {} the limit of {}{}, in {}",
                     layer_place(measure.layer, measure.device), measure.estimated ? "an estimated " : "",
                     human_bytes(measure.bytes), is_over ? "over" : "within", human_bytes(measure.limit),
                     is_over ? " by " + human_bytes(measure.bytes - measure.limit) : "",
                     process_title(*measure.process));
}

void add_comparison(Page& page, const Verdict::Comparison& each, const std::string& pass) {
  page.line("  {}  the peak {} changed by {} from the baseline's {}, {} the {} allowed",
            each.is_over() ? page.style.bad("FAILED") : pass,
            each.layer == Layer::footprint ? "of the footprint" : layer_title(each.layer),
            signed_bytes(each.peak.difference()),
            human_bytes(static_cast<std::uint64_t>(each.peak.before.value_or(0))),
            each.is_over() ? "over" : "within", human_bytes(each.allowed_bytes));
  if (each.is_over() && each.site != nullptr)
    page.line("{:10}it rose most at {}", "", page.lines_of(*each.site).front());
}

void add_card_result(Page& page, const JobFit& answer, std::uint64_t card, const std::string& pass) {
  if (!answer.fits) return;
  const JobFit::Member& first = answer.members.front();
  page.line("  {}  it {} a card of {}: {} {} on GPU {}", *answer.fits ? pass : page.style.bad("FAILED"),
            *answer.fits ? "fits" : "does not fit", human_bytes(card), process_title(*first.process),
            need_of(*first.fit), first.device->record.id);
  if (const std::string better = better_setting_of(*first.fit); !better.empty() && !*answer.fits)
    page.line("{:10}{}", "", better);
  for (const std::string& note : notes_on(first))
    page.line("  {} {}", page.style.warning("warning"), printable(note));
}

void add_starved(Page& page, const ProcessSummary& process) {
  page.line("  {}  {} ended out of memory, so its peak is only a lower bound", page.style.bad("FAILED"),
            process_title(process));
  const Failure* fatal = process.fatal_failure();
  if (fatal == nullptr) return;
  const Growth* cause = fatal->fatal_growth();
  page.line("{:10}{}", "",
            cause != nullptr ? "it ran out because " + growth_claim(*cause) : refusal_title(*fatal));
}

}  // namespace

std::string render_verdict(const JobSummary& job, const Budget& budget, const Verdict& verdict,
                           const Style& style) {
  Page page(default_top, style);
  page.line("{}", verdict.failed()         ? style.bad("Over budget.")
                  : verdict.doubts.empty() ? style.good("Within budget.")
                                           : style.warning("Cannot judge."));
  for (const ProcessSummary* process : verdict.starved) add_starved(page, *process);
  for (const Verdict::Measure& measure : verdict.exceeded) {
    page.line("  {}  {}", style.bad("FAILED"), measure_line(measure));
    const Usage& usage = measure.device->innermost_layer();
    if (measure.layer != Layer::footprint && !usage.peak_sites.empty())
      page.line("{:10}the largest site held {}, at {}", "",
                human_bytes(usage.peak_sites.front().amount.bytes),
                page.lines_of(usage.peak_sites.front().stack).front());
  }
  for (const std::string& doubt : verdict.doubts)
    page.line("  {} {}", style.warning("unknown"), printable(doubt));
  const std::string pass =
      verdict.doubts.empty() && verdict.starved.empty() ? style.good("ok    ") : "so far";
  for (const Verdict::Measure& measure : verdict.kept) page.line("  {}  {}", pass, measure_line(measure));
  if (verdict.card) add_card_result(page, verdict.fit, *verdict.card, pass);
  for (const Verdict::Comparison& each : verdict.compared) add_comparison(page, each, pass);
  const Leaks& leaks = verdict.leaks;
  if (!leaks.growing.empty()) {
    page.line("  {}  {}", style.bad("FAILED"), growth_claim(*leaks.growing.front().growth));
    page.line("{:10}{}", "", growth_cure(leaks.growing.front()));
  } else if (budget.forbids_growth && verdict.blind_spots.empty()) {
    page.line("  {}  nothing keeps growing", pass);
  }
  for (const std::string& spot : verdict.blind_spots)
    page.line("  {} growth cannot be ruled out, since {}", style.warning("warning"), printable(spot));
  if (budget.forbids_leftovers) {
    page.line("  {}  {}", leaks.live_at_end.empty() ? pass : style.bad("FAILED"),
              leaks.live_at_end.empty()
                  ? "no block was left over"
                  : "blocks were left over at " + counted(leaks.live_at_end.size(), "site"));
  }
  add_growth(page, leaks.growing, job.worker_count() > 1);
  add_live_sites(page, job.worst_process().window ? "Not freed by the end of the chosen time" : "Never freed",
                 leaks.live_at_end, job.worker_count() > 1);
  return page.finish();
}

}  // namespace memtally
