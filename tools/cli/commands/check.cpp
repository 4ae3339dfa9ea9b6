#include <fmt/format.h>
#include <unistd.h>

#include <charconv>
#include <cmath>

#include "schema/base/settings.hpp"
#include "schema/base/text.hpp"
#include "tools/cli/commands/commands.hpp"
#include "tools/open/replays.hpp"
#include "tools/open/suppressions_file.hpp"
#include "tools/output/json/json_answers.hpp"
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

Budget::Increase increase_from(const std::string& text) {
  const std::string_view amount = trimmed(text);
  if (!amount.ends_with('%')) {
    if (!amount.empty() && amount.find_first_not_of("0123456789.") == std::string_view::npos && amount != "0")
      throw Error(fmt::format("--max-increase {0} is ambiguous. Write {0}% or {0}MiB", amount));
    return {.bytes = limit_from(text)};
  }
  const std::string_view number = trimmed(
      amount.substr(amount.starts_with('+') ? 1 : 0, amount.size() - (amount.starts_with('+') ? 2 : 1)));
  double percent = 0;
  const auto [rest, error] =
      std::from_chars(number.data(), number.data() + number.size(), percent, std::chars_format::fixed);
  if (error != std::errc() || rest != number.data() + number.size() || !std::isfinite(percent) || percent < 0)
    throw Error("'" + text + "' is not a percentage. Write it as in 5% or 2.5%");
  return {.share = percent / 100};
}

Budget budget_from(const CheckOptions& options) {
  Budget budget{.forbids_growth = options.no_growth, .forbids_leftovers = options.no_leftovers};
  for (const auto& [layer, text] : options.limits) budget.limits[layer] = limit_from(text);
  if (options.fits) budget.card = card_from("--fits", *options.fits);
  if (!options.baseline.empty()) budget.max_increase = increase_from(options.max_increase);
  const bool judges_sites = options.no_growth || options.no_leftovers;
  if (budget.limits.empty() && !judges_sites && options.baseline.empty() && !budget.card)
    throw Error(
        "there is nothing to check. Give --max-peak, --max-in-use, --max-footprint, --fits, --no-growth, "
        "--no-leftovers or --baseline");
  if (options.suppressions.empty()) return budget;
  if (!judges_sites) throw Error("--suppressions requires --no-growth or --no-leftovers");
  budget.suppressions = read_suppressions(options.suppressions);
  return budget;
}

}  // namespace

int check_command(const Query& query, const CheckOptions& options) {
  Budget budget = budget_from(options);
  const Sites sites = options.no_leftovers || !options.baseline.empty() ? Sites::all : Sites::notable;
  if (budget.card && query.filter.narrows_time())
    throw Error("--fits replays the whole run, so it cannot go with --from, --to or --range");
  JobSummary job = summarise(open_inputs(query.files), query.filter, sites);
  if (budget.card) add_fits(job, budget.card);
  JobSummary baseline;
  if (!options.baseline.empty()) {
    // The same process has another pid in each run.
    if (query.filter.pid)
      throw Error("--pid cannot choose a process in the baseline too. Give the files of that process");
    baseline = summarise(open_inputs({options.baseline}), query.filter, sites);
    budget.baseline = &baseline;
  }
  const Verdict verdict = judge(job, budget);
  if (query.json) {
    write_verdict_json(job, verdict, print_result);
  } else {
    print_result(render_verdict(job, budget, verdict, Style(STDOUT_FILENO)));
  }
  if (!verdict.leaks.growing.empty() || !verdict.leaks.live_at_end.empty()) {
    for (const Suppression& rule : verdict.leaks.suppressions) {
      if (rule.sites == 0) tell(rule.explain_no_match());
    }
  }
  return verdict.failed() ? exit_over_budget : verdict.doubts.empty() ? 0 : exit_cannot_judge;
}

}  // namespace memtally
