// A snapshot has the cache's final state, and the latest events before it. The state before those events is
// worked out backwards, and then everything is replayed forwards.
#include "schema/import/snapshot.hpp"

#include <algorithm>
#include <fstream>
#include <set>

#include "schema/base/error.hpp"
#include "schema/events/allocators.hpp"
#include "schema/import/snapshot_stacks.hpp"
#include "schema/ledger/spans.hpp"
#include "schema/store/format.hpp"

namespace memtally {
namespace {

using Entries = std::map<std::uint64_t, SnapshotEntry>;

/// Reading takes about six times the file's size in memory.
constexpr std::uint64_t largest_snapshot = std::uint64_t{2} << 30U;

// PyTorch rounds each block to 512 bytes. It gives a large block the rest of its gap, unless over 1 MiB is
// left.
constexpr std::uint64_t block_unit = 512;
constexpr std::uint64_t largest_small_block = std::uint64_t{1} << 20U;
// It maps and unmaps an expandable segment in pages of these sizes.
constexpr std::uint64_t small_page = std::uint64_t{2} << 20U;
constexpr std::uint64_t large_page = std::uint64_t{20} << 20U;

std::uint64_t rounded_to_block(std::uint64_t bytes) {
  return std::max((bytes + block_unit - 1) / block_unit * block_unit, block_unit);
}

/// Returns a segment itself or, if it is expandable, its pages.
std::vector<SnapshotEntry> pieces_of(const SnapshotEntry& segment, ReadingAllowance& allowance) {
  if (!segment.is_mapped) return {segment};
  SnapshotEntry page = segment;
  page.bytes = segment.is_small || segment.bytes % large_page != 0 ? small_page : large_page;
  allowance.spend(segment.bytes / page.bytes);
  std::vector<SnapshotEntry> pages;
  for (; page.address + page.bytes <= segment.address + segment.bytes; page.address += page.bytes)
    pages.push_back(page);
  return pages;
}

void erase_within(Entries& entries, const SnapshotEntry& range) {
  entries.erase(entries.lower_bound(range.address), entries.lower_bound(range.address + range.bytes));
}

struct CacheState {
  Entries segments;
  Entries blocks;
};

CacheState final_state_of(const SnapshotContents& contents, ReadingAllowance& allowance) {
  CacheState state;
  for (const SnapshotEntry& segment : contents.segments) {
    for (const SnapshotEntry& piece : pieces_of(segment, allowance)) state.segments[piece.address] = piece;
  }
  for (const SnapshotEntry& block : contents.blocks) state.blocks[block.address] = block;
  return state;
}

CacheState state_before(const std::vector<SnapshotEntry>& trace, CacheState state,
                        ReadingAllowance& allowance) {
  for (auto entry = trace.rbegin(); entry != trace.rend(); ++entry) {
    // The frames of a free are those of the free, and say nothing about who took the memory.
    SnapshotEntry earlier = *entry;
    earlier.frames = {};
    if (entry->action == SnapshotEntry::Action::take_segment) erase_within(state.segments, *entry);
    if (entry->action == SnapshotEntry::Action::take_block) state.blocks.erase(entry->address);
    if (entry->action == SnapshotEntry::Action::release_segment) {
      for (const SnapshotEntry& piece : pieces_of(earlier, allowance)) state.segments[piece.address] = piece;
    }
    earlier.bytes = rounded_to_block(earlier.bytes);
    if (entry->action == SnapshotEntry::Action::request_free) state.blocks[entry->address] = earlier;
  }
  return state;
}

class SnapshotReplay {
 public:
  SnapshotReplay(EventFeed& feed, ReadingAllowance& allowance, const CacheState& final_state, Time start)
      : feed_(feed), allowance_(allowance), stacks_(feed, allowance), final_(final_state), time_(start) {}

  /// Takes whatever a state has that is missing so far, and frees the blocks that it lacks.
  void reach(const CacheState& state) {
    for (const std::uint64_t address : std::set(in_use_)) {
      if (!state.blocks.contains(address)) free_block(address);
    }
    for (const auto& [address, segment] : state.segments) {
      if (overlap(now_.segments, address, segment.bytes) == 0) take_segment(segment);
    }
    for (const auto& [address, block] : state.blocks) {
      if (!in_use_.contains(address)) take_block(block);
    }
  }

