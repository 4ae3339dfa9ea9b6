#include "tools/output/html/answers.hpp"

#include "schema/base/text.hpp"
#include "schema/ledger/spelling.hpp"
#include "tools/output/text/advice.hpp"
#include "tools/output/text/text_details.hpp"
#include "tools/output/text/text_failures.hpp"
#include "tools/output/text/text_fit.hpp"
#include "tools/output/text/text_footprint.hpp"
#include "tools/output/text/text_leaks.hpp"
#include "tools/output/text/text_roles.hpp"
#include "tools/output/text/text_savings.hpp"
#include "tools/output/text/text_verdict.hpp"

namespace memtally {
namespace {

constexpr std::size_t entries_in_a_finding = 5;
constexpr std::size_t longest_card = 4'000;

/// Returns the keys of a View that choose a process and one of its GPUs, or else its host memory.
Json view_of(const JobSummary& job, const ProcessSummary& process, const DeviceSummary* device) {
  return {{"process", &process - job.processes.data()},
          {"place", device != nullptr ? static_cast<std::size_t>(device - process.devices.data())
                                      : process.devices.size()}};
}

/// Returns the start of a site's name, which is also the name of a frame.
std::string search_for(const Stack& stack) {
  const std::string line = stack.empty() ? "" : locate(stack).lines.front();
  return line.substr(0, line.find(", "));
}

Json card_with(const char* tone, const std::string& text, const char* link, const char* section, Json view) {
  return {{"tone", tone},
          {"text", text.substr(0, longest_card)},
          {"link", link},
          {"section", section},
          {"view", std::move(view)}};
}

Json growth_card(const JobSummary& job, const Finding& finding, const std::string& text) {
  Json view = view_of(job, *finding.process, finding.device);
  const bool has_sites = has_blocks(finding.layer) && !counts_objects(finding.layer);
  if (has_sites)
    view.update(
        {{"layer", name_of(finding.layer)}, {"colour", "site"}, {"search", search_for(*finding.stack)}});
  return card_with(finding.process->ended_out_of_memory ? "bad" : "warning", text, "See it grow",
                   counts_objects(finding.layer) ? "findings" : "over-time", view);
}

Json refusal_card(const JobSummary& job, const ProcessSummary& process, const Failure& fatal,
                  const std::string& text) {
  Json view = view_of(job, process, process.device(fatal.record.device));
  view["at"] = fatal.record.time;
  return card_with("bad", text, "See what was held then", "moment", view);
}

Json saving_card(const Saving& saving, const Fit& fit, Json view) {
  const SavingWords words = words_for(saving, fit);
  const bool is_setting = saving.kind == Saving::Kind::allocator_setting;
  const std::string text = fmt::format(
      "{} It saves {}.\n{}{}", words.change, human_bytes(saving.bytes()),
      saving.stack.empty()
          ? ""
          : (is_setting ? "The cache grew most at " : "At ") + locate(saving.stack).lines.front() + ". ",
      words.method);
  if (is_setting) return card_with("advice", text, "See what fits", "fit", view);
  if (saving.lowers_reserve()) {
    view["layer"] = "allocated";
    return card_with("advice", text, "See the cache", "cache", view);
  }
  view.update({{"colour", "role"}, {"search", search_for(saving.stack)}});
  return card_with("advice", text, "See the peak", "over-time", view);
}

/// Returns a card for a footprint of which most is one part that the program did not allocate, or else null.
/// A context is no surprise, and so gets none.
Json footprint_card(const JobSummary& job, const ProcessSummary& process, const DeviceSummary& device) {
  if (!device.footprint || device.footprint->parts.size() < 2) return nullptr;
  const PartSummary& part = *std::ranges::max_element(device.footprint->parts, {}, &PartSummary::bytes);
  const auto bytes = static_cast<std::uint64_t>(part.bytes);
  if (part.kind == PartKind::allocated || part.kind == PartKind::context ||
      2 * bytes <= device.footprint->peak_bytes)
    return nullptr;
  const Style plain;
  Page page(0, plain);
  return card_with(
      "warning",
      fmt::format("Most of the footprint on GPU {}, {} of {}, is {}.", device.record.id, human_bytes(bytes),
                  human_bytes(device.footprint->peak_bytes), part_title(page, part)),
      "See the footprint", "footprint", view_of(job, process, &device));
}

Json option_json(const Fit& fit, const FitOption& option, bool knows_footprint) {
  // These follow verdict_on() in fit.cpp, which between the last two replays the very size that it is given.
  const bool is_sound = fit.standing == Fit::Standing::sound && knows_footprint;
  constexpr std::uint64_t never = UINT64_MAX;
  const std::uint64_t certain = std::min(is_sound ? option.reserved_peak + fit.outside_cache : never,
                                         option.setting.empty() ? fit.most_need.value_or(never) : never);
  return {{"setting", option.setting.empty() ? "As it ran" : setting_assignment(fit, option.setting)},
          {"reserve", option.reserved_peak},
          {"smallestCache", option.smallest_cache},
          {"needs", option.needs},
          {"failsBelow", fit.standing == Fit::Standing::rough ? fit.least_need : option.needs},
          {"likelyFrom", is_sound ? Json(option.needs) : Json()},
          {"certainFrom", certain != never ? Json(certain) : Json()}};
}

Json cards_on(const JobSummary& job, const ProcessSummary& subject, const std::vector<Finding>& growing) {
  const Style plain;
  Page page(entries_in_a_finding, plain);
  const Finding* named = add_verdict(page, job, subject, growing);
  const Failure* fatal = subject.fatal_failure();

  // A verdict has a paragraph on the refusal that ended the job, one on growth, or both in that order.
  Json cards = Json::array();
  std::string all(trimmed(page.finish()));
  all.erase(0, all.find_first_not_of('\n'));
  for (std::size_t begin = 0, end = 0; begin < all.size(); begin = end + 2) {
    end = std::min(all.find("\n\n", begin), all.size());
    const std::string text = all.substr(begin, end - begin);
    if (named != nullptr && (text.starts_with("Memory") || text.starts_with("It ran out because"))) {
      cards.push_back(growth_card(job, *named, text));
    } else if (fatal != nullptr && begin == 0) {
      cards.push_back(refusal_card(job, subject, *fatal, text));
    } else {
      cards.push_back(card_with(text.starts_with("Nothing") ? "good" : "plain", text, "See the timeline",
                                "over-time", Json::object()));
    }
  }
  for (const DeviceSummary& device : subject.devices) {
    Json card = footprint_card(job, subject, device);
    if (card.is_null()) continue;
    cards.insert(named != nullptr || fatal != nullptr ? cards.end() : cards.begin(), std::move(card));
    break;
  }
  return cards;
}

}  // namespace

Json verdict_cards(const JobSummary& job, const std::vector<Finding>& growing) {
  return job.worst_process().is_launcher() ? Json::array() : cards_on(job, job.worst_process(), growing);
}

Json own_verdict_cards(const JobSummary& job, const ProcessSummary& process) {
  const std::vector<Finding> growing = growing_sites(process);
  return growing.empty() && process.fatal_failure() == nullptr ? Json::array()
                                                               : cards_on(job, process, growing);
}

Json advice_cards(const JobSummary& job, const ProcessSummary& process) {
  Json cards = Json::array();
  for (const DeviceSummary& device : process.devices) {
    const Json view = view_of(job, process, &device);
    const auto add = [&](const Advice& advice, const char* link, const char* section, const Json& shown) {
      std::string text = printable(sentences_for(advice));
      if (const std::size_t remedy = text.rfind(" Try "); remedy != std::string::npos) text[remedy] = '\n';
      if (std::ranges::none_of(cards, [&](const Json& card) { return card["text"] == text; }))
        cards.push_back(card_with("advice", text, link, section, shown));
    };
    for (const Advice& advice : device.advice) add(advice, "See the footprint", "footprint", view);
    for (const Failure& failure : device.failures) {
      if (!failure.fatal) continue;
      Json then = view;
      then["at"] = failure.record.time;
      for (const Advice& advice : failure.advice) add(advice, "See the refusal", "findings", then);
    }
    for (const Saving& saving : device.fit ? device.fit->savings : std::vector<Saving>())
      cards.push_back(saving_card(saving, *device.fit, view));
  }
  return cards;
}

std::string findings_text(const ProcessSummary& process) {
  const Style plain;
  Page page(entries_in_a_finding, plain);
  add_failures(page, process);
  add_invalid_frees(page, process);
  add_growth(page, growing_sites(process), false);
  for (const DeviceSummary& device : process.devices) {
    add_role_shares(page, device);
    add_unused_memory(page, device);
  }
  add_migrations(page, process);
  Page pinned(entries_in_a_finding, plain);
  add_pinned_cache(pinned, process);
  if (const std::string text = pinned.finish(); !text.empty()) page.line("\nPinned memory\n{}", text);
  return page.finish();
}

std::vector<std::string> what_is_lacking(const ProcessSummary& process, const DeviceSummary* device) {
  const ProcessRecord& record = process.record;
  const bool is_ours = record.identity.made_by.empty();
  std::vector<std::string> lacks;
  const auto add_if = [&](bool is_lacking, const std::string& sentence) {
    if (is_lacking) lacks.push_back(sentence);
  };
  add_if(record.lost_events != 0,
         fmt::format("{} lost, so its figures may be wrong either way.",
                     counted(record.lost_events, "event") + (record.lost_events == 1 ? " was" : " were")));
  add_if(record.detail_until.has_value(),
         fmt::format(
             "Single blocks end at {}, when the recording reached --max-size. Later moments are approximate.",
             human_duration(process.since_start(record.detail_until.value_or(0)))));
  add_if(!record.has_stacks(), "A file of " + printable(record.identity.made_by) +
                                   " has no call stacks, so its sites have no lines.");
  if (device != nullptr) {
    add_if(!device->footprint, "The footprint, which nvidia-smi shows, is unknown.");
    add_if(device->record.capacity == 0, "The size of the card is unknown.");
    add_if(!device->in_use,
           "No framework's blocks were seen, so there is no layer in use, no cache and no roles.");
    add_if(record.is_attached,
           "Blocks from before the attach are only in the footprint, and what fits is unknown.");
    add_if(!device->fit && process.window.has_value(), "What fits is worked out only for a whole run.");
    add_if(!device->fit && !process.window && !record.is_attached,
           "The run is too long to replay here. For its smallest card, use memtally fit.");
    add_if(is_ours && !device->unused && !record.detail_until,
           "Unused memory was not looked for. For that, record with --uses.");
  }
  add_if(is_ours && process.managed.total.count != 0 && !process.migrations,
         "Migrations of managed memory were not counted. For those, record with --migrations.");
  return lacks;
}

Json fit_json(const JobSummary& job, const ProcessSummary& process, const DeviceSummary& device) {
  if (!device.fit) return nullptr;
  const Fit& fit = *device.fit;
  std::vector<std::string> notes = notes_on({&process, &device, &fit});
  if (!fit.doubt.empty()) notes.push_back("It is no more exact than that, since " + fit.doubt + ".");
  const auto gpu = std::ranges::find(job.gpus, device.record.uuid, &GpuSummary::uuid);
  if (gpu != job.gpus.end() && gpu->processes > 1)
    notes.emplace_back("These answers are for this process alone, and others of the job used the same GPU.");
  if (fit.model_error)
    notes.push_back(
        fmt::format("The model of {} is {:.1f}% off the recorded reserve. The smallest card adds {} for the "
                    "context, code and all other allocations.",
                    fit.cache, 100 * *fit.model_error, human_bytes(fit.outside_cache)));
  return {{"need", need_of(fit)},
          {"hasCache", !fit.cache.empty()},
          {"estimated", fit.is_estimate()},
          {"options", list_of(fit.options,
                              [&](const FitOption& each) {
                                return option_json(fit, each, device.footprint.has_value());
                              })},
          {"notes", list_of(notes, printable)}};
}

}  // namespace memtally
