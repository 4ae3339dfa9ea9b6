// The data of the page for one job.
#include <algorithm>
#include <set>

#include "schema/base/text.hpp"
#include "schema/ledger/spelling.hpp"
#include "tools/open/progress.hpp"
#include "tools/open/read_trace.hpp"
#include "tools/output/html/answers.hpp"
#include "tools/output/html/document.hpp"
#include "tools/output/html/html.hpp"
#include "tools/output/html/layer_data.hpp"
#include "tools/output/html/row_encoding.hpp"
#include "tools/output/text/text_footprint.hpp"
#include "tools/output/text/text_report.hpp"
#include "tools/output/text/words.hpp"

namespace memtally {
namespace {

/// How much of each kind a page keeps. With the stack table's budget and the scripts, the whole of these
/// comes to less than 10 MB.
struct PageLimits {
  std::size_t row_bytes = 5'000'000;
  std::size_t blocks = 500'000;  ///< A browser replays this many in a few tenths of a second.
  std::size_t points = 45'000;
  std::size_t buckets = 12'000;
  std::size_t sites = 8'000;
  std::size_t shares = 40'000;  ///< See ListedSites::snapshots_json().
  std::size_t role_samples = 3'000;
  std::size_t ranges = 8'000;
  std::size_t steps = 8'000;
  std::size_t failures = 1'000;
  std::size_t findings_bytes = 400'000;

  /// Each limit stays large enough for a chart or a list to say something.
  [[nodiscard]] PageLimits part(double share) const {
    const auto of = [&](std::size_t all, std::size_t least) {
      return std::max(static_cast<std::size_t>(static_cast<double>(all) * share), least);
    };
    return {of(row_bytes, 0), of(blocks, 0),   of(points, 6),        of(buckets, 2),
            of(sites, 3),     of(shares, 16),  of(role_samples, 2),  of(ranges, 0),
            of(steps, 0),     of(failures, 1), of(findings_bytes, 0)};
  }
};

AccountKey key_of(const LayerView& view) {
  return {view.layer, view.device != nullptr ? view.device->record.id : no_device};
}

bool has_failed(const ProcessRecord& record) {
  return record.signal || record.ended == Ended::cut_short || record.exit_status.value_or(0) != 0;
}

class ProcessData {
 public:
  ProcessData(const JobSummary& job, const ProcessSummary& process, const PageLimits& limits,
              Document& document)
      : job_(job), process_(process), limits_(limits), document_(document), table_(document.table) {
    for (const LayerView& view : process.layers()) {
      if (view.usage.peak_bytes != 0 && !counts_objects(view.layer)) views_.push_back(view);
    }
    layer_limits_ = limits.part(1.0 / static_cast<double>(std::max<std::size_t>(views_.size(), 1)));
    // The layer in use comes first on each GPU, and so gets its stacks into the table before the others.
    for (const LayerView& view : views_)
      sites_.try_emplace(key_of(view), view.usage, layer_limits_.sites, table_);
  }

  Json json() {
    const Json stretches = add_rows();
    const Time from = process_.window ? process_.window->from
                                      : process_.since_start(process_.record.identity.recording_start);
    const bool has_all_rows =
        stretches.size() == 1 && stretches[0]["from"] <= from && stretches[0]["to"] >= process_.end();
    Trace trace =
        read_trace(process_, has_all_rows ? TraceLimits{.ranges = limits_.ranges} : overview_limits());

    Json places = Json::array();
    for (const DeviceSummary& device : process_.devices)
      places.push_back(place_json(&device, trace, has_all_rows));
    if (Json host = place_json(nullptr, trace, has_all_rows); !host["layers"].empty())
      places.push_back(std::move(host));
    const auto range_json = [&](const RangeSpan& range) -> Json {
      return {range.start, range.end, table_.add_text(printable(range.name))};
    };
    const auto step_json = [&](const auto& step) -> Json {
      return {process_.since_start(step.first), step.second};
    };
    const ProcessIdentity& who = process_.record.identity;
    return {{"title", process_title(process_)},
            {"story", process_story(process_, Style()) +
                          (process_.window ? " All figures are " + window_of(process_) + "." : "")},
            {"ending", process_ending(process_)},
            {"pid", who.pid},
            {"rank", or_null(who.rank)},
            {"isLauncher", process_.is_launcher()},
            {"isComplete", process_.complete()},
            {"failed", has_failed(process_.record)},
            {"ranOut", process_.ended_out_of_memory},
            {"grows", !growing_sites(process_).empty()},
            {"from", std::min(from, process_.end())},
            {"to", process_.end()},
            {"spans", spans_json()},
            {"advice", advice_cards(job_, process_)},
            {"findings", findings_text(process_).substr(0, limits_.findings_bytes)},
            {"ranges", list_of(trace.ranges, range_json)},
            {"rangeCount", trace.range_count},
            {"steps", list_of(process_.steps.starts(limits_.steps), step_json)},
            {"stepCount", process_.steps.count()},
            {"stretches", stretches},
            {"places", std::move(places)}};
  }