  void apply(SnapshotEntry entry) {
    time_ = std::max(entry.time, time_ + 1);
    if (entry.action == SnapshotEntry::Action::take_segment) {
      for (const SnapshotEntry& piece : pieces_of(entry, allowance_)) take_segment(piece);
    } else if (entry.action == SnapshotEntry::Action::release_segment) {
      feed_.send(event::FreeBegun{.time = time_,
                                  .key = entry.address,
                                  .length = entry.bytes,
                                  .space = entry.is_mapped ? Space::mapping : Space::pointer,
                                  .immediate = 1});
      erase_within(now_.segments, entry);
    } else if (entry.action == SnapshotEntry::Action::take_block) {
      entry.bytes = size_given_to(entry);
      take_block(entry);
    } else if (entry.action == SnapshotEntry::Action::request_free) {
      free_block(entry.address);
    } else if (entry.action == SnapshotEntry::Action::complete_free) {
      now_.blocks.erase(entry.address);
    } else {
      refuse(entry);
    }
  }

  [[nodiscard]] Time time() const { return time_; }

 private:
  [[nodiscard]] std::uint64_t size_given_to(const SnapshotEntry& request) const {
    const std::uint64_t bytes = rounded_to_block(request.bytes);
    const SnapshotEntry* segment = holder_of(now_.segments, request.address);
    if (bytes <= largest_small_block || segment == nullptr || segment->is_mapped) return bytes;
    const auto next = now_.blocks.upper_bound(request.address);
    const std::uint64_t gap =
        std::min(segment->address + segment->bytes, next != now_.blocks.end() ? next->first : UINT64_MAX) -
        request.address;
    return gap >= bytes && gap - bytes <= largest_small_block ? gap : bytes;
  }

  void take_segment(const SnapshotEntry& segment) {
    now_.segments[segment.address] = segment;
    const Space space = segment.is_mapped ? Space::handle : Space::pointer;
    feed_.send(event::Allocation{.time = time_,
                                 .key = segment.address,
                                 .bytes = segment.bytes,
                                 .stack = stacks_.of_segment(segment.frames),
                                 .api = feed_.text(segment.is_mapped ? "cuMemCreate" : "cudaMalloc"),
                                 .device = device(segment.device),
                                 .space = space});
    if (!segment.is_mapped) return;
    feed_.send(event::Mapping{time_, segment.address, segment.address, segment.bytes});
    feed_.send(event::FreeBegun{.time = time_, .key = segment.address, .space = space, .immediate = 1});
  }

  void take_block(const SnapshotEntry& block) {
    now_.blocks[block.address] = block;
    in_use_.insert(block.address);
    // Only the final state says which segments belong to the private pool of a graph.
    const SnapshotEntry* segment = holder_of(final_.segments, block.address);
    feed_.send(
        event::BlockTaken{.time = time_,
                          .address = block.address,
                          .bytes = block.bytes,
                          .stack = stacks_.of_block(block.frames),
                          .pool = feed_.text(allocator_.pool_name),
                          .device = device(block.device),
                          .allocator = allocator_.id,
                          .stream = {number_of(static_cast<std::uint64_t>(block.stream), streams_),
                                     number_of(segment != nullptr ? segment->private_pool : 0, pools_)}});
  }

  void free_block(std::uint64_t address) {
    if (in_use_.erase(address) != 0)
      feed_.send(event::BlockReturned{.time = time_, .address = address, .allocator = allocator_.id});
  }

