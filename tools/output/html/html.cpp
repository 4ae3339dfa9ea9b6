// The page's data. page/types.d.ts gives their shape.
#include "tools/output/html/html.hpp"

#include <algorithm>

#include "schema/base/text.hpp"
#include "schema/ledger/spelling.hpp"
#include "tools/open/read_trace.hpp"
#include "tools/output/html/stack_table.hpp"
#include "tools/output/text/text_failures.hpp"
#include "tools/output/text/text_fit.hpp"
#include "tools/output/text/text_footprint.hpp"
#include "tools/output/text/text_leaks.hpp"
#include "tools/output/text/text_report.hpp"
#include "tools/output/text/text_roles.hpp"
#include "tools/output/text/text_verdict.hpp"
#include "tools/output/text/words.hpp"

namespace memtally {
namespace {

// These limits are for the whole job. With the stack table's budget and the scripts, they come to less than 5
// MB.
constexpr std::size_t max_points = 60'000;
constexpr std::size_t max_sites = 8'000;
constexpr std::size_t max_shares = 50'000;
constexpr std::size_t max_ranges = 8'000;
constexpr std::size_t max_failures = 1'000;
constexpr std::size_t max_snapshots = 600;
constexpr std::size_t max_role_samples = 4'000;
constexpr std::size_t max_findings = 50;
constexpr std::size_t max_finding_length = 4'000;
constexpr std::size_t max_verdict_length = 20'000;
constexpr std::size_t max_overview_length = 200'000;

// These keep each part of the page readable, however many others share its budget.
constexpr std::size_t min_points_per_track = 6;
constexpr std::size_t min_snapshots_per_track = 2;
constexpr std::size_t sites_per_finding = 3;
constexpr std::size_t max_footprint_parts = 24;

// The size of snapshots is counted in shares, where one share is one site's bytes in one snapshot. The
// typical size decides how many snapshots are made at first. If they turn out larger, they are halved until
// they fit.
constexpr std::size_t shares_per_snapshot_header = 3;
constexpr std::size_t typical_shares_per_snapshot = 8;

/// Encodes each snapshot by the sites that differ from the one before. All sites from index `listed` on are
/// summed into one.
Json snapshots_json(const std::vector<SiteSnapshot>& snapshots, std::size_t listed, std::size_t& shares) {
  Json list = Json::array();
  std::vector<std::uint64_t> before(listed + 1);
  shares = 0;
  for (const SiteSnapshot& snapshot : snapshots) {
    std::vector<std::uint64_t> now(listed + 1);
    for (std::size_t i = 0; i < snapshot.sites.size(); ++i) now[std::min(i, listed)] += snapshot.sites[i];
    Json changes = Json::array();
    for (std::size_t i = 0; i < now.size(); ++i) {
      if (now[i] != before[i]) changes.insert(changes.end(), {i, now[i]});
    }
    shares += changes.size() / 2 + shares_per_snapshot_header;
    list.push_back({snapshot.from, snapshot.fullest.time, snapshot.is_exact ? 1 : 0, std::move(changes)});
    before = std::move(now);
  }
  return list;
}

Json role_sample_json(const RoleSample& sample) {
  Json row = Json::array({sample.from});
  for (const std::uint64_t bytes : sample.bytes) row.push_back(bytes);
  return row;
}

class PageData {
 public:
  explicit PageData(const JobSummary& job) : processes_(job.processes.size()) {
    for (const ProcessSummary& process : job.processes) {
      for (const LayerView& view : process.layers()) tracks_ += view.usage.sites.empty() ? 0U : 1U;
      tracks_ += process.devices.size();
    }
  }

  Json process_json(const ProcessSummary& process) {
    Trace trace = read_trace(
        process, {std::max<std::size_t>(max_points / tracks_, min_points_per_track),
                  std::clamp<std::size_t>(max_shares / tracks_ / typical_shares_per_snapshot,
                                          min_snapshots_per_track, max_snapshots),
                  max_ranges / processes_, std::max(max_role_samples / tracks_, min_snapshots_per_track)});
    Json places = Json::array();
    for (const DeviceSummary& device : process.devices) places.push_back(place_json(process, &device, trace));
    if (Json host = place_json(process, nullptr, trace); !host["layers"].empty())
      places.push_back(std::move(host));
    const auto range_json = [&](const RangeSpan& range) -> Json {
      return {range.start, range.end - range.start, table.add_text(printable(range.name))};
    };
    return {{"title", process_title(process)},
            {"story", process_story(process, Style()) +
                          (process.window ? " All figures are " + window_of(process) + "." : "")},
            {"from", process.window ? process.window->from : 0},
            {"to", process.end()},
            {"findings", findings_of(process)},
            {"ranges", list_of(trace.ranges, range_json)},
            {"rangeCount", trace.range_count},
            {"places", std::move(places)}};
  }

  StackTable table;

 private:
  /// Returns the sections on refusals, growth, roles and what to change, as the text report words them.
  std::string findings_of(const ProcessSummary& process) {
    const Style plain;
    Page page(sites_per_finding, plain);
    add_failures(page, process);
    add_growth(page, growing_sites(process), false);
    for (const DeviceSummary& device : process.devices) add_role_shares(page, device);
    add_fit_summary(page, process);
    const std::string text = page.finish();
    return text.empty() || ++findings_ <= max_findings ? text.substr(0, max_finding_length)
                                                       : text.substr(0, text.find('\n', 1));
  }

