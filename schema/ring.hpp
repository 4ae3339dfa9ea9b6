#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>
#include <span>

#include "schema/event.hpp"

namespace memtally {

struct alignas(64) Slot {
  /// (position + 1) << 8 | type once the event is published. A stamp from an earlier lap never matches.
  std::atomic<std::uint64_t> stamp;
  Event::Payload payload;
};

struct LaunchCounts {
  std::atomic<std::uint64_t> kernels;
  std::atomic<std::uint64_t> graphs;
};

/// The ring's shared state. All zeroes is an empty ring.
struct RingCounters {
  static constexpr std::size_t max_devices = 128;

  alignas(64) std::atomic<std::uint64_t> claimed;
  alignas(64) std::atomic<std::uint64_t> released;
  std::atomic<std::uint64_t> consumer_stopped;
  alignas(64) std::atomic<std::uint64_t> lost;
  alignas(64) std::array<LaunchCounts, max_devices> shed;
};

static_assert(sizeof(Slot) == 64 && sizeof(RingCounters) == 2240);
static_assert(std::atomic<std::uint64_t>::is_always_lock_free);

/// A bounded queue of events for many producers and one consumer, over memory that it does not own.
///
/// Guarantees:
///  - While there is room, a push takes no lock and makes no system call.
///  - Positions give one order. An event pushed after another's push returned has the higher position.
///  - A published event stays in place until the consumer releases it, so it outlives its process when the
///    memory is a file's.
///  - Past half full, launches are only counted. Past seven eighths, memory events wait, which leaves the
///    rest to definitions. No push waits longer than `patience`, and after one has waited in vain none waits
///    again until the consumer moves. Whatever is then turned away is counted.
class Ring {
 public:
  /// The number of slots is a power of two, and at least 16.
  Ring(RingCounters& counters, std::span<Slot> slots,
       std::chrono::milliseconds patience = std::chrono::seconds(3))
      : counters_(counters), slots_(slots), patience_(patience) {}

  /// False when the event was turned away. Whoever sent a definition must then not use its id.
  template <class T>
  bool push(const T& value) {
    if (push(Event::of(value), T::priority)) return true;
    count_turned_away(value);
    return false;
  }

  /// For losses that happened before the ring.
  void count_lost(std::uint64_t events) { counters_.lost.fetch_add(events, std::memory_order_relaxed); }

  /// The event at a position that has not been released, if it has been published.
  [[nodiscard]] std::optional<Event> read(std::uint64_t position) const;
  /// Hands all slots before `position` back to the producers.
  void release(std::uint64_t position);
  /// Tells producers that waiting is pointless from now on.
  void stop_consuming();

  [[nodiscard]] std::uint64_t claimed() const { return counters_.claimed.load(std::memory_order_relaxed); }
  [[nodiscard]] std::uint64_t capacity() const { return slots_.size(); }
  [[nodiscard]] const RingCounters& counters() const { return counters_; }

 private:
  bool push(const Event& event, Priority priority);
  std::optional<std::uint64_t> claim(std::uint64_t limit);
  std::optional<std::uint64_t> wait_and_claim(std::uint64_t limit);

  void count_turned_away(const event::Launch& launch);
  template <class T>
  void count_turned_away(const T& /*event*/) {
    count_lost(1);
  }

  RingCounters& counters_;
  std::span<Slot> slots_;
  std::chrono::milliseconds patience_;
  std::atomic<std::uint64_t> stalled_at_{~std::uint64_t{0}};
};

}  // namespace memtally