  /// The driver was asked unless the GPU had room, in which case the process's own limit refused.
  void refuse(const SnapshotEntry& entry) {
    const TextId name = feed_.text(allocator_.pool_name);
    const bool asked_driver = entry.address < entry.bytes + large_page;
    // A refusal lists the layout of the whole cache.
    allowance_.spend(now_.blocks.size() / 16);
    // Each gets a thread of its own, or the writer would take the one before it for its attempt.
    feed_.send(event::Failure{.time = time_,
                              .bytes = entry.bytes,
                              .device_free_bytes = entry.address,
                              .thread = asked_driver ? ++refusals_ : 0,
                              .stack = stacks_.of_block(entry.frames),
                              .api = name,
                              .error = feed_.text("OutOfMemoryError"),
                              .name = name,
                              .device = device(entry.device),
                              .purpose = Purpose::block,
                              .driver_refusals = asked_driver ? 1U : 0U});
  }

  static std::uint32_t number_of(std::uint64_t handle, std::map<std::uint64_t, std::uint32_t>& numbers) {
    return handle != 0 ? numbers.try_emplace(handle, numbers.size() + 1).first->second : 0;
  }

  DeviceId device(DeviceId id) {
    if (devices_.insert(id).second)
      feed_.send(event::Device{.uuid = feed_.text("unknown-" + std::to_string(id)), .id = id});
    return id;
  }

  const AllocatorTraits& allocator_ = allocator_named(made_by_pytorch);
  EventFeed& feed_;
  ReadingAllowance& allowance_;
  SnapshotStacks stacks_;
  const CacheState& final_;
  CacheState now_;  ///< Its blocks include those whose free waits for another stream.
  std::set<std::uint64_t> in_use_;
  std::set<DeviceId> devices_;
  std::map<std::uint64_t, std::uint32_t> streams_;
  std::map<std::uint64_t, std::uint32_t> pools_;
  Time time_;
  std::uint32_t refusals_ = 0;
};

std::string read_whole(const Path& file) {
  const std::uintmax_t size = std::filesystem::file_size(file);
  if (size > largest_snapshot)
    throw Error(
        "it is a pickle of over 2 GiB, which is more than memtally reads. Take the snapshot with a lower "
        "max_entries");
  std::string bytes(size, '\0');
  if (!std::ifstream(file, std::ios::binary).read(bytes.data(), static_cast<std::streamsize>(size)))
    throw_errno("cannot read it");
  return bytes;
}

}  // namespace

Path convert_snapshot(const Path& file, const Path& recording, const std::function<void(double)>& advance) {
  const std::string bytes = read_whole(file);
  const Pickle pickle(bytes);
  ReadingAllowance allowance(bytes.size());
  const SnapshotContents contents = read_snapshot(pickle.root(), allowance);
  const CacheState final_state = final_state_of(contents, allowance);
  const CacheState first_state = state_before(contents.trace, final_state, allowance);

  // A time of 0 marks a block as still live, so no process may start at 0.
  const Time start = std::max<Time>(contents.trace.empty() ? 0 : contents.trace.front().time, 1);
  const ProcessIdentity process{.recording_id = "snapshot " + std::to_string(std::hash<std::string>()(bytes)),
                                .host = "",
                                .rank = {},
                                .program = file.filename(),
                                .command = "",
                                .start = start,
                                .recording_start = start,
                                .made_by = made_by_pytorch};
  create_database(recording, process, INT64_MAX);
  Database target(recording, Database::Access::write);
  EventFeed feed(target);
  SnapshotReplay replay(feed, allowance, final_state, start);
  replay.reach(first_state);
  for (std::size_t i = 0; i < contents.trace.size(); ++i) {
    replay.apply(contents.trace[i]);
    advance(static_cast<double>(i) / static_cast<double>(contents.trace.size()));
  }
  // The history may have been turned off some time before the snapshot was taken.
  replay.reach(final_state);

  std::string limits = "a snapshot of PyTorch shows its cache only, and no launches, footprint or ending";
  if (contents.trace.empty()) {
    limits +=
        ". This one has no history, so its peaks are only what was held when it was taken. For more, call "
        "torch.cuda.memory._record_memory_history() first";
  } else if (!first_state.segments.empty()) {
    limits +=
        ". The history of this one starts after the first allocations, so an earlier peak may be missing";
  }
  feed.finish(replay.time(), limits, contents.trace.empty());
  return recording;
}

}  // namespace memtally
