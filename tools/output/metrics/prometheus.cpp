#include "tools/output/metrics/prometheus.hpp"

#include <fmt/format.h>

#include <array>

#include "schema/base/text.hpp"
#include "schema/ledger/spelling.hpp"
#include "tools/analysis/leaks.hpp"
#include "tools/analysis/live_lines.hpp"
#include "tools/analysis/location.hpp"

namespace memtally {
namespace {

struct Metric {
  const char* name;
  const char* type;
  const char* help;
};

namespace metric {
constexpr Metric up{"up", "gauge", "1 if the recordings could be read, and else 0."};
constexpr Metric complete{"complete", "gauge", "1 if no event was lost and no process or rank is missing."};
constexpr Metric running{"process_running", "gauge", "1 while the process is being recorded."};
constexpr Metric out_of_memory{"process_out_of_memory", "gauge", "1 if the process ended out of memory."};
constexpr Metric lost{"lost_events_total", "counter", "Events that could not be recorded."};
constexpr Metric blind{"growth_unknown", "gauge", "1 if growth could have gone unseen, as in a short run."};
constexpr Metric capacity{"gpu_capacity_bytes", "gauge", "The memory of the GPU."};
constexpr Metric memory{"memory_bytes", "gauge", "What the process holds in a layer, or held at its end."};
constexpr Metric peak{"peak_bytes", "gauge", "The most that the process has held in a layer."};
constexpr Metric growth{"growth_bytes_per_second", "gauge",
                        "How fast the lines that keep growing do so, together."};
constexpr Metric until_full{"until_full_seconds", "gauge",
                            "When the GPU will be full, if something keeps growing."};
constexpr Metric refusals{"refusals_total", "counter", "Requests for memory that were refused."};
constexpr Metric site{"site_bytes", "gauge", "What one of the largest lines holds in a layer."};
constexpr Metric site_growth{"site_growth_bytes_per_second", "gauge",
                             "How fast one of the fastest lines grows."};
}  // namespace metric

/// A list of labels as it stands between the braces.
class Labels {
 public:
  [[nodiscard]] Labels with(std::string_view name, std::string_view value) const {
    // A kernel's or a template's name can run to kilobytes. A letter that the cut splits is shown as bytes.
    constexpr std::size_t longest_value = 200;
    Labels more = *this;
    more.text_.append(text_.empty() ? "" : ",").append(name).append("=\"");
    for (const char letter : printable(value.substr(0, longest_value))) {
      if (letter == '\\' || letter == '"') more.text_ += '\\';
      more.text_ += letter;
    }
    more.text_ += '"';
    return more;
  }
  [[nodiscard]] std::string in_braces() const { return text_.empty() ? "" : "{" + text_ + "}"; }

 private:
  std::string text_;
};

/// The format wants each metric's samples together, and no two with the same labels.
class Exposition {
 public:
  /// Samples with the same labels are added up.
  template <class Number>
  void add(const Metric& metric, const Labels& labels, Number value) {
    Family& family = families_[metric.name];
    family.metric = &metric;
    family.samples[labels.in_braces()] += static_cast<double>(value);
  }

  [[nodiscard]] std::string text() const {
    std::string text;
    for (const auto& [name, family] : families_) {
      text += fmt::format("# HELP memtally_{0} {1}\n# TYPE memtally_{0} {2}\n", name, family.metric->help,
                          family.metric->type);
      for (const auto& [labels, value] : family.samples)
        text += fmt::format("memtally_{}{} {}\n", name, labels, value);
    }
    return text;
  }

 private:
  struct Family {
    const Metric* metric = nullptr;
    std::map<std::string, double> samples;
  };

