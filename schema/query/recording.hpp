#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "schema/base/error.hpp"
#include "schema/base/file.hpp"
#include "schema/base/symbols.hpp"
#include "schema/ledger/caches.hpp"
#include "schema/ledger/ranges.hpp"
#include "schema/query/details.hpp"
#include "schema/query/history.hpp"
#include "schema/query/records.hpp"

namespace memtally {

class Database;

/// The one way to read a finished file of today's format. All queries of an instance see the same state of
/// the file. They throw an Error, without the file's name, if it is damaged.
///
/// A file may hold many processes, and `process_key` is the ProcessRecord::key of one of them.
class Recording {
 public:
  explicit Recording(const Path& file);
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();

  // These read the summaries that the ledger stored, so their cost does not depend on the number of events.

  [[nodiscard]] std::vector<ProcessRecord> processes() const;
  [[nodiscard]] std::vector<NoticeRecord> notices(std::int64_t process_key) const;
  /// Returns the distinct messages of all processes that start with `prefix`.
  [[nodiscard]] std::vector<std::string> notices_starting_with(std::string_view prefix) const;
  [[nodiscard]] std::vector<DeviceRecord> devices(std::int64_t process_key) const;
  /// Returns the names of the pools inside the program that handed out a block on a GPU.
  [[nodiscard]] std::vector<std::string> pool_names(std::int64_t process_key, DeviceId device) const;
  /// Returns the totals and sites of each layer, without timelines. Layers of a later release are left out.
  [[nodiscard]] std::vector<Account> accounts(std::int64_t process_key) const;
  [[nodiscard]] std::vector<Bucket> timeline(const Account& account) const;
  [[nodiscard]] std::vector<Bucket> site_timeline(const Account& account, StackId stack) const;
  /// Visits the timeline that each of an account's stacks has in units of work.
  void for_each_work_timeline(const Account& account,
                              const std::function<void(StackId, std::span<const WorkBucket>)>& visit) const;
  [[nodiscard]] std::map<TextId, RangeName> range_names(std::int64_t process_key) const;
  /// `snapshot` is snapshot_at_peak, snapshot_at_end or a FailureRecord::parts_snapshot.
  [[nodiscard]] std::vector<PartRecord> footprint_parts(std::int64_t process_key, std::int64_t gpu_key,
                                                        std::int64_t snapshot) const;
  [[nodiscard]] std::vector<FailureRecord> failures(std::int64_t process_key) const;
  /// Returns the other processes that NVML listed on a GPU at the refusal of that time, largest first.
  [[nodiscard]] std::vector<NeighbourRecord> neighbours(std::int64_t process_key, std::int64_t gpu_key,
                                                        Time time) const;
  /// Returns nothing unless the event at `failure` was a refusal by an allocator inside the program.
  [[nodiscard]] std::optional<CacheLayout> cache_layout(std::int64_t process_key, Order failure) const;
  [[nodiscard]] std::string text(TextId id) const;
  /// StackReader makes whole stacks of these two.
  [[nodiscard]] std::optional<StackNodeRecord> stack_node(StackId id) const;
  [[nodiscard]] std::vector<Symbol> symbols_at(std::int64_t module, std::uint64_t offset) const;
  /// Returns the modules whose frames have no names yet.
  [[nodiscard]] std::vector<UnresolvedModule> unresolved_modules() const;
  /// Returns every stack that a view shows.
  [[nodiscard]] std::vector<StackId> stacks_of_sites() const;
  /// Returns the request for which each segment of a cache was taken, by the order of the driver's block.
  [[nodiscard]] std::map<Order, SegmentRequest> segment_requests(std::int64_t process_key) const;
  /// Returns the blocks for which the process made or opened an IPC handle.
  [[nodiscard]] std::vector<SharedBlockRecord> shared_blocks(std::int64_t process_key) const;
  /// Returns them in the order in which their models list them.
  [[nodiscard]] std::vector<ModelTensorRecord> model_tensors(std::int64_t process_key) const;
  /// Returns the settings with which the allocator of a pool ran, or "" if it had none or they were not
  /// recorded.
  [[nodiscard]] std::string allocator_settings(std::int64_t process_key, std::string_view pool) const;
  [[nodiscard]] bool has_feature(std::int64_t process_key, Feature feature) const;
  [[nodiscard]] std::vector<InvalidFreeRecord> invalid_frees(std::int64_t process_key) const;
  /// Returns the largest request that each block of a cache of pinned memory has served, by the block's
  /// order.
  [[nodiscard]] std::map<Order, std::uint64_t> pinned_requests(std::int64_t process_key) const;
  /// Returns the most that a stream-ordered pool had reserved.
  [[nodiscard]] std::uint64_t pool_reserve(std::int64_t process_key, std::uint32_t pool) const;
  /// Returns the order of the last block or launch up to a time, or 0.
  [[nodiscard]] Order order_at(std::int64_t process_key, Time time) const;
  /// Returns up to `count` launches before a time, and as many from that time on.
  [[nodiscard]] std::vector<Activity> launches_around(std::int64_t process_key, Time time,
                                                      std::size_t count) const;

