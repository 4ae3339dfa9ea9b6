// A trace in Perfetto's own format, with a counter track for each layer. The numbers are those of its .proto
// files.
#include <algorithm>
#include <protozero/pbf_writer.hpp>

#include "schema/base/text.hpp"
#include "tools/open/read_trace.hpp"
#include "tools/output/export/formats.hpp"
#include "tools/output/text/words.hpp"

namespace memtally {
namespace {

using protozero::pbf_writer;

// Perfetto's viewer copes with a few million of each.
constexpr std::size_t max_counter_values = 2'000'000;
constexpr std::size_t max_slices = 1'000'000;

class TraceFile {
 public:
  enum class Type : std::uint8_t { begin = 1, end = 2, instant = 3, counter = 4 };

  explicit TraceFile(Sink& sink) : sink_(sink) {}

  std::uint64_t process_track(const ProcessSummary& process) {
    // Processes on several hosts may share a pid, so a repeat moves up by a round number above Linux's limit.
    constexpr std::int64_t beyond_any_pid = 10'000'000;
    std::int64_t pid = process.record.identity.pid;
    while (!pids_.insert(pid).second) pid += beyond_any_pid;
    return track([&](pbf_writer& descriptor) {
      pbf_writer fields(descriptor, track_process);
      fields.add_int64(process_pid, pid);
      fields.add_string(process_name, process_title(process));
    });
  }

  std::uint64_t child_track(std::uint64_t parent, const std::string& name, bool counts_bytes) {
    return track([&](pbf_writer& descriptor) {
      constexpr int unit_of_bytes = 3;
      descriptor.add_string(track_name, name);
      descriptor.add_uint64(track_parent, parent);
      if (counts_bytes) pbf_writer(descriptor, track_counter).add_enum(counter_unit, unit_of_bytes);
    });
  }

  void event(std::uint64_t track, Time time, Type type, const std::string& name = "",
             std::uint64_t value = 0) {
    packet([&](pbf_writer& fields) {
      fields.add_uint64(packet_timestamp, time);
      pbf_writer event(fields, packet_event);
      event.add_enum(event_type, static_cast<int>(type));
      event.add_uint64(event_track, track);
      if (!name.empty()) event.add_string(event_name, printable(name));
      if (type == Type::counter) event.add_uint64(event_counter_value, value);
    });
  }

 private:
  /// Each name starts with the message that the field belongs to.
  enum Field : std::uint8_t {
    trace_packet = 1,
    packet_timestamp = 8,
    packet_sequence = 10,
    packet_event = 11,
    packet_track = 60,
    track_uuid = 1,
    track_name = 2,
    track_process = 3,
    track_parent = 5,
    track_counter = 8,
    process_pid = 1,
    process_name = 6,
    counter_unit = 3,
    event_type = 9,
    event_track = 11,
    event_name = 23,
    event_counter_value = 30,
  };

  template <class Fill>
  std::uint64_t track(Fill fill) {
    packet([&](pbf_writer& fields) {
      pbf_writer descriptor(fields, packet_track);
      descriptor.add_uint64(track_uuid, ++tracks_);
      fill(descriptor);
    });
    return tracks_;
  }

  template <class Fill>
  void packet(Fill fill) {
    bytes_.clear();
    {
      pbf_writer trace(bytes_);
      pbf_writer fields(trace, trace_packet);
      fields.add_uint32(packet_sequence, 1);  // All packets belong to one sequence.
      fill(fields);
    }
    sink_.write(bytes_);
  }

  Sink& sink_;
  std::string bytes_;
  std::uint64_t tracks_ = 0;
  std::set<std::int64_t> pids_;
};

/// Perfetto needs the slices of a track to nest, but NVTX ranges may overlap. So a thread gets as many tracks
/// as its ranges need.
class ThreadLanes {
 public:
  ThreadLanes(TraceFile& file, std::uint64_t parent, Time origin)
      : file_(file), parent_(parent), origin_(origin) {}

