// Stretches of a run whose figures the program asks for while it runs, as memtally.measure() does in Python.
// They are not stored, and so do not depend on the size of the recording or on its limit.
#pragma once

#include <map>
#include <unordered_map>
#include <utility>
#include <vector>

#include "schema/base/terms.hpp"

namespace memtally {

enum class Layer : std::uint8_t;

/// Bytes and blocks that were taken, less those that were freed.
struct NetAmount {
  std::int64_t bytes = 0;
  std::int64_t count = 0;
};

/// How one layer has changed since a measurement began.
class LayerChange {
 public:
  struct SiteChange {
    NetAmount net{};
    NetAmount saved{};  ///< This and `peak_number` work as in SiteTally.
    std::uint64_t peak_number = 0;
    bool has_taken = false;
  };
  /// The highest level from the first block of a stack until the first block of the next one. With these, the
  /// peak can later be worked out without some stacks, such as that of a library's workspace.
  struct High {
    StackId stack = 0;
    std::int64_t bytes = 0;
  };

  void add(StackId stack, NetAmount amount);

  [[nodiscard]] std::int64_t net_bytes() const { return level_; }
  [[nodiscard]] std::int64_t peak_increase() const { return peak_; }
  [[nodiscard]] const std::unordered_map<StackId, SiteChange>& sites() const { return sites_; }
  [[nodiscard]] NetAmount at_peak(const SiteChange& site) const {
    return site.peak_number == peak_number_ ? site.saved : site.net;
  }
  [[nodiscard]] const std::vector<High>& highs() const { return highs_; }

 private:
  std::int64_t level_ = 0;
  std::int64_t peak_ = 0;
  std::uint64_t peak_number_ = 0;
  std::unordered_map<StackId, SiteChange> sites_;
  std::vector<High> highs_{High{}};
};

/// In both maps, no_device stands for all GPUs together.
struct Measurement {
  Order begun = 0;
  std::map<std::pair<Layer, DeviceId>, LayerChange> layers{};
  /// What the program's code holds itself: the blocks in use, and those of the driver's from which no block
  /// has been cut. Unlike the allocated layer, this does not depend on how warm a cache is.
  std::map<DeviceId, LayerChange> own{};
};

class Measurements {
 public:
  /// A block in the allocated layer.
  struct DriverBlock {
    Order order = 0;
    DeviceId device = no_device;
    StackId stack = 0;
    std::uint64_t bytes = 0;
  };

  void begin(std::uint64_t id, Order order);
  /// Returns the measurement, which stays here until take_ended(), or null if it was never begun.
  Measurement* end(std::uint64_t id);
  /// The key is the id that the program gave.
  std::map<std::uint64_t, Measurement> take_ended() { return std::exchange(ended_, {}); }

  /// Counts a change in every open measurement. The stack is 0 where none is known.
  void add(Layer layer, DeviceId device, StackId stack, NetAmount amount) {
    if (!open_.empty()) add_to_open(layer, device, stack, amount);
  }
  // These three follow the driver's blocks for Measurement::own. The last is not called for a segment.
  void driver_block_taken(const DriverBlock& block) {
    if (!open_.empty()) undecided_.push_back(block);
  }
  void became_segment(const DriverBlock& block);
  void driver_block_freed(const DriverBlock& block);

 private:
  void add_to_open(Layer layer, DeviceId device, StackId stack, NetAmount amount);
  /// Changes the measurements that began before `order`.
  void add_to_own(DeviceId device, StackId stack, NetAmount amount, Order order = ~Order{0});
  void count_undecided();

  std::map<std::uint64_t, Measurement> open_;
  std::map<std::uint64_t, Measurement> ended_;
  /// A cache cuts a block from its new segment at once. So these count only if something else happens first.
  std::vector<DriverBlock> undecided_;
};

bool is_measured(Layer layer);

}  // namespace memtally
