#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>
#include <span>

#include "schema/base/checksum.hpp"
#include "schema/events/event.hpp"

namespace memtally {

/// Version 1 has no checks. Its rings are still recovered, and never written.
enum class RingVersion : std::uint8_t { unchecked = 1, checked = 2 };

struct alignas(64) Slot {
  /// Storing the stamp publishes the event. From the top, it holds a 32-bit checksum of the position, type
  /// and payload, 24 bits for the lap (how often the ring has wrapped), and 8 for the type. In version 1 it
  /// is (position + 1) << 8 | type.
  std::atomic<std::uint64_t> stamp;
  Event::Payload payload;
};

struct LaunchCounts {
  CheckedCount kernels;
  CheckedCount graphs;
};

/// The ring's shared state. A producer claims a position before it writes the slot, and the consumer releases
/// it once the event is stored. Launches that did not fit are counted as shed, and other events as lost.
struct RingCounters {
  static constexpr std::size_t max_devices = 128;

  alignas(64) std::atomic<std::uint64_t> claimed;
  alignas(64) std::atomic<std::uint64_t> released;
  std::atomic<std::uint64_t> consumer_stopped;
  alignas(64) CheckedCount lost;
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
///    rest to definitions. No push waits longer than `max_wait`, and after one has waited in vain none waits
///    again until the consumer moves. Whatever is then turned away is counted.
///  - A slot that was damaged is told from one that was claimed and never published.
class Ring {
 public:
  /// In the first lap, each push marks the slot this far ahead as vacant before it publishes its own. A
  /// claimed slot that is all zeroes is then known to be damaged, without the cost of initialising a whole
  /// new ring.
  static constexpr std::uint64_t vacancy_lead = 2;

  /// Makes an empty ring in memory that is all zeroes. The number of slots is a power of two, and at
  /// least 16.
  Ring(RingCounters& counters, std::span<Slot> slots,
       std::chrono::milliseconds max_wait = std::chrono::seconds(3));
  /// Attaches to an existing ring in order to read it.
  Ring(RingCounters& counters, std::span<Slot> slots, RingVersion version)
      : counters_(counters), slots_(slots), version_(version) {}

  /// Returns false if the event did not fit. The sender of a definition must then not use the id that it
  /// defined.
  template <class T>
  bool push(const T& value) {
    if (push(Event::of(value), T::priority)) return true;
    count_turned_away(value);
    return false;
  }

  /// Does the same for an event of any type, but does not count it if it does not fit.
  bool push(const Event& event, Priority priority);

  /// Counts events that were lost before they reached the ring.
  void count_lost(std::uint64_t events) { counters_.lost.add(events); }

  /// Returns the event at a position that has not been released, if it has been published and is intact.
  [[nodiscard]] std::optional<Event> read(std::uint64_t position) const;
  /// Returns whether a claimed slot holds neither its event nor what it held before it was claimed.
  [[nodiscard]] bool is_damaged(std::uint64_t position) const;
  /// Returns whether the counts of lost and shed events pass their checks.
  [[nodiscard]] bool counts_are_intact() const;
  /// Hands all slots before `position` back to the producers.
  void release(std::uint64_t position);
  /// Tells producers that waiting is pointless from now on.
  void stop_consuming();

  [[nodiscard]] std::uint64_t claimed() const { return counters_.claimed.load(std::memory_order_relaxed); }
  [[nodiscard]] std::uint64_t capacity() const { return slots_.size(); }
  [[nodiscard]] RingVersion version() const { return version_; }
  [[nodiscard]] std::uint64_t lost() const { return value_of(counters_.lost); }
  [[nodiscard]] std::uint64_t shed_kernels(DeviceId device) const {
    return value_of(counters_.shed.at(device).kernels);
  }
  [[nodiscard]] std::uint64_t shed_graphs(DeviceId device) const {
    return value_of(counters_.shed.at(device).graphs);
  }

 private:
  [[nodiscard]] Slot& slot_at(std::uint64_t position) const { return slots_[position & (capacity() - 1)]; }
  [[nodiscard]] std::uint64_t lap_of(std::uint64_t position) const;
  [[nodiscard]] std::uint64_t stamp_for(std::uint64_t position, const Event& event) const;
  [[nodiscard]] std::uint64_t value_of(const CheckedCount& count) const {
    return version_ == RingVersion::checked ? count.value() : count.word();
  }
  void mark_vacant(std::uint64_t position);
  std::optional<std::uint64_t> claim(std::uint64_t limit);
  std::optional<std::uint64_t> wait_and_claim(std::uint64_t limit);

  void count_turned_away(const event::Launch& launch);
  template <class T>
  void count_turned_away(const T& /*event*/) {
    count_lost(1);
  }

  RingCounters& counters_;
  std::span<Slot> slots_;
  RingVersion version_ = RingVersion::checked;
  std::chrono::milliseconds max_wait_{0};
  std::atomic<std::uint64_t> stalled_at_{~std::uint64_t{0}};
};

}  // namespace memtally