 private:
  [[nodiscard]] TraceLimits overview_limits() const {
    constexpr std::size_t typical_shares_per_snapshot = 8;
    constexpr std::size_t most_snapshots = 600;
    return {layer_limits_.points,
            std::min(layer_limits_.shares / typical_shares_per_snapshot, most_snapshots), limits_.ranges,
            limits_.role_samples};
  }

  /// Returns the times that count, or null if they are too many to list.
  [[nodiscard]] Json spans_json() const {
    if (!process_.window || process_.window->range.empty()) return Json::array({{0, process_.end()}});
    return process_.window->parts.size() <= limits_.ranges ? Json(process_.window->parts) : Json();
  }

  /// How well blocks can be compressed shows only afterwards. If they do not fit, fewer are read.
  Json add_rows() {
    constexpr std::size_t fewest_blocks = 16;
    const std::size_t earlier = document_.rows.size();
    for (std::size_t blocks = limits_.blocks; blocks >= fewest_blocks;) {
      Json stretches = encode_stretches(blocks);
      std::size_t bytes = 0;
      for (const std::string& rows : std::span(document_.rows).subspan(earlier)) bytes += rows.size();
      if (bytes <= limits_.row_bytes) return stretches;
      document_.rows.resize(earlier);
      blocks /= 2;
    }
    rows_of_.clear();
    return Json::array();
  }

  Json encode_stretches(std::size_t max_blocks) {
    Json stretches = Json::array();
    rows_of_.clear();
    process_.source->read([&](const Recording& recording) {
      StackReader stacks(recording);
      std::unordered_map<TextId, std::size_t> modules{{0, 0}};
      const auto module_of = [&](TextId id) {
        if (!modules.contains(id)) modules[id] = table_.add_text(printable(recording.text(id)));
        return modules[id];
      };
      Progress progress("Reading blocks", process_.record.events);
      for (BlockStretch& stretch :
           read_block_stretches(stacks, process_, max_blocks, [&] { progress.step(); })) {
        stretches.push_back({{"from", stretch.from}, {"to", stretch.to}});
        for (const auto& [key, sites] : sites_) {
          const auto site_of = [&listed = sites](StackId stack) { return listed.index_of(stack); };
          rows_of_[key].push_back(document_.rows.size());
          document_.rows.push_back(encode_rows(stretch.blocks[key], {site_of, module_of}));
        }
      }
    });
    return stretches;
  }

  Json layer_json(const LayerView& view, Trace& trace, bool has_all_rows) {
    const ListedSites& sites = sites_.at(key_of(view));
    Track overview;
    for (Track& track : trace.tracks) {
      if (!has_all_rows && track.layer == view.layer && track.device == view.device)
        overview = std::move(track);
    }
    return {{"name", name_of(view.layer)},
            {"title", layer_title(view.layer)},
            {"peak", view.usage.peak_bytes},
            {"peakTime", view.usage.peak_time},
            {"sites", sites.rows},
            {"rows", rows_of_[key_of(view)]},
            {"points", points_json(overview.points)},
            {"moments", sites.snapshots_json(std::move(overview.snapshots), layer_limits_.shares)},
            {"roles", role_samples_json(overview.roles)}};
  }

