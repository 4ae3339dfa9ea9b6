// The contents of a snapshot that torch.cuda.memory._dump_snapshot wrote, as plain structs.
#pragma once

#include <vector>

#include "schema/base/terms.hpp"
#include "schema/import/pickle.hpp"

namespace memtally {

/// An entry of a snapshot's trace, or a segment or block of its final state.
struct SnapshotEntry {
  enum class Action : std::uint8_t {
    take_segment,
    release_segment,
    take_block,
    request_free,
    complete_free,
    refusal
  };

  Action action = Action::take_block;
  DeviceId device = 0;
  bool is_mapped = false;     ///< It is, or lies in, an expandable segment.
  bool is_small = false;      ///< It is a segment for small blocks.
  std::uint64_t address = 0;  ///< For a refusal, this is how much the GPU had free.
  std::uint64_t bytes = 0;    ///< In the trace, a block has the size that was asked for.
  std::int64_t stream = 0;
  std::uint64_t private_pool = 0;
  Time time = 0;  ///< Older versions of PyTorch have none.
  PickleValue frames{};
};

inline std::uint64_t size_of(const SnapshotEntry& entry) { return entry.bytes; }

struct SnapshotContents {
  std::vector<SnapshotEntry> segments{};
  std::vector<SnapshotEntry> blocks{};  ///< These are the ones in use.
  std::vector<SnapshotEntry> trace{};   ///< This has all GPUs, in the order of time.
};

/// A pickle can refer to one list many times, and so describe far more than its size. This counts what is
/// read from it.
class ReadingAllowance {
 public:
  explicit ReadingAllowance(std::uint64_t file_size) : left_(file_size + spare) {}
  /// Throws once the allowance is used up.
  void spend(std::uint64_t entries);

 private:
  /// A short file may describe expandable segments that consist of many pages.
  static constexpr std::uint64_t spare = 200'000;
  std::uint64_t left_;
};

/// Throws if this is some other pickle.
SnapshotContents read_snapshot(PickleValue root, ReadingAllowance& allowance);

}  // namespace memtally
