#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <map>
#include <unordered_map>
#include <vector>

#include "schema/base/terms.hpp"
#include "schema/ledger/measurements.hpp"

namespace memtally {

/// The kinds of memory that are counted separately, and never added up. Pinned and managed memory belong to
/// the process, and the rest to one GPU.
enum class Layer : std::uint8_t {
  allocated,
  pinned,
  managed,
  statics,
  imported,
  footprint,
  in_use,
  idle,  ///< What allocators inside the program hold, and have not handed out.
  graphs,
  modules,
  streams,
  events,
  earlier_frees,  ///< How many blocks and objects from before an attach have been freed so far.
};

/// Returns whether the layer's "bytes" are really a number of objects, whose sizes the driver does not tell.
inline bool counts_objects(Layer layer) { return layer >= Layer::graphs; }
/// Returns whether the layer consists of blocks, each with a row and a call stack, and is not just a level.
inline bool has_blocks(Layer layer) {
  return layer != Layer::footprint && layer != Layer::idle && layer != Layer::earlier_frees;
}
/// Returns whether the layer has an account for each GPU.
inline bool is_per_gpu(Layer layer) {
  return layer != Layer::pinned && layer != Layer::managed && layer != Layer::earlier_frees;
}
Layer layer_of(MemoryKind kind);

struct Amount {
  std::uint64_t bytes = 0;
  std::uint64_t count = 0;

  Amount& operator+=(const Amount& other) {
    bytes += other.bytes;
    count += other.count;
    return *this;
  }
  Amount& operator-=(const Amount& other) {
    bytes -= other.bytes;
    count -= other.count;
    return *this;
  }
  bool operator==(const Amount&) const = default;
};

/// How wide the buckets of a timeline are, by the time that has elapsed.
struct Resolution {
  unsigned narrowest;  ///< Buckets are at least 2^narrowest wide...
  unsigned precision;  ///< ...and there are 2^precision of them each time that the run doubles in length.

  [[nodiscard]] std::uint64_t width_at(std::uint64_t elapsed) const {
    return std::uint64_t{1} << std::max(static_cast<unsigned>(std::bit_width(elapsed >> (precision + 1))),
                                        narrowest);
  }
};

// A layer's buckets start at 16 microseconds and a site's at a millisecond. Sites are coarser because a
// process has thousands of them.
inline constexpr Resolution account_resolution{.narrowest = 14, .precision = 9};
inline constexpr Resolution site_resolution{.narrowest = 20, .precision = 6};
inline constexpr Resolution work_resolution{.narrowest = 0, .precision = 5};

/// What was held during one bucket of a timeline. Until the next bucket, `last` holds.
struct Bucket {
  Time start = 0;
  std::uint64_t low = 0;
  std::uint64_t high = 0;
  std::uint64_t last = 0;

  /// Takes in a later bucket. Every timeline is made coarser in this way, so none ever loses a high or a low.
  void absorb(const Bucket& later) {
    low = std::min(low, later.low);
    high = std::max(high, later.high);
    last = later.last;
  }
};

/// A bucket of a timeline that is measured in work, which is the number of blocks that the process has taken
/// plus the launches that it has made. Growth is judged by work and not by time, so that a slow start, a
/// pause or the frees of a shutdown do not change the verdict.
struct WorkBucket : Bucket {
  Time time = 0;  ///< This is when its last change happened.
};

/// Blocks that were freed soon after they were taken.
struct Churn {
  static constexpr Time longest_life = 100'000'000;

  Amount amount{};
  Time call_time = 0;  ///< This is the time spent in the driver to take and to free them.
};

/// One call stack's part of an account.
///
/// Its share of the peak is updated lazily, so that a new peak costs nothing per site. The account numbers
/// its peaks. A site that has not changed since the latest one still holds what it held then. One that has
/// changed first copied that amount to `saved`, and the peak's number to `peak_number`.
struct SiteTally {
  Amount live;
  Amount total;
  Amount saved;
  std::uint64_t peak_number = 0;
  Churn churn;
  std::uint64_t first_work = 0;
  std::uint64_t last_work = 0;
  /// These are not stored yet. There are none if the site has not changed.
  std::vector<Bucket> new_buckets;
  std::vector<WorkBucket> new_work_buckets;
};

struct AccountTotals {
  Amount live;
  Amount total;
  std::uint64_t peak_bytes = 0;
  Time peak_time = 0;  ///< When the peak was first reached.
  std::uint64_t peak_number = 0;
  Time last_change = 0;
  Time last_allocation = 0;
};

/// Totals, the exact peak and timelines for one layer on one GPU, in constant time per change.
///
/// A timeline's buckets widen with the time since `origin`, in steps that double. So it suits a run of any
/// length, and grows with the logarithm of that length.
struct Account {
  std::uint32_t id = 0;
  Layer layer = Layer::allocated;
  DeviceId device = no_device;
  Time origin = 0;
  /// The process's work at the current change. While it is 0, no WorkBucket is kept.
  std::uint64_t work = 0;

  AccountTotals totals;
  std::unordered_map<StackId, SiteTally> sites;
  std::vector<Bucket> new_buckets;
  std::vector<StackId> changed_sites;

  // Ranges uses these: what was held at its last settle(), and the most that was held since its last mark.
  std::uint64_t settled_bytes = 0;
  std::uint64_t high_since_mark = 0;

  /// Both return the time that the change was given. Threads read the clock before they take their place in
  /// the ring, so a time may have to be moved forward to keep the order of events.
  Time add(StackId stack, Amount amount, Time time);
  Time remove(StackId stack, Amount amount, Time time);

  /// Changes what is held without affecting totals, peak or timelines. A replay uses this outside its window.
  void carry(StackId stack, Amount added, Amount removed);
  /// Makes what is held now count for the peak and the timeline, when a replay enters its window.
  void resume(Time time);
  /// Makes what is held now the peak, so that only later changes can raise it.
  void reset_peak(Time time);

  [[nodiscard]] Amount held_at_peak(const SiteTally& site) const {
    return site.peak_number == totals.peak_number ? site.saved : site.live;
  }
  void forget_changes();

 private:
  SiteTally& changing(StackId stack);
  Time change(StackId stack, Amount added, Amount removed, Time time);
};

/// Launches on one GPU.
struct LaunchTally {
  std::uint64_t kernels = 0;
  std::uint64_t graphs = 0;

  void count(bool is_graph) {
    if (is_graph) {
      ++graphs;
    } else {
      ++kernels;
    }
  }
};

using AccountKey = std::pair<Layer, DeviceId>;

/// A process's accounts.
struct Accounts {
  Time origin = 0;
  std::uint64_t work = 0;
  std::map<AccountKey, Account> all{};
  Measurements measurements{};

  /// Creates the account if it does not exist. For pinned and managed memory, `device` is ignored.
  Account& of(Layer layer, DeviceId device);

  /// These record that a block was allocated or freed, and return the time that the change was given.
  Time take(AccountKey key, StackId stack, std::uint64_t bytes, Time time);
  Time give_back(AccountKey key, StackId stack, std::uint64_t bytes, Time time);
  /// Counts a block of the driver's as churn if its life was short. It is called after give_back().
  void note_lifetime(AccountKey key, StackId stack, std::uint64_t bytes, Time life, Time call_time);
};

}  // namespace memtally
