// A snapshot as torch.cuda.memory._dump_snapshot writes it: each GPU's events, and the segments and blocks
// after the last.
#include <algorithm>

#include "schema/ledger/spans.hpp"
#include "tools/analysis/frames.hpp"
#include "tools/analysis/segments.hpp"
#include "tools/open/progress.hpp"
#include "tools/output/export/formats.hpp"
#include "tools/output/export/pickle_writer.hpp"

namespace memtally {
namespace {

struct LiveRange {
  Activity activity;
  bool is_mapped = false;
};

std::uint64_t size_of(const LiveRange& range) { return range.activity.bytes; }

class SnapshotWriter {
 public:
  SnapshotWriter(const Recording& recording, const ProcessSummary& process, std::optional<Layer> layer,
                 Sink& sink)
      : process_(process),
        layer_(layer),
        stacks_(recording),
        out_(sink),
        finder_(stacks_, process.record.key) {}

  void write() {
    out_.dictionary([&] {
      out_.text("device_traces");
      out_.list([&] {
        for (DeviceId id = 0; id <= process_.devices.back().record.id; ++id) {
          out_.list([&] {
            if (const DeviceSummary* device = process_.device(id)) write_trace(*device);
          });
        }
      });
      out_.text("segments");
      out_.list([&] { write_segments(); });
    });
    out_.finish();
  }

 private:
  void write_trace(const DeviceSummary& device) {
    // Without an allocator inside the program, each block of the driver's is a segment that holds one block.
    const bool has_pool = device.in_use && layer_ != Layer::allocated;
    auto refusal = device.failures.begin();
    const auto write_refusals_before = [&](Order order) {
      for (; refusal != device.failures.end() && refusal->record.order < order; ++refusal)
        write_refusal(refusal->record);
    };
    Progress progress("Writing events", process_.record.events);
    stacks_.recording().for_each_step(
        process_.record.key, HistoryScope::blocks_and_ranges, [&](const HistoryStep& step) {
          progress.step();
          const Activity& block = step.activity;
          if (block.type != Activity::Type::block || block.device != device.record.id || block.address == 0 ||
              block.kind == MemoryKind::array)
            return true;
          if (block.layer != Layer::allocated && block.layer != Layer::in_use) return true;
          if (process_.since_start(step.time()) > process_.end()) return false;
          write_refusals_before(step.order());
          const bool is_block = block.layer == (has_pool ? Layer::in_use : Layer::allocated);
          if (is_block && step.ends) change_block(step);
          if (block.layer == Layer::allocated && (!has_pool || finder_.is_segment(device, block)))
            change_segment(step);
          if (is_block && !step.ends) change_block(step);
          return true;
        });
    write_refusals_before(~Order{0});
  }

  void change_segment(const HistoryStep& step) {
    const CacheSegment described = finder_.describe(step.activity);
    LiveRange segment{step.activity, described.is_mapped};
    segment.activity.stream = described.stream;
    segment.activity.capture = described.capture;
    const char* action = segment.is_mapped ? (step.ends ? "segment_unmap" : "segment_map")
                                           : (step.ends ? "segment_free" : "segment_alloc");
    write_event(action, segment.activity, step.time());
    track(segments_, segment, step.ends);
  }

  void change_block(const HistoryStep& step) {
    write_event(step.ends ? "free_requested" : "alloc", step.activity, step.time());
    if (step.ends) write_event("free_completed", step.activity, step.time());
    track(blocks_, {step.activity}, step.ends);
  }

  static void track(std::map<std::uint64_t, LiveRange>& live, const LiveRange& range, bool ends) {
    if (ends) {
      live.erase(range.activity.address);
    } else {
      live[range.activity.address] = range;
    }
  }

  /// The viewer works backwards from the final state, so the events before a window can simply be left out.
  void write_event(const char* action, const Activity& block, Time time, const char* address_key = "addr") {
    if (process_.window && process_.since_start(time) < process_.window->from) return;
    out_.dictionary([&] {
      out_.member("action", action);
      out_.member(address_key, block.address);
      out_.member("size", block.bytes);
      out_.member("stream", block.stream);
      out_.member("time_us", time / 1000);
      write_frames(block.stack);
    });
  }