  Json place_json(const DeviceSummary* device, Trace& trace, bool has_all_rows) {
    Json layers = Json::array();
    for (const LayerView& view : views_) {
      if (view.device == device) layers.push_back(layer_json(view, trace, has_all_rows));
    }
    const auto failure_json = [&](const Failure& failure) -> Json {
      return {failure.record.time, table_.add_text(refusal_title(failure))};
    };
    const auto text_json = [&](const std::string& sentence) { return table_.add_text(sentence); };
    const auto& failures = device != nullptr ? device->failures : process_.failures;
    Json place{{"title", "Pinned and managed memory"},
               {"capacity", 0},
               {"layers", std::move(layers)},
               {"failures",
                list_of(std::span(failures).last(std::min(failures.size(), limits_.failures)), failure_json)},
               {"footprint", nullptr},
               {"parts", Json::array()},
               {"hasCache", false},
               {"hasRoles", false},
               {"fit", nullptr},
               {"lacks", list_of(what_is_lacking(process_, device), text_json)}};
    if (device != nullptr) place.update(gpu_members(*device));
    return place;
  }

  Json gpu_members(const DeviceSummary& device) {
    Json members{{"title", gpu_title(device.record)},
                 {"capacity", device.record.capacity},
                 {"hasCache", device.has_caching_pool()},
                 {"hasRoles", device.roles.has_value()},
                 {"fit", fit_json(job_, process_, device)}};
    if (!device.footprint) return members;
    members["footprint"] =
        footprint_json(process_, *device.footprint, limits_.buckets / process_.devices.size() + 1);
    members["parts"] = parts_json(device.footprint->parts);
    return members;
  }

  /// The smaller parts are summed into one, so that the list adds up.
  Json parts_json(const PartList& parts) {
    constexpr std::size_t most_parts = 24;
    const Style plain;
    Page page(0, plain);
    Json list = first_of(parts, most_parts, [&](const PartSummary& part) -> Json {
      return {table_.add_text(part_title(page, part)), part.bytes, part.estimated ? 1 : 0};
    });
    std::uint64_t rest = 0;
    for (const PartSummary& part : std::span(parts).subspan(list.size()))
      rest += static_cast<std::uint64_t>(part.bytes);
    if (rest != 0)
      list.push_back({table_.add_text("smaller parts, together"), static_cast<std::int64_t>(rest), 0});
    return list;
  }

  const JobSummary& job_;
  const ProcessSummary& process_;
  PageLimits limits_;
  PageLimits layer_limits_;
  Document& document_;
  StackTable& table_;
  std::vector<LayerView> views_;
  std::map<AccountKey, ListedSites> sites_;
  std::map<AccountKey, std::vector<std::size_t>>
      rows_of_;  ///< For each stretch, an index into Document::rows.
};

}  // namespace

std::string render_html(const JobSummary& job) {
  // The page opens on the process that its verdict is about. That and the worst one share half of the room,
  // and are encoded first so that their stacks get into the table.
  const std::vector<Finding> growing = find_leaks(job, {}).growing;
  const ProcessSummary* worst = &job.worst_process();
  const ProcessSummary* first =
      !growing.empty() && !worst->ended_out_of_memory ? growing.front().process : worst;
  std::vector<const ProcessSummary*> in_order{first};
  if (worst != first) in_order.push_back(worst);
  const std::size_t featured = in_order.size();
  for (const ProcessSummary& process : job.processes) {
    if (&process != first && &process != worst) in_order.push_back(&process);
  }

  Document document;
  std::vector<Json> processes(job.processes.size());
  const std::size_t others = in_order.size() - featured;
  for (std::size_t i = 0; i < in_order.size(); ++i) {
    const double share =
        (others != 0 ? 0.5 : 1.0) / static_cast<double>(i < featured ? featured : std::max(others, featured));
    Json& process = processes[static_cast<std::size_t>(in_order[i] - job.processes.data())];
    process = ProcessData(job, *in_order[i], PageLimits().part(share), document).json();
    process["verdict"] = i == 0 ? Json::array() : own_verdict_cards(job, *in_order[i]);
  }
  constexpr std::size_t longest_text = 20'000;
  const Style plain;
  return document.finish({{"report",
                           {{"state", verdict_on_recording(job, plain).substr(1, longest_text)},
                            {"isComplete", job.complete()},
                            {"verdict", verdict_cards(job, growing)},
                            {"first", first - job.processes.data()},
                            {"gpus", gpu_table(job, plain).substr(0, longest_text)},
                            {"roleNames", role_names},
                            {"processes", std::move(processes)}}}});
}

}  // namespace memtally
