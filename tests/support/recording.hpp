// A recording that is fed by hand.
#pragma once

#include "schema/base/settings.hpp"
#include "schema/events/allocators.hpp"
#include "schema/query/recording.hpp"
#include "schema/store/recovery.hpp"
#include "tests/support/memory_ring.hpp"

inline const memtally::Allocator pytorch_id = memtally::allocator_named("PyTorch").id;
inline const memtally::Allocator cupy_id = memtally::allocator_named("CuPy").id;
inline const memtally::Allocator nvtx_id = memtally::allocator_of_arenas();

using Step = std::array<std::uint8_t, 4>;
/// Within a property.
std::vector<Step> random_steps();

class TestRecording {
 public:
  static constexpr memtally::Time origin = 1'000'000;

  explicit TestRecording(std::uint64_t max_size = memtally::default_max_size, std::size_t ring_slots = 2048);

  void push(const memtally::Event& event);
  template <class... Events>
  void push_all(const Events&... events) {
    (push(memtally::Event::of(events)), ...);
  }
  /// Within a property: commits and restarts at random.
  void push_with_kills(const std::vector<memtally::Event>& events);
  void leave_unpublished() { ++memory_.counters.claimed; }

  std::uint64_t commit() { return writer_->drain_batch(0); }
  /// As after a kill: all that the writer knew is gone.
  void restart() { writer_.emplace(database_, memory_.ring); }
  std::vector<memtally::Account> finish();

  memtally::Database& database() { return database_; }
  /// The result locks the file against further commits for as long as it lives.
  [[nodiscard]] memtally::Recording read() const { return memtally::Recording(folder_.path() / "test.db"); }
  /// The rows that must not depend on when the writer committed.
  std::string dump();

 private:
  memtally::ScratchFolder folder_;
  memtally::Database database_;
  MemoryRing memory_;
  std::optional<memtally::Writer> writer_;
};
