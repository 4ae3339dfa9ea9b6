#include "tools/output/json/json_answers.hpp"

#include "schema/ledger/spelling.hpp"
#include "tools/output/json/json_writer.hpp"
#include "tools/output/text/frames.hpp"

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
      write_growth_members(out, *finding.growth, finding.layer != Layer::imported ? finding.device : nullptr);
    } else {
      write_site_members(out, finding.amount, *finding.stack);
    }
  });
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

Json run_json(const JobSummary& job) {
  return {
      {"complete", job.complete()}, {"warnings", warnings_json(job)}, {"processes", job.processes.size()}};
}

}  // namespace

void write_leaks_json(const JobSummary& job, const Leaks& leaks, std::size_t top, const TextSink& sink) {
  JsonWriter out(sink);
  const auto write = [&](const Finding& finding) { write_finding(out, finding); };
  out.object([&] {
    out.members({{"format", json_format}, {"complete", job.complete()}, {"warnings", warnings_json(job)}});
    out.key("growing").list(at_most(leaks.growing, top), write);
    out.key("live_at_end").list(at_most(leaks.live_at_end, top), write);
    out.key("suppressions").value(list_of(leaks.suppressions, suppression_json));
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

}  // namespace memtally