  std::map<std::string_view, Family> families_;
};

Labels labels_of(const ProcessSummary& process) {
  // Pids repeat in containers, so a part of the random id tells processes apart.
  constexpr std::size_t id_digits = 12;
  const ProcessIdentity& who = process.record.identity;
  const Labels labels = Labels()
                            .with("host", who.host)
                            .with("pid", std::to_string(who.pid))
                            .with("program", who.program)
                            .with("recording", who.recording_id.substr(0, id_digits));
  return who.rank ? labels.with("rank", std::to_string(*who.rank)) : labels;
}

Labels labels_on(const DeviceSummary* device, const Labels& process) {
  if (device == nullptr) return process;
  return process.with("gpu", std::to_string(device->record.id)).with("uuid", device->record.uuid);
}

void add_layer_metrics(Exposition& out, const Labels& place, Layer layer, const Usage& usage,
                       std::size_t top) {
  const Labels labels = place.with("layer", name_of(layer));
  out.add(metric::memory, labels, usage.live_at_end.bytes);
  out.add(metric::peak, labels, usage.peak_bytes);
  out.add(metric::growth, labels, 0);
  for (const LiveLine& line : live_lines(usage, top))
    out.add(metric::site, labels.with("location", line.location), line.amount.bytes);
}

void add_device_metrics(Exposition& out, const Labels& labels, const DeviceSummary& device, std::size_t top) {
  if (device.record.capacity != 0) out.add(metric::capacity, labels, device.record.capacity);
  if (const auto& footprint = device.footprint)
    add_layer_metrics(out, labels, Layer::footprint,
                      {.peak_bytes = footprint->peak_bytes, .live_at_end = {footprint->at_end_bytes}}, 0);
  add_layer_metrics(out, labels, Layer::allocated, device.allocated, top);
  if (device.in_use) add_layer_metrics(out, labels, Layer::in_use, *device.in_use, top);
  if (device.seconds_until_full) out.add(metric::until_full, labels, *device.seconds_until_full);
  out.add(metric::refusals, labels, count_of(device.failures));
}

void add_growth_metrics(Exposition& out, const Labels& labels, const ProcessSummary& process,
                        std::size_t top) {
  std::size_t named = 0;
  for (const Finding& finding : growing_sites(process)) {
    const Growth& growth = *finding.growth;
    // The bytes of streams, graphs and other objects lie in the footprint.
    const Layer layer = counts_objects(finding.layer) ? Layer::footprint : finding.layer;
    const Labels place = labels_on(finding.device, labels).with("layer", name_of(layer));
    out.add(metric::growth, place, growth.bytes_per_second);
    if (++named > top) continue;
    out.add(metric::site_growth,
            place.with("cause", cause_name(growth.kind))
                .with("location", locate(growth.site.stack).lines.front()),
            growth.bytes_per_second);
  }
}

void add_process_metrics(Exposition& out, const ProcessSummary& process, std::size_t top) {
  const Labels labels = labels_of(process);
  out.add(metric::running, labels, process.record.ended == Ended::running);
  out.add(metric::out_of_memory, labels, process.ended_out_of_memory);
  out.add(metric::lost, labels, process.record.lost_events);
  out.add(metric::blind, labels, !process.blind_spots.empty());
  if (!process.failures.empty()) out.add(metric::refusals, labels, count_of(process.failures));
  if (process.pinned.total.count != 0) add_layer_metrics(out, labels, Layer::pinned, process.pinned, top);
  if (process.managed.total.count != 0) add_layer_metrics(out, labels, Layer::managed, process.managed, top);
  for (const DeviceSummary& device : process.devices)
    add_device_metrics(out, labels_on(&device, labels), device, top);
  add_growth_metrics(out, labels, process, top);
}

}  // namespace

std::string render_metrics(const JobSummary& job, std::size_t top) {
  Exposition out;
  out.add(metric::up, {}, 1);
  out.add(metric::complete, {}, job.complete());
  for (const ProcessSummary& process : job.processes) {
    if (!process.is_launcher()) add_process_metrics(out, process, top);
  }
  return out.text();
}

std::string render_no_metrics() {
  Exposition out;
  out.add(metric::up, {}, 0);
  return out.text();
}

}  // namespace memtally
