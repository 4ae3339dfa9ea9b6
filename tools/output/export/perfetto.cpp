// A trace in Perfetto's own format, with a counter track for each layer. The numbers are those of its .proto
// files.
#include <algorithm>
#include <protozero/pbf_writer.hpp>

#include "schema/base/text.hpp"
#include "tools/open/read_trace.hpp"
#include "tools/output/export/exports.hpp"
#include "tools/output/text/words.hpp"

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

/// The slices of a track must nest, so a thread gets as many tracks as its ranges need.
class ThreadLanes {
 public:
  ThreadLanes(TraceFile& file, std::uint64_t parent, Time origin)
      : file_(file), parent_(parent), origin_(origin) {}

  /// Ranges come in the order of their starts. Each goes into the lane that encloses it most tightly.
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
  std::map<std::uint64_t, std::vector<Time>> ends_;  ///< Of each track's open slices, the outermost first.
  std::set<std::pair<Time, std::uint64_t>> by_innermost_end_;  ///< Every track; one that is empty ends never.
};

void add_ranges(TraceFile& file, std::uint64_t parent, Time start, const std::vector<RangeSpan>& ranges) {
  std::map<std::uint32_t, ThreadLanes> threads;
  for (const RangeSpan& range : ranges)
    threads.try_emplace(range.thread, file, parent, start).first->second.add(range);
  for (auto& [thread, lanes] : threads) lanes.close_until(ThreadLanes::never);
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
    const Trace trace = read_trace(process, {.points = most_counter_values / job.processes.size() + 3,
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
