// The data of the page that compares two runs.
#include "schema/base/text.hpp"
#include "schema/ledger/spelling.hpp"
#include "tools/open/read_trace.hpp"
#include "tools/output/html/document.hpp"
#include "tools/output/html/html.hpp"
#include "tools/output/html/layer_data.hpp"
#include "tools/output/html/site_names.hpp"
#include "tools/output/text/text_difference.hpp"
#include "tools/output/text/words.hpp"

namespace memtally {
namespace {

/// The timelines are those of the worst process, on the GPU where it allocated most.
Json compared_run_json(const JobSummary& job) {
  constexpr std::size_t points_in_a_layer = 12'000;
  constexpr std::size_t longest_story = 20'000;
  const ProcessSummary& process = job.worst_process();
  const auto fullest = std::ranges::max_element(
      process.devices, {}, [](const DeviceSummary& each) { return each.allocated.peak_bytes; });
  Json lines = Json::object();
  for (const Track& track : read_trace(process, {.points = points_in_a_layer}).tracks) {
    if (track.device == nullptr || track.device == &*fullest)
      lines[name_of(track.layer)] = points_json(track.points);
  }
  const auto steps = process.steps.starts(process.steps.count());
  const bool shows_second_step = steps.size() > 1 && steps[1].second == 2 && !process.window;
  const bool is_one_of_many = job.worker_count() > 1 || process.devices.size() > 1;
  return {{"story", story_of_run(job, Style()).substr(0, longest_story)},
          {"isComplete", job.complete()},
          {"shown", is_one_of_many && fullest != process.devices.end()
                        ? process_title(process) + " on GPU " + std::to_string(fullest->record.id)
                        : ""},
          {"secondStep", shows_second_step ? Json(process.since_start(steps[1].first)) : Json()},
          {"to", process.end()},
          {"lines", std::move(lines)}};
}

Json compared_sites_json(const Difference& difference, Layer layer, StackTable& table) {
  constexpr std::size_t most_sites = 4'000;
  std::vector<const Difference::OfSite*> sites;
  for (const auto* list : {&difference.sites, &difference.unchanged_sites}) {
    for (const Difference::OfSite& site : *list) {
      if (site.layer == layer) sites.push_back(&site);
    }
  }
  std::vector<const Stack*> stacks;
  for (const Difference::OfSite* site : at_most(sites, most_sites)) stacks.push_back(site->stack);
  const std::vector<std::string> names = distinct_names(stacks);

  Json rows = Json::array();
  std::array<std::uint64_t, 4> rest{};
  for (std::size_t i = 0; i < sites.size(); ++i) {
    const Difference::OfSite& site = *sites[i];
    const std::array figures{site.at_peak.before.value_or(0), site.at_peak.after.value_or(0),
                             site.total.before.value_or(0), site.total.after.value_or(0)};
    if (i < names.size() && !table.is_full()) {
      rows.push_back({table.add_stack(*site.stack),
                      table.add_text(names[i] + (site.is_new    ? " (new)"
                                                 : site.is_gone ? " (gone)"
                                                                : "")),
                      figures});
      continue;
    }
    for (std::size_t k = 0; k < rest.size(); ++k) rest[k] += static_cast<std::uint64_t>(figures[k]);
  }
  if (rows.size() < sites.size())
    rows.push_back({table.add_stack({SharedFrame({.function = "other sites", .module = python_module})}),
                    table.add_text("other sites, together"), rest});
  return rows;
}

}  // namespace

std::string render_comparison_html(const JobSummary& before, const JobSummary& after,
                                   const Difference& difference) {
  Document document;
  const auto layer_json = [&](const Difference::OfLayer& each) -> Json {
    return {{"name", name_of(each.layer)},
            {"title", layer_title(each.layer)},
            {"peaks", Json::array({or_null(each.peak.before), or_null(each.peak.after)})},
            {"sites", compared_sites_json(difference, each.layer, document.table)}};
  };
  const auto part_json = [&](const Difference::OfPart& part) -> Json {
    return {document.table.add_text(printable(changed_part_title(part))), part.bytes.before.value_or(0),
            part.bytes.after.value_or(0)};
  };
  constexpr std::size_t most_parts = 200;
  const Json parts = first_of(difference.parts, most_parts, part_json);
  return document.finish({{"comparison",
                           {{"headline", difference_headline(before, after, difference)},
                            {"scope", scope_of_comparison(before, after)},
                            {"runs", Json::array({compared_run_json(before), compared_run_json(after)})},
                            {"layers", list_of(difference.layers, layer_json)},
                            {"parts", parts}}}});
}

}  // namespace memtally
