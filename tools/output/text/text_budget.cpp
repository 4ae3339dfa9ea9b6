#include "tools/output/text/text_budget.hpp"

#include "schema/base/text.hpp"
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

}  // namespace

std::string render_verdict(const JobSummary& job, const Budget& budget, const Verdict& verdict,
                           const Style& style) {
  Page page(default_top, style);
  page.line("{}", verdict.failed()         ? style.bad("Over budget.")
                  : verdict.doubts.empty() ? style.good("Within budget.")
                                           : style.warning("Cannot judge."));
  for (const Verdict::Measure& measure : verdict.exceeded) {
    page.line("  {}  {}", style.bad("FAILED"), measure_line(measure));
    const Usage& usage = measure.device->innermost();
    if (measure.layer != Layer::footprint && !usage.peak_sites.empty())
      page.line("{:10}the largest site held {}, at {}", "",
                human_bytes(usage.peak_sites.front().amount.bytes),
                page.lines_of(usage.peak_sites.front().stack).front());
  }
  for (const std::string& doubt : verdict.doubts)
    page.line("  {} {}", style.warning("unknown"), printable(doubt));
  const std::string pass = verdict.doubts.empty() ? style.good("ok    ") : "so far";
  for (const Verdict::Measure& measure : verdict.kept) page.line("  {}  {}", pass, measure_line(measure));
  if (budget.forbids_growth && verdict.growing.empty()) page.line("  {}  nothing keeps growing", pass);
  add_growth(page, verdict.growing, job.processes.size() > 1);
  return page.finish();
}

}  // namespace memtally
