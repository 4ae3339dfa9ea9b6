#include "tools/output/json/json_fit.hpp"

#include "tools/output/text/text_fit.hpp"
#include "tools/output/text/text_savings.hpp"

namespace memtally {
namespace {

constexpr std::array saving_names{"allocator_setting", "shared_graph_pool", "reused_stream",  "no_grad",
                                  "detached_result",   "checkpointing",     "fused_optimizer"};

Json options_json(const Fit& fit, const std::vector<FitOption>& options) {
  return list_of(options, [&](const FitOption& option) -> Json {
    return {{"setting", or_null(option.setting)},
            {"reserved_peak_bytes", option.reserved_peak},
            {"smallest_cache_bytes", option.smallest_cache},
            {"needs_bytes", option.needs},
            {"estimated", fit.is_estimate()},
            {"fits", or_null(option.fits)},
            {"largest_size", or_null(option.largest_size)}};
  });
}

Json prediction_json(const Fit& fit) {
  if (!fit.predicted) return nullptr;
  return {{"size", fit.predicted->size},
          {"in_use_peak_bytes", fit.predicted->in_use_peak},
          {"needs_bytes", fit.predicted->options.front().needs},
          {"options", options_json(fit, fit.predicted->options)}};
}

}  // namespace

void write_fit_members(JsonWriter& out, const JobFit::Member& member) {
  const Fit& fit = *member.fit;
  out.members({{"fits", or_null(member.as_it_ran().fits)},
               {"cache", or_null(fit.cache)},
               {"model_error", or_null(fit.model_error)},
               {"recorded_reserve_bytes", fit.model_error ? Json(fit.recorded_reserve) : Json()},
               {"outside_cache_bytes", fit.outside_cache},
               {"least_bytes", fit.least_need},
               {"most_bytes", or_null(fit.most_need)},
               {"options", options_json(fit, fit.options)},
               {"largest_size", or_null(fit.options.front().largest_size)},
               {"predicted", prediction_json(fit)},
               {"doubt", or_null(fit.doubt)},
               {"notes", notes_on(member)}});
}

void write_savings(JsonWriter& out, const Fit& fit) {
  out.list(fit.savings, [&](const Saving& saving) {
    const SavingWords words = words_for(saving, fit);
    out.object([&] {
      out.members({{"kind", saving_names.at(static_cast<std::size_t>(saving.kind))},
                   {"saves_bytes", saving.bytes()},
                   {"of", saving.lowers_reserve() ? "reserved_peak" : "in_use_peak"},
                   {"before_bytes", saving.before},
                   {"after_bytes", saving.after},
                   {"change", words.change},
                   {"method", words.method},
                   {"location", saving.stack.empty() ? Json() : Json(locate(saving.stack).lines.front())}});
      out.key("stack").stack(saving.stack);
    });
  });
}

void write_fit_json(const JobSummary& job, std::optional<std::uint64_t> card, const TextSink& sink) {
  const JobFit answer = job_fit_of(job);
  Json warnings = warnings_json(job);
  std::set<std::string> notes;
  for (const JobFit::Member& member : answer.members) {
    for (const std::string& note : member.fit->notes) {
      if (notes.insert(note).second) warnings.push_back(note);
    }
  }
  JsonWriter out(sink);
  out.object([&] {
    out.members({{"format", json_format},
                 {"complete", job.complete()},
                 {"warnings", warnings},
                 {"card_bytes", or_null(card)},
                 {"fits", or_null(answer.fits)}});
    out.key("processes").list(job.processes, [&](const ProcessSummary& process) {
      out.object([&] {
        const ProcessIdentity& who = process.record.identity;
        out.members({{"pid", who.pid}, {"host", who.host}, {"rank", or_null(who.rank)}});
        out.key("devices").list(process.devices, [&](const DeviceSummary& device) {
          if (!device.fit) return;
          out.object([&] {
            out.members({{"uuid", device.record.uuid}, {"index", device.record.id}});
            write_fit_members(out, {&process, &device, &*device.fit});
            write_savings(out.key("changes"), *device.fit);
          });
        });
      });
    });
  });
  out.finish();
}

}  // namespace memtally
