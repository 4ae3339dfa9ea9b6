#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <map>
#include <unordered_map>
#include <vector>

#include "schema/base/terms.hpp"

namespace memtally {

/// The sums that are kept apart. Pinned and managed memory belong to the process, the rest to one GPU.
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
};

/// Whether its "bytes" are a number of objects.
inline bool counts_objects(Layer layer) { return layer == Layer::graphs || layer == Layer::modules; }
/// Whether it is made of blocks that have rows and sites.
inline bool has_blocks(Layer layer) { return layer != Layer::footprint && layer != Layer::idle; }
/// Whether it has an account for each GPU. Pinned and managed memory belong to none.
inline bool is_per_gpu(Layer layer) { return layer != Layer::pinned && layer != Layer::managed; }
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

/// A bucket of a timeline whose clock is the process's work: how many blocks it has taken and launches it has
/// made. On that clock a slow start, a pause and the frees of a shutdown take no room.
struct WorkBucket : Bucket {
  Time time = 0;  ///< Of its last change.
};

/// Blocks that were freed soon after they were taken.
struct Churn {
  static constexpr Time longest_life = 100'000'000;

  Amount amount{};
  Time call_time = 0;  ///< Spent in the driver, to take and to free them.
};

/// One site's part of an account.
///
/// Its share of the peak is kept lazily, so that a new peak costs nothing per site. The account numbers its
/// peaks. A site that has not changed since the latest one still holds what it held then; one that has
/// changed saved that amount first, with the peak's number.
struct SiteTally {
  Amount live;
  Amount total;
  Amount saved;
  std::uint64_t peak_number = 0;
  Churn churn;
  std::uint64_t first_work = 0;
  std::uint64_t last_work = 0;
  std::vector<Bucket> new_buckets;  ///< Not yet stored. Empty when the site has not changed.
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
  std::uint64_t work = 0;  ///< The process's, as of the change at hand. While it is 0 there are no stretches.

  AccountTotals totals;
  std::unordered_map<StackId, SiteTally> sites;
  std::vector<Bucket> new_buckets;
  std::vector<StackId> changed_sites;

  // For named ranges: what was held when they were last settled, and the most since their last mark.
  std::uint64_t settled_bytes = 0;
  std::uint64_t high_since_mark = 0;

  /// Both return the time that was booked. Threads read the clock before they take their place in the ring,
  /// so a time may have to move up to keep to the order of events.
  Time add(StackId stack, Amount amount, Time time);
  Time remove(StackId stack, Amount amount, Time time);

  /// For a replay: changes what is held, outside the time that counts.
  void carry(StackId stack, Amount added, Amount removed);
  /// From now on it counts again, starting with what is held.
  void resume(Time time);
  /// Makes what is held now the peak, so that the next one is that of the time to come.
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

  /// Opens it if need be. Pinned and managed memory are the process's, whichever GPU is named.
  Account& of(Layer layer, DeviceId device);

  /// The two ends of a block's life. Both return the time that was booked.
  Time take(AccountKey key, StackId stack, std::uint64_t bytes, Time time);
  Time give_back(AccountKey key, StackId stack, std::uint64_t bytes, Time time);
  /// After the latter, for a block of the driver's.
  void note_lifetime(AccountKey key, StackId stack, std::uint64_t bytes, Time life, Time call_time);
};

}  // namespace memtally