  Json place_json(const ProcessSummary& process, const DeviceSummary* device, Trace& trace) {
    Json layers = Json::array();
    for (Track& track : trace.tracks) {
      if (track.device == device) layers.push_back(layer_json(process, track));
    }
    const auto failure_json = [&](const Failure& failure) -> Json {
      return {failure.record.time, table.add_text(refusal_title(failure))};
    };
    const auto& failures = device != nullptr ? device->failures : process.failures;
    const Style plain;
    Page page(0, plain);
    const auto part_json = [&](const PartSummary& part) -> Json {
      return {table.add_text(part_title(page, part)), part.bytes, part.estimated ? 1 : 0};
    };
    return {{"title", device != nullptr ? gpu_title(device->record) : "Pinned and managed memory"},
            {"capacity", device != nullptr ? device->record.capacity : 0},
            {"layers", std::move(layers)},
            {"failures",
             list_of(std::span(failures).last(std::min(failures.size(), max_failures / processes_ + 1)),
                     failure_json)},
            {"parts", device != nullptr && device->footprint
                          ? first_of(device->footprint->parts, max_footprint_parts, part_json)
                          : Json::array()}};
  }

  Json layer_json(const ProcessSummary& process, Track& track) {
    Json points = Json::array();
    Time last = 0;
    for (const Point& point : track.points)
      points.insert(points.end(), {point.time - std::exchange(last, point.time), point.bytes});
    Json json{
        {"name", name_of(track.layer)}, {"title", layer_title(track.layer)}, {"points", std::move(points)}};
    if (!track.roles.empty()) json["roles"] = list_of(track.roles, role_sample_json);
    if (track.layer == Layer::footprint) {
      const FootprintSummary& footprint = *track.device->footprint;
      json.update({{"peak", footprint.peak_bytes},
                   {"peakTime", footprint.peak_time},
                   {"estimated", footprint.estimated}});
    }
    if (track.layer == Layer::idle)
      json.update({{"peak", track.device->idle.peak_bytes}, {"peakTime", track.device->idle.peak_time}});
    for (const LayerView& view : process.layers()) {
      if (view.layer == track.layer && view.device == track.device)
        add_sites(json, view.usage, track.snapshots);
    }
    return json;
  }

  void add_sites(Json& json, const Usage& usage, std::vector<SiteSnapshot>& snapshots) {
    std::map<Stack, double> rates;
    for (const Growth& growth : usage.growing) {
      for (const Growth::Member& member : growth.members)
        rates[site_key(member.stack)] += growth.bytes_per_second * member.share_of_rate;
    }
    Json sites = Json::array();
    const auto add = [&](std::size_t node, const std::string& location, const SiteFigures& site,
                         double rate) {
      sites.push_back({node, table.add_text(location), site.at_peak.bytes, site.at_peak.count,
                       site.site.amount.bytes, site.site.amount.count, site.live.bytes, rate});
    };
    SiteFigures rest;
    for (const SiteFigures& site : usage.sites) {
      if (!table.is_full() && sites.size() <= max_sites / tracks_) {
        const auto rate = rates.find(site_key(site.site.stack));
        const std::vector<std::string> lines = locate(site.site.stack).lines;
        add(table.add_stack(site.site.stack), lines.front() + (lines.size() > 1 ? ", from " + lines[1] : ""),
            site, rate != rates.end() ? rate->second : 0);
        continue;
      }
      rest.at_peak += site.at_peak;
      rest.site.amount += site.site.amount;
      rest.live += site.live;
    }
    const std::size_t listed = sites.size();
    if (listed < usage.sites.size())
      add(table.add_stack({SharedFrame({.function = "smaller sites", .module = python_module})}),
          "smaller sites, together", rest, 0);

    std::size_t shares = 0;
    Json encoded = snapshots_json(snapshots, listed, shares);
    while (shares > max_shares / tracks_ && snapshots.size() > 1) {
      halve(snapshots);
      encoded = snapshots_json(snapshots, listed, shares);
    }
    json.update({{"peak", usage.peak_bytes},
                 {"peakTime", usage.peak_time},
                 {"total", usage.total.bytes},
                 {"count", usage.total.count},
                 {"sites", std::move(sites)},
                 {"moments", std::move(encoded)}});
  }

  std::size_t processes_;
  std::size_t tracks_ = 1;
  std::size_t findings_ = 0;
};

}  // namespace

std::string render_html(const JobSummary& job) {
  PageData data(job);
  // The page opens on the worst process. That is also encoded first, so that its stacks get into the budget.
  const std::vector<Finding> growing = find_leaks(job, {}).growing;
  const bool leads_with_growth = !growing.empty() && !job.worst_process().ended_out_of_memory;
  const auto worst = static_cast<std::size_t>(
      (leads_with_growth ? growing.front().process : &job.worst_process()) - job.processes.data());
  std::vector<Json> processes(job.processes.size());
  for (std::size_t i = 0; i < processes.size(); ++i) {
    const std::size_t index = (worst + i) % processes.size();
    processes[index] = data.process_json(job.processes[index]);
  }
  const Style plain;
  Page lead(sites_per_finding, plain);
  add_verdict(lead, job, growing);
  const Json all{
      {"verdict", (verdict_on_recording(job, plain) + lead.finish()).substr(1, max_verdict_length)},
      {"complete", job.complete()},
      {"worst", worst},
      {"overview", job.worker_count() > 1 ? job_overview(job, Style()).substr(1, max_overview_length) : ""},
      {"processes", std::move(processes)},
      {"roleNames", role_names},
      {"texts", std::move(data.table.texts)},
      {"nodes", std::move(data.table.nodes)}};
  // Every < is escaped, so that no name can end the script element that holds the data.
  std::string escaped;
  for (const char letter : json_text(all, -1)) {
    if (letter == '<') {
      escaped += "\\u003c";
    } else {
      escaped += letter;
    }
  }
  constexpr std::string_view marker = "%DATA%";
  std::string page = page_template();
  return page.replace(page.find(marker), marker.size(), escaped);
}

}  // namespace memtally
