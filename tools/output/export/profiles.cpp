// Sites as profiles: folded stacks, and pprof's profile.proto.
#include <zlib.h>

#include <algorithm>
#include <protozero/pbf_writer.hpp>

#include "schema/base/text.hpp"
#include "schema/ledger/spelling.hpp"
#include "tools/analysis/frames.hpp"
#include "tools/output/export/exports.hpp"
#include "tools/output/text/frames.hpp"
#include "tools/output/text/words.hpp"

namespace memtally {
namespace {

using protozero::pbf_writer;

constexpr std::array measure_names{"peak", "total", "live"};

Amount measured(const SiteFigures& site, Measure measure) {
  return measure == Measure::peak ? site.at_peak : measure == Measure::total ? site.site.amount : site.live;
}

/// A viewer gives the bytes to the innermost frame, which under a framework would always be its allocator's.
Stack profiled(const Stack& stack) {
  const auto python = std::ranges::find_if(stack, is_python);
  if (python != stack.end()) return {python, stack.end()};
  const std::string step = stack.empty() ? "no stack" : autograd_step(stack);
  return step.empty() ? stack : Stack{SharedFrame({.function = step, .module = python_module})};
}

template <class Visit>
void for_each_site(const JobSummary& job, Layer layer, Visit visit) {
  for (const ProcessSummary& process : job.processes) {
    for (const LayerView& view : process.layers()) {
      if (view.layer != layer) continue;
      for (const SiteFigures& site : view.usage.sites) visit(process, view.device, site);
    }
  }
}

std::string gzipped(const std::string& bytes) {
  constexpr int window_with_gzip_header = 15 + 16;
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, window_with_gzip_header, 8,
                   Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  const int result = deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  if (result != Z_STREAM_END) throw Error("the profile is too large");
  return packed;
}

class Pprof {
 public:
  explicit Pprof(Measure leading) {
    text("");
    for (const std::string name : measure_names) {
      for (const auto& [suffix, unit] : {std::pair("_objects", "count"), {"_space", "bytes"}}) {
        const std::array ids{text(name + suffix), text(unit)};
        pbf_writer type(profile_, sample_type);
        type.add_int64(1, ids[0]);
        type.add_int64(2, ids[1]);
      }
    }
    profile_.add_int64(default_sample_type,
                       text(measure_names.at(static_cast<std::size_t>(leading)) + std::string("_space")));
    // Tells pprof that all names are there, so that it looks for no program.
    pbf_writer whole(profile_, mapping);
    whole.add_uint64(1, 1);
    for (const unsigned has_names : {7U, 8U, 9U}) whole.add_bool(has_names, true);
  }

  void add(const SiteFigures& site, const std::map<std::string, std::string>& labels) {
    std::vector<std::uint64_t> places;
    for (const Frame& frame : profiled(site.site.stack)) places.push_back(place_of(frame));
    std::vector<std::uint64_t> values;
    for (const Measure measure : {Measure::peak, Measure::total, Measure::live})
      values.insert(values.end(), {measured(site, measure).count, measured(site, measure).bytes});
    std::map<std::int64_t, std::int64_t> label_ids;
    for (const auto& [key, value] : labels) label_ids[text(key)] = text(value);

    pbf_writer entry(profile_, sample);
    entry.add_packed_uint64(1, places.begin(), places.end());
    entry.add_packed_uint64(2, values.begin(), values.end());
    for (const auto& [key, value] : label_ids) {
      pbf_writer label(entry, 3);
      label.add_int64(1, key);
      label.add_int64(2, value);
    }
  }

  [[nodiscard]] const std::string& bytes() const { return bytes_; }

 private:
  enum Field : std::uint8_t {
    sample_type = 1,
    sample = 2,
    mapping = 3,
    location = 4,
    function = 5,
    string_table = 6,
    default_sample_type = 14
  };

  std::int64_t text(const std::string& value) {
    const auto [entry, is_new] = texts_.try_emplace(value, texts_.size());
    if (is_new) profile_.add_string(string_table, printable(value));
    return entry->second;
  }

  std::uint64_t function_of(const Frame& frame) {
    const std::pair key{text(frame.function.empty() ? describe(frame) : frame.function), text(frame.file)};
    const auto [entry, is_new] = functions_.try_emplace(key, functions_.size() + 1);
    if (!is_new) return entry->second;
    pbf_writer fields(profile_, function);
    fields.add_uint64(1, entry->second);
    fields.add_int64(2, key.first);
    fields.add_int64(4, key.second);
    return entry->second;
  }

  std::uint64_t place_of(const Frame& frame) {
    const auto [entry, is_new] = places_.try_emplace({function_of(frame), frame.line}, places_.size() + 1);
    if (!is_new) return entry->second;
    pbf_writer fields(profile_, location);
    fields.add_uint64(1, entry->second);
    fields.add_uint64(2, 1);
    pbf_writer line(fields, 4);
    line.add_uint64(1, entry->first.first);
    line.add_int64(2, frame.line);
    return entry->second;
  }

  std::string bytes_;
  pbf_writer profile_{bytes_};
  std::map<std::string, std::int64_t> texts_;
  std::map<std::pair<std::int64_t, std::int64_t>, std::uint64_t> functions_;
  std::map<std::pair<std::uint64_t, int>, std::uint64_t> places_;
};

}  // namespace

void export_pprof(const JobSummary& job, ProfileChoice choice, Sink& sink) {
  Pprof profile(choice.measure);
  for_each_site(job, choice.layer,
                [&](const ProcessSummary& process, const DeviceSummary* device, const SiteFigures& site) {
                  std::map<std::string, std::string> labels{
                      {"layer", std::string(name_of(choice.layer))},
                      {"pid", std::to_string(process.record.identity.pid)}};
                  if (device != nullptr) labels["gpu"] = std::to_string(device->record.id);
                  profile.add(site, labels);
                });
  sink.write(gzipped(profile.bytes()));
}

void export_folded(const JobSummary& job, ProfileChoice choice, Sink& sink) {
  std::map<std::string, std::uint64_t> lines;
  for_each_site(job, choice.layer,
                [&](const ProcessSummary& process, const DeviceSummary* device, const SiteFigures& site) {
                  std::vector<std::string> names;
                  if (job.processes.size() > 1) names.push_back(process_title(process));
                  if (process.devices.size() > 1 && device != nullptr)
                    names.push_back("GPU " + std::to_string(device->record.id));
                  const Stack stack = profiled(site.site.stack);
                  for (auto frame = stack.rbegin(); frame != stack.rend(); ++frame)
                    names.push_back(printable(describe(*frame)));
                  std::string line;
                  for (std::string& name : names) {
                    std::ranges::replace(name, ';', ':');
                    line += (line.empty() ? "" : ";") + name;
                  }
                  lines[line] += measured(site, choice.measure).bytes;
                });
  for (const auto& [line, bytes] : lines) {
    if (bytes != 0) sink.write(line + " " + std::to_string(bytes) + "\n");
  }
}

}  // namespace memtally
