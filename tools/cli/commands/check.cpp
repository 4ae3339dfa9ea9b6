#include <unistd.h>

#include "schema/base/settings.hpp"
#include "schema/base/text.hpp"
#include "tools/cli/commands/commands.hpp"
#include "tools/open/suppressions_file.hpp"
#include "tools/output/text/text_budget.hpp"

namespace memtally {
namespace {

std::uint64_t limit_from(const std::string& text) {
  const std::uint64_t bytes = parse_size(text);
  const std::string number(trimmed(text));
  if (number.find_first_not_of("0123456789.") != std::string::npos) return bytes;
  if (number.find('.') != std::string::npos)
    throw Error("'" + number + "' is ambiguous without a unit. Write " + number + "GiB or " + number + "MiB");
  if (const auto note = missing_unit_note(number)) tell(*note);
  return bytes;
}

}  // namespace

int check_command(const Query& query, const CheckOptions& options) {
  Budget budget{.forbids_growth = options.no_growth};
  for (const auto& [layer, text] : options.limits) budget.limits[layer] = limit_from(text);
  if (budget.limits.empty() && !budget.forbids_growth)
    throw Error("there is nothing to check. Give --max-peak, --max-in-use, --max-footprint or --no-growth");
  if (!options.suppressions.empty()) budget.suppressions = read_suppressions(options.suppressions);

  const JobSummary job = summarise(open_inputs(query.files), query.filter);
  const Verdict verdict = judge(job, budget);
  print_result(render_verdict(job, budget, verdict, Style(STDOUT_FILENO)));
  if (!verdict.growing.empty()) {
    for (const Suppression& rule : find_leaks(job, budget.suppressions).suppressions) {
      if (rule.sites == 0) tell(rule.explain_no_match());
    }
  }
  return verdict.failed() ? exit_over_budget : verdict.doubts.empty() ? 0 : exit_cannot_judge;
}

}  // namespace memtally
