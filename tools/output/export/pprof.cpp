// A profile of sites for pprof. The numbers of the fields are those of its profile.proto.
#include <zlib.h>

#include <algorithm>
#include <protozero/pbf_writer.hpp>

#include "schema/base/text.hpp"
#include "schema/ledger/spelling.hpp"
#include "tools/output/export/profile.hpp"

namespace memtally {
namespace {

using protozero::pbf_writer;

constexpr std::array measure_names{"peak", "total", "live"};

std::string gzipped(const std::string& bytes) {
  // zlib writes a gzip header if 16 is added to the window's bits.
  constexpr int window_with_gzip_header = MAX_WBITS + 16;
  constexpr int default_memory_level = 8;
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, window_with_gzip_header, default_memory_level,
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
        type.add_int64(value_type_name, ids[0]);
        type.add_int64(value_type_unit, ids[1]);
      }
    }
    profile_.add_int64(default_sample_type,
                       text(measure_names.at(static_cast<std::size_t>(leading)) + std::string("_space")));
    // Tells pprof that all names are there, so that it looks for no program.
    pbf_writer whole(profile_, mapping);
    whole.add_uint64(mapping_id, only_mapping);
    for (const Field has_names : {mapping_has_functions, mapping_has_filenames, mapping_has_line_numbers})
      whole.add_bool(has_names, true);
  }

  void add(const SiteFigures& site, const std::map<std::string, std::string>& labels) {
    std::vector<std::uint64_t> places;
    for (const ProfileFrame& frame : profiled(site.site.stack)) places.push_back(place_of(frame));
    std::vector<std::uint64_t> values;
    for (const Measure measure : {Measure::peak, Measure::total, Measure::live})
      values.insert(values.end(), {measured(site, measure).count, measured(site, measure).bytes});
    std::map<std::int64_t, std::int64_t> label_ids;
    for (const auto& [key, value] : labels) label_ids[text(key)] = text(value);

    pbf_writer entry(profile_, sample);
    entry.add_packed_uint64(sample_locations, places.begin(), places.end());
    entry.add_packed_uint64(sample_values, values.begin(), values.end());
    for (const auto& [key, value] : label_ids) {
      pbf_writer label(entry, sample_label);
      label.add_int64(label_key, key);
      label.add_int64(label_text, value);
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
    default_sample_type = 14,
    // The rest are fields of the messages within a profile.
    value_type_name = 1,
    value_type_unit = 2,
    sample_locations = 1,
    sample_values = 2,
    sample_label = 3,
    label_key = 1,
    label_text = 2,
    mapping_id = 1,
    mapping_has_functions = 7,
    mapping_has_filenames = 8,
    mapping_has_line_numbers = 9,
    location_id = 1,
    location_mapping = 2,
    location_line = 4,
    line_function = 1,
    line_number = 2,
    function_id = 1,
    function_name = 2,
    function_file = 4,
  };
  static constexpr std::uint64_t only_mapping = 1;

  std::int64_t text(const std::string& value) {
    const auto [entry, is_new] = texts_.try_emplace(value, texts_.size());
    if (is_new) profile_.add_string(string_table, printable(value));
    return entry->second;
  }

  std::uint64_t function_of(const ProfileFrame& frame) {
    const std::pair key{text(frame.name), text(frame.file)};
    const auto [entry, is_new] = functions_.try_emplace(key, functions_.size() + 1);
    if (!is_new) return entry->second;
    pbf_writer fields(profile_, function);
    fields.add_uint64(function_id, entry->second);
    fields.add_int64(function_name, key.first);
    fields.add_int64(function_file, key.second);
    return entry->second;
  }

  std::uint64_t place_of(const ProfileFrame& frame) {
    const auto [entry, is_new] = places_.try_emplace({function_of(frame), frame.line}, places_.size() + 1);
    if (!is_new) return entry->second;
    pbf_writer fields(profile_, location);
    fields.add_uint64(location_id, entry->second);
    fields.add_uint64(location_mapping, only_mapping);
    pbf_writer line(fields, location_line);
    line.add_uint64(line_function, entry->first.first);
    line.add_int64(line_number, frame.line);
    return entry->second;
  }

  std::string bytes_;
  pbf_writer profile_{bytes_};
  std::map<std::string, std::int64_t> texts_;
  std::map<std::pair<std::int64_t, std::int64_t>, std::uint64_t> functions_;
  std::map<std::pair<std::uint64_t, int>, std::uint64_t> places_;
};

}  // namespace

void export_pprof(const JobSummary& job, const ExportChoice& choice, Sink& sink) {
  Pprof profile(choice.measure);
  for_each_site(job, *choice.layer,
                [&](const ProcessSummary& process, const DeviceSummary* device, const SiteFigures& site) {
                  std::map<std::string, std::string> labels{
                      {"layer", std::string(name_of(*choice.layer))},
                      {"pid", std::to_string(process.record.identity.pid)}};
                  if (device != nullptr) labels["gpu"] = std::to_string(device->record.id);
                  profile.add(site, labels);
                });
  sink.write(gzipped(profile.bytes()));
}

}  // namespace memtally