  /// Ranges must come in the order of their starts. Each goes into the track whose open slice encloses it
  /// most tightly.
  void add(const RangeSpan& range) {
    close_until(range.start);
    std::uint64_t track = 0;
    if (const auto lane = by_innermost_end_.lower_bound({range.end, 0}); lane != by_innermost_end_.end()) {
      track = lane->second;
      by_innermost_end_.erase(lane);
    } else {
      track = file_.child_track(parent_, "ranges of thread " + std::to_string(range.thread), false);
    }
    file_.event(track, origin_ + range.start, TraceFile::Type::begin, range.name);
    ends_[track].push_back(range.end);
    by_innermost_end_.emplace(range.end, track);
  }

  void close_until(Time time) {
    while (!by_innermost_end_.empty() && by_innermost_end_.begin()->first <= time) {
      const auto [end, track] = *by_innermost_end_.begin();
      std::vector<Time>& ends = ends_[track];
      if (ends.empty()) return;
      file_.event(track, origin_ + end, TraceFile::Type::end);
      ends.pop_back();
      by_innermost_end_.erase(by_innermost_end_.begin());
      by_innermost_end_.emplace(ends.empty() ? never : ends.back(), track);
    }
  }

  static constexpr Time never = ~Time{0};

 private:
  TraceFile& file_;
  std::uint64_t parent_;
  Time origin_;
  /// The ends of each track's open slices, the outermost first.
  std::map<std::uint64_t, std::vector<Time>> ends_;
  /// Every track, by the end of its innermost open slice. A track without one has `never`.
  std::set<std::pair<Time, std::uint64_t>> by_innermost_end_;
};

void add_ranges(TraceFile& file, std::uint64_t parent, Time start, const std::vector<RangeSpan>& ranges) {
  std::map<std::uint32_t, ThreadLanes> threads;
  for (const RangeSpan& range : ranges)
    threads.try_emplace(range.thread, file, parent, start).first->second.add(range);
  for (auto& [thread, lanes] : threads) lanes.close_until(ThreadLanes::never);
}

void add_role_counters(TraceFile& file, std::uint64_t parent, Time start, const Track& track) {
  for (std::size_t role = 0; role < role_names.size(); ++role) {
    std::uint64_t id = 0;
    std::uint64_t level = 0;
    for (const RoleSample& sample : track.roles) {
      if (std::exchange(level, sample.bytes[role]) == sample.bytes[role]) continue;
      if (id == 0)
        id = file.child_track(
            parent, layer_place(track.layer, track.device) + ": " + std::string(role_names[role]), true);
      file.event(id, start + sample.from, TraceFile::Type::counter, "", level);
    }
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

void export_perfetto(const JobSummary& job, const ExportChoice& /*choice*/, Sink& sink) {
  TraceFile file(sink);
  for (const ProcessSummary& process : job.processes) {
    const Time start = process.record.identity.start - job.processes.front().record.identity.start;
    const std::uint64_t parent = file.process_track(process);
    const Trace trace = read_trace(
        process, {.points = max_counter_values / job.processes.size() + 3,
                  .ranges = max_slices / job.processes.size(),
                  .role_samples = max_counter_values / job.processes.size() / role_names.size() + 1});
    for (const Track& track : trace.tracks) {
      const std::uint64_t id = file.child_track(parent, layer_place(track.layer, track.device), true);
      for (const Point& point : track.points)
        file.event(id, start + point.time, TraceFile::Type::counter, "", point.bytes);
      if (!track.points.empty())
        file.event(id, start + process.end(), TraceFile::Type::counter, "", track.points.back().bytes);
      add_role_counters(file, parent, start, track);
    }
    add_ranges(file, parent, start, trace.ranges);
    add_failures(file, parent, start, process);
  }
}

}  // namespace memtally
