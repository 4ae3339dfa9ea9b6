#include "tools/output/json/json_answers.hpp"

#include "schema/ledger/spelling.hpp"
#include "tools/analysis/location.hpp"
#include "tools/output/json/json_writer.hpp"
#include "tools/output/text/text_fit.hpp"

namespace memtally {
namespace {

void write_finding(JsonWriter& out, const Finding& finding) {
  const ProcessIdentity& who = finding.process->record.identity;
  out.object([&] {
    out.members({{"pid", who.pid},
                 {"host", who.host},
                 {"rank", or_null(who.rank)},
                 {"device", finding.device != nullptr ? Json(finding.device->record.id) : Json()},
                 {"layer", name_of(finding.layer)}});
    if (finding.growth != nullptr) {
      write_growth_members(out, finding);
    } else {
      write_site_members(out, finding.amount, *finding.stack);
    }
  });
}

Json warnings_with(const JobSummary& job, const std::vector<std::string>& blind_spots) {
  Json warnings = warnings_json(job);
  for (const std::string& spot : blind_spots) warnings.push_back("growth cannot be ruled out, since " + spot);
  return warnings;
}

Json card_result_json(const Verdict& verdict) {
  if (!verdict.card) return nullptr;
  const std::vector<JobFit::Member>& members = verdict.fit.members;
  return {{"card_bytes", *verdict.card},
          {"fits", or_null(verdict.fit.fits)},
          {"needs_bytes", members.empty() ? Json() : Json(members.front().as_it_ran().needs)},
          {"notes", members.empty() ? std::vector<std::string>() : notes_on(members.front())}};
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

void write_changed_site(JsonWriter& out, const Difference::OfSite& site) {
  out.object([&] {
    out.members({{"layer", name_of(site.layer)},
                 {"status", site.is_new    ? "new"
                            : site.is_gone ? "gone"
                                           : "changed"},
                 {"peak_bytes", change_json(site.at_peak)},
                 {"total_bytes", change_json(site.total)},
                 {"count", change_json(site.count)},
                 {"location", locate(*site.stack).lines.front()}});
    out.key("stack").stack(*site.stack);
  });
}

Json measure_json(const Verdict::Measure& measure) {
  return {{"layer", name_of(measure.layer)},
          {"pid", measure.process->record.identity.pid},
          {"device", measure.device->record.id},
          {"peak_bytes", measure.bytes},
          {"limit_bytes", measure.limit},
          {"estimated", measure.estimated},
          {"passed", measure.bytes <= measure.limit}};
}

Json comparison_json(const Verdict::Comparison& each) {
  return {{"layer", name_of(each.layer)},
          {"peak_bytes", change_json(each.peak)},
          {"allowed_bytes", each.allowed_bytes},
          {"location", each.site != nullptr ? Json(locate(*each.site).lines.front()) : Json()},
          {"passed", !each.is_over()}};
}

Json starved_json(const ProcessSummary* process) {
  const ProcessIdentity& who = process->record.identity;
  return {{"pid", who.pid}, {"host", who.host}, {"rank", or_null(who.rank)}};
}

Json run_json(const JobSummary& job) {
  return {
      {"complete", job.complete()}, {"warnings", warnings_json(job)}, {"processes", job.processes.size()}};
}

}  // namespace

void write_leaks_json(const JobSummary& job, const Leaks& leaks, std::size_t top, const TextSink& sink) {
  JsonWriter out(sink);
  const auto write = [&](const Finding& finding) { write_finding(out, finding); };
  out.object([&] {
    const std::vector<std::string> blind_spots = blind_spots_in(job);
    out.members({{"format", json_format},
                 {"complete", job.complete()},
                 {"warnings", warnings_with(job, blind_spots)},
                 {"blind_spots", blind_spots}});
    out.key("growing").list(at_most(leaks.growing, top), write);
    out.key("live_at_end").list(at_most(leaks.live_at_end, top), write);
    out.key("suppressions").value(list_of(leaks.suppressions, suppression_json));
  });
  out.finish();
}

void write_verdict_json(const JobSummary& job, const Verdict& verdict, const TextSink& sink) {
  std::vector<Verdict::Measure> measures = verdict.exceeded;
  measures.insert(measures.end(), verdict.kept.begin(), verdict.kept.end());
  JsonWriter out(sink);
  const auto write = [&](const Finding& finding) { write_finding(out, finding); };
  out.object([&] {
    out.members({{"format", json_format},
                 {"result", verdict.failed()         ? "failed"
                            : verdict.doubts.empty() ? "passed"
                                                     : "unknown"},
                 {"complete", job.complete()},
                 {"warnings", warnings_with(job, verdict.blind_spots)},
                 {"doubts", verdict.doubts},
                 {"out_of_memory", list_of(verdict.starved, starved_json)},
                 {"limits", list_of(measures, measure_json)},
                 {"baseline", list_of(verdict.compared, comparison_json)},
                 {"fit", card_result_json(verdict)}});
    out.key("growing").list(verdict.leaks.growing, write);
    out.key("leftovers").list(verdict.leaks.live_at_end, write);
    out.key("suppressions").value(list_of(verdict.leaks.suppressions, suppression_json));
  });
  out.finish();
}

void write_difference_json(const JobSummary& before, const JobSummary& after, const Difference& difference,
                           std::size_t top, const TextSink& sink) {
  JsonWriter out(sink);
  out.object([&] {
    out.members({{"format", json_format},
                 {"before", run_json(before)},
                 {"after", run_json(after)},
                 {"layers", list_of(difference.layers, layer_json)},
                 {"parts", list_of(difference.parts, changed_part_json)},
                 {"libraries", list_of(difference.libraries, named_json)},
                 {"processes", list_of(difference.processes, named_json)}});
    out.key("sites").list(at_most(difference.sites, top),
                          [&](const Difference::OfSite& site) { write_changed_site(out, site); });
  });
  out.finish();
}

void write_stacks_json(const std::vector<NamedStack>& stacks, const TextSink& sink) {
  JsonWriter out(sink);
  out.object([&] {
    out.key("format").value(json_format);
    out.key("stacks").list(stacks, [&](const NamedStack& named) {
      out.object([&] {
        out.members({{"id", named.id},
                     {"site", named.site},
                     {"feeds_cache", named.feeds_cache},
                     {"one_off", named.is_one_off},
                     {"location", locate(named.stack).lines.front()}});
        out.key("stack").stack(named.stack);
      });
    });
  });
  out.finish();
}

}  // namespace memtally
