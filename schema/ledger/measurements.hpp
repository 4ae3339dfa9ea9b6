// Stretches of a run whose figures the program asks for while it runs, as memtally.measure() does in Python.
// They are not stored, and so do not depend on the size of the recording or on its limit.
#pragma once

#include <map>
#include <unordered_map>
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

/// The key has a layer and its GPU. With no_device, it stands for all GPUs together.
using Measurement = std::map<std::pair<Layer, DeviceId>, LayerChange>;

struct Measurements {
  // The key of both is the id that the program gave.
  std::map<std::uint64_t, Measurement> open{};
  std::map<std::uint64_t, Measurement> ended{};

  /// Counts a change in every open measurement. The stack is 0 where none is known.
  void add(Layer layer, DeviceId device, StackId stack, NetAmount amount) {
    if (!open.empty()) add_to_open(layer, device, stack, amount);
  }

 private:
  void add_to_open(Layer layer, DeviceId device, StackId stack, NetAmount amount);
};

bool is_measured(Layer layer);

}  // namespace memtally