  void write_refusal(const FailureRecord& refusal) {
    write_event("oom",
                {.stack = refusal.stack,
                 .bytes = refusal.bytes.value_or(0),
                 .address = refusal.device_free_bytes.value_or(0)},
                process_.record.identity.start + refusal.time, "device_free");
  }

  void write_frames(StackId id) {
    out_.text("frames");
    out_.shared(frames_, id, [&] {
      const Stack stack = stacks_.read(id);
      const bool has_python = std::ranges::any_of(stack, is_python);
      out_.list([&] {
        for (const Frame& frame : stack) {
          if (has_python && !frame.is_python() && frame.file.empty()) continue;
          out_.dictionary([&] {
            out_.member("name", frame.function.empty() ? file_name(frame.module) : frame.function);
            out_.member("filename", frame.file.empty() ? "??" : frame.file);
            out_.member("line", static_cast<std::uint64_t>(std::max(frame.line, 0)));
          });
        }
      });
    });
  }

  /// Neighbouring mappings are one expandable segment, since a block may lie across them.
  void write_segments() {
    for (auto next = segments_.begin(); next != segments_.end();) {
      LiveRange segment = next->second;
      const auto continues = [&] {
        return segment.is_mapped && next->second.is_mapped &&
               next->first == end_of(segment.activity.address, segment.activity.bytes);
      };
      for (++next; next != segments_.end() && continues(); ++next)
        segment.activity.bytes += next->second.activity.bytes;
      out_.dictionary([&] { write_segment_members(segment); });
    }
  }

  void write_segment_members(const LiveRange& range) {
    constexpr std::uint64_t small_segment = std::uint64_t{2} << 20U;
    const Activity& segment = range.activity;
    out_.member("device", segment.device);
    out_.member("address", segment.address);
    out_.member("total_size", segment.bytes);
    for (const char* key : {"allocated_size", "active_size", "requested_size"})
      out_.member(key, overlap(blocks_, segment.address, segment.bytes));
    out_.member("stream", segment.stream);
    out_.member("segment_type", segment.bytes <= small_segment ? "small" : "large");
    out_.text("segment_pool_id");
    out_.pair(0, segment.capture);
    out_.text("is_expandable");
    out_.flag(range.is_mapped);
    write_frames(segment.stack);
    out_.text("blocks");
    out_.list([&] {
      const std::uint64_t end = end_of(segment.address, segment.bytes);
      std::uint64_t reached = segment.address;
      for (auto each = blocks_.lower_bound(reached); each != blocks_.end() && each->first < end; ++each) {
        if (each->first > reached) write_block(reached, each->first, nullptr);
        reached = std::min(end, end_of(each->first, size_of(each->second)));
        write_block(each->first, reached, &each->second.activity);
      }
      if (reached < end) write_block(reached, end, nullptr);
    });
  }

  /// `block` is null for a gap.
  void write_block(std::uint64_t from, std::uint64_t to, const Activity* block) {
    out_.dictionary([&] {
      out_.member("address", from);
      out_.member("size", to - from);
      out_.member("requested_size", block != nullptr ? to - from : 0);
      out_.member("state", block != nullptr ? "active_allocated" : "inactive");
      write_frames(block != nullptr ? block->stack : 0);
    });
  }

  const ProcessSummary& process_;
  std::optional<Layer> layer_;
  StackReader stacks_;
  PickleWriter out_;
  SegmentFinder finder_;
  std::map<std::uint64_t, LiveRange> segments_;
  std::map<std::uint64_t, LiveRange> blocks_;
  std::unordered_map<StackId, std::uint32_t> frames_;
};

}  // namespace

void export_snapshot(const JobSummary& job, const ExportChoice& choice, Sink& sink) {
  if (choice.layer && choice.layer != Layer::in_use && choice.layer != Layer::allocated)
    throw Error("a snapshot holds only the layers in_use and allocated");
  if (job.worker_count() > 1)
    throw Error("a snapshot holds one process, and this job has " + std::to_string(job.worker_count()) +
                ". Choose one with --pid");
  const ProcessSummary& process = job.worst_process();
  if (process.devices.empty()) throw Error("the process used no GPU, so there is nothing for a snapshot");
  process.source->read(
      [&](const Recording& recording) { SnapshotWriter(recording, process, choice.layer, sink).write(); });
}

}  // namespace memtally
