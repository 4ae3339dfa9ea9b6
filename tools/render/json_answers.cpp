#include "tools/render/json_answers.hpp"

#include "schema/spelling.hpp"
#include "tools/render/frames.hpp"
#include "tools/render/json.hpp"

namespace memtally {
namespace {

Json finding_json(const Finding& finding) {
  const ProcessIdentity& who = finding.process->record.identity;
  Json json{{"pid", who.pid},
            {"host", who.host},
            {"rank", or_null(who.rank)},
            {"device", finding.device != nullptr ? Json(finding.device->record.id) : Json()},
            {"layer", name_of(finding.layer)}};
  json.update(finding.growth != nullptr
                  ? growth_json(*finding.growth, finding.layer != Layer::imported ? finding.device : nullptr)
                  : site_json(finding.amount, *finding.stack));
  return json;
}

Json suppression_json(const Suppression& rule) {
  return {{"pattern", rule.pattern}, {"sites", rule.sites}, {"bytes", rule.bytes}};
}

Json change_json(const Change& change) {
  return {{"before", or_null(change.before)},
          {"after", or_null(change.after)},
          {"change", change.is_known() ? Json(change.difference()) : Json()}};
}

Json layer_json(const Difference::OfLayer& each) {
  return {{"layer", name_of(each.layer)},
          {"peak_bytes", change_json(each.peak)},
          {"total_bytes", change_json(each.total)},
          {"count", change_json(each.count)}};
}

Json changed_part_json(const Difference::OfPart& part) {
  return {{"kind", name_of(part.kind)}, {"name", or_null(part.name)}, {"bytes", change_json(part.bytes)}};
}

Json named_json(const Difference::Named& each) {
  return {{"name", each.name}, {"bytes", change_json(each.bytes)}};
}

Json changed_site_json(const Difference::OfSite& site) {
  return {{"layer", name_of(site.layer)},
          {"status", site.is_new    ? "new"
                     : site.is_gone ? "gone"
                                    : "changed"},
          {"peak_bytes", change_json(site.at_peak)},
          {"total_bytes", change_json(site.total)},
          {"count", change_json(site.count)},
          {"location", locate(*site.stack).lines.front()},
          {"stack", list_of(*site.stack, frame_json)}};
}

Json run_json(const JobSummary& job) {
  return {
      {"complete", job.complete()}, {"warnings", warnings_json(job)}, {"processes", job.processes.size()}};
}

}  // namespace

std::string render_leaks_json(const JobSummary& job, const Leaks& leaks, std::size_t top) {
  return json_text({{"format", json_format},
                    {"complete", job.complete()},
                    {"warnings", warnings_json(job)},
                    {"growing", first_of(leaks.growing, top, finding_json)},
                    {"live_at_end", first_of(leaks.live_at_end, top, finding_json)},
                    {"suppressions", list_of(leaks.suppressions, suppression_json)}});
}

std::string render_difference_json(const JobSummary& before, const JobSummary& after,
                                   const Difference& difference, std::size_t top) {
  return json_text({{"format", json_format},
                    {"before", run_json(before)},
                    {"after", run_json(after)},
                    {"layers", list_of(difference.layers, layer_json)},
                    {"parts", list_of(difference.parts, changed_part_json)},
                    {"libraries", list_of(difference.libraries, named_json)},
                    {"processes", list_of(difference.processes, named_json)},
                    {"sites", first_of(difference.sites, top, changed_site_json)}});
}

}  // namespace memtally
