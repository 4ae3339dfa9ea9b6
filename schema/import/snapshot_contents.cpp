#include "schema/import/snapshot_contents.hpp"

#include <algorithm>
#include <array>

#include "schema/base/error.hpp"
#include "schema/events/ring.hpp"

namespace memtally {
namespace {

using SnapshotAction = SnapshotEntry::Action;

constexpr auto trace_actions = std::to_array<std::pair<std::string_view, SnapshotAction>>({
    {"alloc", SnapshotAction::take_block},
    {"free_requested", SnapshotAction::request_free},
    {"free_completed", SnapshotAction::complete_free},
    {"segment_alloc", SnapshotAction::take_segment},
    {"segment_map", SnapshotAction::take_segment},
    {"segment_free", SnapshotAction::release_segment},
    {"segment_unmap", SnapshotAction::release_segment},
    {"oom", SnapshotAction::refusal},
});

/// No address or size on a GPU comes near the bound, which keeps sums from overflowing.
std::uint64_t amount_in(PickleValue entry, std::string_view key,
                        std::int64_t bound = std::int64_t{1} << 57U) {
  const PickleValue value = entry[key];
  if (!value.is_number() || value.number() < 0 || value.number() >= bound)
    throw Error("it is a damaged snapshot: an entry has no valid '" + std::string(key) + "'");
  return static_cast<std::uint64_t>(value.number());
}

std::uint64_t private_pool_of(PickleValue segment) {
  const auto id = segment["segment_pool_id"].list();
  return id.size() == 2
             ? static_cast<std::uint64_t>(id[0].number()) << 32U ^ static_cast<std::uint64_t>(id[1].number())
             : 0;
}

void read_segment(PickleValue value, SnapshotContents& contents, ReadingAllowance& allowance) {
  const SnapshotEntry segment{
      .action = SnapshotAction::take_segment,
      .device = static_cast<DeviceId>(
          value["device"].is_number() ? amount_in(value, "device", RingCounters::max_devices) : 0),
      .is_mapped = value["is_expandable"].number() != 0,
      .is_small = value["segment_type"].text() == "small",
      .address = amount_in(value, "address"),
      .bytes = amount_in(value, "total_size"),
      .stream = value["stream"].number(),
      .private_pool = private_pool_of(value),
      .frames = value["frames"]};
  contents.segments.push_back(segment);
  const std::span<const PickleValue> blocks = value["blocks"].list();
  allowance.spend(blocks.size());
  SnapshotEntry block = segment;
  block.action = SnapshotAction::take_block;
  // A segment's blocks follow each other without gaps.
  for (const PickleValue& each : blocks) {
    block.bytes = amount_in(each, "size");
    if (block.bytes > segment.address + segment.bytes - block.address)
      throw Error("it is a damaged snapshot: a block lies outside its segment");
    // Before PyTorch 2.1, the frames were in a list named history.
    block.frames = each["history"].list().empty() ? each["frames"] : each["history"].list().front()["frames"];
    if (each["state"].text() == "active_allocated") contents.blocks.push_back(block);
    block.address += block.bytes;
  }
}

void read_trace(std::span<const PickleValue> entries, DeviceId device, SnapshotContents& contents) {
  constexpr Time microsecond = 1000;
  Time time = 0;
  for (const PickleValue& value : entries) {
    const std::string_view name = value["action"].text();
    const auto* known = std::ranges::find(trace_actions, name, [](const auto& entry) { return entry.first; });
    if (known == trace_actions.end()) continue;
    if (value["time_us"].is_number())
      time = std::max(time, microsecond * amount_in(value, "time_us", INT64_MAX / microsecond / 2));
    contents.trace.push_back(
        {.action = known->second,
         .device = device,
         .is_mapped = name.ends_with("map"),
         .address = amount_in(value, known->second == SnapshotAction::refusal ? "device_free" : "addr"),
         .bytes = amount_in(value, "size",
                            known->second == SnapshotAction::refusal ? INT64_MAX : std::int64_t{1} << 48U),
         .stream = value["stream"].number(),
         .time = time,
         .frames = value["frames"]});
  }
}

}  // namespace

void ReadingAllowance::spend(std::uint64_t entries) {
  if (entries > left_)
    throw Error("it is a damaged snapshot: it describes far more than a file of its size can");
  left_ -= entries;
}

SnapshotContents read_snapshot(PickleValue root, ReadingAllowance& allowance) {
  // torch.cuda.memory_snapshot() gives only the list of segments.
  const bool is_list_of_segments = !root.list().empty() && root.list().front()["total_size"].is_number();
  const PickleValue segments = is_list_of_segments ? root : root["segments"];
  if (!segments.is_list())
    throw Error("it is a pickle, but no snapshot of PyTorch's memory: it has no list of segments");

  SnapshotContents contents;
  for (const PickleValue& segment : segments.list()) read_segment(segment, contents, allowance);
  const auto traces = root["device_traces"].list();
  if (traces.size() > RingCounters::max_devices)
    throw Error("it is a damaged snapshot: it has too many GPUs");
  for (std::size_t device = 0; device < traces.size(); ++device) {
    allowance.spend(traces[device].list().size());
    read_trace(traces[device].list(), static_cast<DeviceId>(device), contents);
  }
  std::ranges::stable_sort(contents.trace, {}, &SnapshotEntry::time);
  return contents;
}

}  // namespace memtally
