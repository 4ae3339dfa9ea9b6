#include "tools/output/text/text_fit.hpp"

#include <cmath>

#include "schema/base/text.hpp"
#include "tools/output/text/growth_words.hpp"
#include "tools/output/text/text_savings.hpp"
#include "tools/output/text/words.hpp"

namespace memtally {
namespace {

/// Returns the fastest growth of a process on a GPU that had not stopped by the end, or null.
const Growth* unended_growth(const ProcessSummary& process, const DeviceSummary& device) {
  for (const Finding& finding : growing_sites(process)) {
    // Idle memory that piles up in a cache goes back to the driver when the card is full.
    const GrowthKind kind = finding.growth->kind;
    const bool is_releasable = kind == GrowthKind::outgrown_segments || kind == GrowthKind::tied_to_streams;
    if (finding.device == &device && !is_releasable && !finding.growth->until_step) return finding.growth;
  }
  return nullptr;
}

std::string size_phrase(const Fit& fit) {
  return fit.predicted ? fmt::format(" at size {}", grouped(fit.predicted->size)) : "";
}

void add_largest_size(Page& page, const JobFit& answer, std::uint64_t card) {
  const std::uint64_t size = answer.largest_sizes.at("");
  std::string text =
      size == 0 ? fmt::format("No size fits {}", human_bytes(card))
                : fmt::format("The largest size that fits {} is {}", human_bytes(card), grouped(size));
  const auto& [setting, best] = *std::ranges::max_element(
      answer.largest_sizes, {}, &std::map<std::string, std::uint64_t>::value_type::second);
  text = page.style.strong(text + ".");
  if (best > size)
    text += fmt::format(" With {}, it is {}.", setting_assignment(*answer.members.front().fit, setting),
                        grouped(best));
  page.line("{}", text);
}

void add_answer(Page& page, const JobSummary& job, const JobFit& answer, std::optional<std::uint64_t> card) {
  const JobFit::Member& first = answer.members.front();
  const Fit& fit = *first.fit;
  if (!answer.largest_sizes.empty() && !fit.predicted)
    return add_largest_size(page, answer, card.value_or(0));
  const std::string who = job.worker_count() > 1 ? process_title(*first.process)
                                                 : printable(first.process->record.identity.program);
  const std::string length = unended_growth(*first.process, *first.device) != nullptr
                                 ? " for a run of this length, and its memory keeps growing"
                                 : "";
  const std::string need = need_of(fit) + length;
  if (!card) {
    page.line("{}", page.style.strong(fmt::format("{}{} {}.", who, size_phrase(fit), need)));
    if (!fit.doubt.empty()) page.line("It is no more exact than that, since {}.", printable(fit.doubt));
  } else if (!answer.fits) {
    page.line("{} It {}.",
              page.style.warning(fmt::format("Whether {} fits {}{} is unknown, since {}.", who,
                                             human_bytes(*card), size_phrase(fit), printable(answer.doubt))),
              need);
  } else if (*answer.fits) {
    page.line("{} It {}.",
              page.style.good(fmt::format("Yes, {} fits {}{}{}.", who, human_bytes(*card), size_phrase(fit),
                                          length.empty() ? "" : ", but only for a while")),
              need);
  } else {
    const bool is_unlucky = first.as_it_ran().needs <= *card && fit.standing == Fit::Standing::sound;
    const bool looks_equal = human_bytes(first.as_it_ran().needs) == human_bytes(*card) &&
                             first.as_it_ran().needs > *card && fit.standing == Fit::Standing::sound;
    page.line(
        "{} It {}{}.",
        page.style.bad(fmt::format("No, {} does not fit {}{}.", who, human_bytes(*card), size_phrase(fit))),
        looks_equal ? fmt::format("needs {} more{}", human_bytes(first.as_it_ran().needs - *card), length)
                    : need,
        is_unlucky ? ", but under this very limit its cache breaks into pieces that are too small" : "");
  }
  if (card && answer.fits == true && !fit.arena_setting.empty() && fit.standing == Fit::Standing::sound) {
    page.line(
        "{} must let the arena take {:.0f}% of that card.", fit.arena_setting,
        std::ceil(100 * static_cast<double>(first.as_it_ran().smallest_cache) / static_cast<double>(*card)));
  }
  if (const std::string better = better_setting_of(fit); !better.empty()) page.line("{}", better);
  if (!answer.largest_sizes.empty()) add_largest_size(page, answer, card.value_or(0));
}

void add_option_table(Page& page, const Fit& fit, const std::vector<FitOption>& options, bool has_card) {
  constexpr const char* layout = "{:<30}{:>11}{:>16}{:>15}{:>9}{:>14}";
  const bool has_sizes = options.front().largest_size.has_value();
  const auto add_row = [&](const std::string& row) {
    page.line("  {}", row.substr(0, row.find_last_not_of(' ') + 1));
  };
  const auto bytes = [&](std::uint64_t value) {
    return (fit.standing != Fit::Standing::sound ? "~" : "") + human_bytes(value);
  };
  add_row(fmt::format(layout, "", "reserve", "smallest cache", "smallest card", has_card ? "fits" : "",
                      has_sizes ? "largest size" : ""));
  for (const FitOption& option : options) {
    const char* verdict = !option.fits ? "unknown" : *option.fits ? "yes" : "no";
    add_row(fmt::format(layout,
                        !option.setting.empty()    ? option.setting
                        : &options == &fit.options ? "as it ran"
                                                   : "with the same settings",
                        bytes(option.reserved_peak), bytes(option.smallest_cache), bytes(option.needs),
                        has_card ? verdict : "", option.largest_size ? grouped(*option.largest_size) : ""));
  }
}

void add_member(Page& page, const JobFit::Member& member, bool has_card) {
  const Fit& fit = *member.fit;
  page.line("\n{}", page.style.strong(fmt::format("{} on {}", process_title(*member.process),
                                                  gpu_title(member.device->record))));
  if (fit.cache.empty()) {
    page.line("  It has no cache to replay, so it needs its whole footprint of {}.",
              human_bytes(fit.options.front().needs));
  } else {
    add_option_table(page, fit, fit.options, has_card);
  }
  if (fit.predicted) {
    page.line("  Predicted for size {}, with {} in use at the peak:", grouped(fit.predicted->size),
              human_bytes(fit.predicted->in_use_peak));
    add_option_table(page, fit, fit.predicted->options, has_card);
  }
  if (!fit.cache.empty()) {
    page.line("  {}", page.style.faint(fmt::format("The smallest card adds {}{} for the context, code and "
                                                   "all other allocations, as they were on this GPU.",
                                                   fit.outside_is_estimate ? "an estimated " : "",
                                                   human_bytes(fit.outside_cache))));
    page.line("  {}", page.style.faint(
                          fmt::format("The model of {} is {:.1f}% off the recorded reserve of {}.", fit.cache,
                                      100 * fit.model_error.value_or(0), human_bytes(fit.recorded_reserve))));
  }
  for (const std::string& note : notes_on(member)) page.line("  {}", page.style.warning(printable(note)));
}

}  // namespace

std::string need_of(const Fit& fit) {
  const std::string needs = human_bytes(fit.options_asked_for().front().needs);
  if (fit.standing == Fit::Standing::sound) return "needs " + needs;
  if (fit.standing == Fit::Standing::lower_bound) return "needs at least " + needs;
  if (fit.predicted || (fit.least_need == 0 && !fit.most_need)) return "needs roughly " + needs;
  if (!fit.most_need) return "needs at least " + human_bytes(fit.least_need);
  return fmt::format("needs between {} and {}", human_bytes(std::min(fit.least_need, *fit.most_need)),
                     human_bytes(*fit.most_need));
}

std::string better_setting_of(const Fit& fit) {
  if (fit.standing != Fit::Standing::sound) return "";
  const std::vector<FitOption>& options = fit.options_asked_for();
  const FitOption* best = nullptr;
  for (const FitOption& option : options) {
    if (options.front().fits == false && option.fits == true &&
        (best == nullptr || option.needs < best->needs))
      best = &option;
  }
  if (best != nullptr)
    return fmt::format("With {} it does fit, in {}.", setting_assignment(fit, best->setting),
                       human_bytes(best->needs));
  best = better_option(options);
  return best != nullptr ? fmt::format("With {} it needs {}.", setting_assignment(fit, best->setting),
                                       human_bytes(best->needs))
                         : "";
}

std::vector<std::string> notes_on(const JobFit::Member& member) {
  std::vector<std::string> notes = member.fit->notes;
  if (const Growth* growth = unended_growth(*member.process, *member.device))
    notes.push_back(fmt::format("A longer run needs more, since {}.", growth_claim(*growth)));
  return notes;
}

std::string render_fit(const JobSummary& job, std::optional<std::uint64_t> card, const Style& style) {
  constexpr std::size_t most_members = 8;
  const JobFit answer = job_fit_of(job);
  Page page(most_members, style);
  if (answer.members.empty()) {
    page.line("What the job needs is unknown, since {}.", answer.doubt);
  } else {
    add_answer(page, job, answer, card);
  }
  const std::string state = verdict_on_recording(job, style);
  if (!job.complete()) page.line("{}", trimmed(state));
  for (const JobFit::Member& member : page.first_of(answer.members))
    add_member(page, member, card.has_value());
  if (answer.members.size() > most_members)
    page.line("\n{}", style.faint(counted(answer.members.size() - most_members, "other") +
                                  " (see them with --pid or --json)"));
  if (!answer.members.empty()) add_savings(page, *answer.members.front().fit, "");
  return page.finish();
}

void add_fit_summary(Page& page, const ProcessSummary& process) {
  for (const DeviceSummary& device : process.devices) {
    if (process.window || process.record.is_attached || !device.has_caching_pool()) continue;
    const std::string where = process.devices.size() > 1 ? fmt::format(", on GPU {}", device.record.id) : "";
    if (!device.fit) {
      page.line("\n{}", page.style.faint("This run is too long to replay here. For its smallest card and "
                                         "what to change, use memtally fit."));
      continue;
    }
    const Fit& fit = *device.fit;
    // For a job that keeps growing or did not finish, no card is known to be enough.
    if (fit.standing == Fit::Standing::sound && fit.doubt.empty() && !fit.cache.empty() &&
        unended_growth(process, device) == nullptr) {
      const FitOption* better = better_option(fit.options);
      page.line("\n{}", page.style.strong("Smallest card, by replay" + where));
      page.line("  {} as it ran{}", human_bytes(fit.options.front().needs),
                better != nullptr ? fmt::format("      {} with {}", human_bytes(better->needs),
                                                setting_assignment(fit, better->setting))
                                  : "");
    }
    add_savings(page, fit, where);
  }
}

}  // namespace memtally
