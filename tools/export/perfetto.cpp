// A trace in Perfetto's own format, with a counter track for each layer. The numbers are those of its .proto
// files.
#include <algorithm>
#include <protozero/pbf_writer.hpp>

#include "schema/text.hpp"
#include "tools/analysis/trace.hpp"
#include "tools/export/exports.hpp"
#include "tools/render/words.hpp"

namespace memtally {
namespace {

using protozero::pbf_writer;

// Perfetto's viewer copes with a few million of each.
constexpr std::size_t most_counter_values = 2'000'000;
constexpr std::size_t most_slices = 1'000'000;

class TraceFile {
 public:
  enum class Type : std::uint8_t { begin = 1, end = 2, instant = 3, counter = 4 };

  explicit TraceFile(Sink& sink) : sink_(sink) {}

  std::uint64_t process_track(const ProcessSummary& process) {
    // Processes on several hosts may share a pid.
    std::int64_t pid = process.record.identity.pid;
    while (!pids_.insert(pid).second) pid += 10'000'000;
    return track([&](pbf_writer& descriptor) {
      pbf_writer fields(descriptor, 3);
      fields.add_int64(1, pid);
      fields.add_string(6, process_title(process));
    });
  }

  std::uint64_t child_track(std::uint64_t parent, const std::string& name, bool counts_bytes) {
    return track([&](pbf_writer& descriptor) {
      constexpr int unit_of_bytes = 3;
      descriptor.add_string(2, name);
      descriptor.add_uint64(5, parent);
      if (counts_bytes) pbf_writer(descriptor, 8).add_enum(3, unit_of_bytes);
    });
  }

  void event(std::uint64_t track, Time time, Type type, const std::string& name = "",
             std::uint64_t value = 0) {
    packet([&](pbf_writer& fields) {
      fields.add_uint64(8, time);
      pbf_writer event(fields, 11);
      event.add_enum(9, static_cast<int>(type));
      event.add_uint64(11, track);
      if (!name.empty()) event.add_string(23, printable(name));
      if (type == Type::counter) event.add_uint64(30, value);
    });
  }

 private:
  template <class Fill>
  std::uint64_t track(Fill fill) {
    packet([&](pbf_writer& fields) {
      pbf_writer descriptor(fields, 60);
      descriptor.add_uint64(1, ++tracks_);
      fill(descriptor);
    });
    return tracks_;
  }

  template <class Fill>
  void packet(Fill fill) {
    bytes_.clear();
    {
      pbf_writer trace(bytes_);
      pbf_writer fields(trace, 1);
      fields.add_uint32(10, 1);  // The sequence, of which there is one.
      fill(fields);
    }
    sink_.write(bytes_);
  }

  Sink& sink_;
  std::string bytes_;
  std::uint64_t tracks_ = 0;
  std::set<std::int64_t> pids_;
};

/// The slices of a track must nest, so a thread gets as many as its ranges need.
void add_ranges(TraceFile& file, std::uint64_t parent, Time start, const std::vector<RangeSpan>& ranges) {
  struct Lane {
    std::uint64_t track;
    std::vector<Time> ends{};
  };
  const auto close_until = [&](Lane& lane, Time time) {
    for (; !lane.ends.empty() && lane.ends.back() <= time; lane.ends.pop_back())
      file.event(lane.track, start + lane.ends.back(), TraceFile::Type::end);
  };
  std::map<std::uint32_t, std::vector<Lane>> threads;
  for (const RangeSpan& range : ranges) {
    std::vector<Lane>& lanes = threads[range.thread];
    auto lane = std::ranges::find_if(lanes, [&](Lane& each) {
      close_until(each, range.start);
      return each.ends.empty() || each.ends.back() >= range.end;
    });
    if (lane == lanes.end())
      lane = lanes.insert(
          lane, {file.child_track(parent, "ranges of thread " + std::to_string(range.thread), false)});
    file.event(lane->track, start + range.start, TraceFile::Type::begin, range.name);
    lane->ends.push_back(range.end);
  }
  for (auto& [thread, lanes] : threads) {
    for (Lane& lane : lanes) close_until(lane, ~Time{0});
  }
}

void add_failures(TraceFile& file, std::uint64_t parent, Time start, const ProcessSummary& process) {
  std::uint64_t track = 0;
  const auto add = [&](const std::vector<Failure>& failures) {
    for (const Failure& failure : failures) {
      if (track == 0) track = file.child_track(parent, "refused requests", false);
      file.event(track, start + failure.record.time, TraceFile::Type::instant, refusal_title(failure));
    }
  };
  for (const DeviceSummary& device : process.devices) add(device.failures);
  add(process.failures);
}

}  // namespace

void export_perfetto(const JobSummary& job, Sink& sink) {
  TraceFile file(sink);
  for (const ProcessSummary& process : job.processes) {
    const Time start = process.record.identity.start - job.processes.front().record.identity.start;
    const std::uint64_t parent = file.process_track(process);
    const Trace trace = trace_of(process, {.points = most_counter_values / job.processes.size() + 3,
                                           .ranges = most_slices / job.processes.size()});
    for (const Track& track : trace.tracks) {
      const std::uint64_t id = file.child_track(parent, layer_place(track.layer, track.device), true);
      for (const Point& point : track.points)
        file.event(id, start + point.time, TraceFile::Type::counter, "", point.bytes);
      if (!track.points.empty())
        file.event(id, start + process.end(), TraceFile::Type::counter, "", track.points.back().bytes);
    }
    add_ranges(file, parent, start, trace.ranges);
    add_failures(file, parent, start, process);
  }
}

}  // namespace memtally