  // These read the rows of blocks and launches, so they take time in proportion to the number of events.

  /// Visits a process's steps in the order in which they happened, for as long as `visit` returns true. It
  /// needs memory only for the blocks and ranges that are live at one time.
  void for_each_step(std::int64_t process_key, HistoryScope what,
                     const std::function<bool(const HistoryStep&)>& visit,
                     BlockColumns columns = BlockColumns::all) const;
  /// Visits only the starts, from an order on, for as long as `visit` returns true.
  void for_each_start(std::int64_t process_key, Order from, const std::function<bool(const Activity&)>& visit,
                      BlockColumns columns = BlockColumns::all) const;
  /// Visits the blocks of the in-use, allocated, pinned or managed layer that were live just after an event.
  void for_each_block_live_at(std::int64_t process_key, AccountKey account, Order order,
                              const std::function<void(const Activity&)>& visit) const;
  /// Returns the blocks of the allocated layer on one GPU that were taken up to an event, in order.
  [[nodiscard]] std::vector<DriverBlockRecord> driver_blocks(std::int64_t process_key, DeviceId device,
                                                             Order last) const;
  /// Returns the uses of each block that had any, with the block's order and sorted by that.
  [[nodiscard]] std::vector<std::pair<Order, BlockUseRecord>> block_uses(std::int64_t process_key) const;
  /// Returns them in the order of their times.
  [[nodiscard]] std::vector<MigrationRecord> migrations(std::int64_t process_key) const;
  [[nodiscard]] std::optional<FormerBlockRecord> former_block_at(std::int64_t process_key,
                                                                 std::uint64_t address, Order order) const;
  /// Visits every block of the allocated layer, of all processes.
  void for_each_allocated_block(const std::function<void(const BlockRecord&)>& visit) const;
  /// Returns how many bytes of the refused kind were granted later, on the same GPU.
  [[nodiscard]] std::uint64_t bytes_granted_after(std::int64_t process_key,
                                                  const FailureRecord& failure) const;
  /// Returns whether the refused kernel was launched later.
  [[nodiscard]] bool was_launched_after(std::int64_t process_key, const FailureRecord& failure) const;
  /// Returns whether the refused thread later got a block of any size from the same call stack.
  [[nodiscard]] bool was_granted_at_same_stack_after(std::int64_t process_key,
                                                     const FailureRecord& failure) const;
  /// Counts the later blocks and launches of the refused thread, and stops at `limit`.
  [[nodiscard]] std::uint64_t count_thread_work_after(std::int64_t process_key, const FailureRecord& failure,
                                                      std::uint64_t limit) const;

 private:
  std::unique_ptr<Database> database_;
};

/// Lends a Recording on request. A job may have more files than a process may keep open, so whoever needs to
/// read one again later keeps this instead.
class RecordingSource {
 public:
  virtual ~RecordingSource() = default;
  virtual void read(const std::function<void(const Recording&)>& reader) const = 0;
};

}  // namespace memtally
