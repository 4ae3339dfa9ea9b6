#include "schema/events/ring.hpp"

#include <algorithm>
#include <bit>
#include <thread>

namespace memtally {
namespace {

constexpr unsigned type_bits = 8;
constexpr unsigned checksum_shift = 32;
constexpr std::uint64_t type_mask = 0xFF;
constexpr std::uint64_t lap_mask = 0xFFFF'FF00;

constexpr std::uint64_t prefetch_lead = 4;
/// A producer polls a full ring this often, which is far less than the writer takes for one batch.
constexpr std::chrono::microseconds retry_interval{200};

/// Returns the bits of a stamp that stand for a lap. The first lap is 1, and 0 marks a vacant slot. The bits
/// are never all zeroes, and those of successive laps differ in more than one place.
constexpr std::uint64_t lap_tag(std::uint64_t lap) {
  constexpr std::uint64_t stride = 0x4F1BBD;
  constexpr std::uint64_t top_bit = 0x8000'0000;
  return ((lap * stride) << type_bits & lap_mask) | top_bit;
}

std::uint64_t fill_limit(Priority priority, std::uint64_t capacity) {
  // The class comment of Ring explains these shares.
  if (priority == Priority::launch) return capacity / 2;
  return priority == Priority::memory ? capacity - capacity / 8 : capacity;
}

}  // namespace

Ring::Ring(RingCounters& counters, std::span<Slot> slots, std::chrono::milliseconds max_wait)
    : counters_(counters), slots_(slots), max_wait_(max_wait) {
  counters_.lost.reset();
  for (LaunchCounts& shed : counters_.shed) {
    shed.kernels.reset();
    shed.graphs.reset();
  }
  for (std::uint64_t position = 0; position < vacancy_lead; ++position) mark_vacant(position);
}

std::uint64_t Ring::lap_of(std::uint64_t position) const {
  return (position >> static_cast<unsigned>(std::countr_zero(capacity()))) + 1;
}

std::uint64_t Ring::stamp_for(std::uint64_t position, const Event& event) const {
  const std::uint64_t type = static_cast<std::uint8_t>(event.type);
  if (version_ == RingVersion::unchecked) return (position + 1) << type_bits | type;
  const std::uint64_t identity = std::rotl(position, type_bits) ^ type;
  return std::uint64_t{checksum(identity, event.payload)} << checksum_shift | lap_tag(lap_of(position)) |
         type;
}

void Ring::mark_vacant(std::uint64_t position) {
  // The exchange fails if a faster thread has published there already.
  std::uint64_t untouched = 0;
  slot_at(position).stamp.compare_exchange_strong(untouched, lap_tag(0), std::memory_order_relaxed);
}

bool Ring::push(const Event& event, Priority priority) {
  const std::uint64_t limit = fill_limit(priority, capacity());
  auto position = claim(limit);
  if (!position && priority != Priority::launch) position = wait_and_claim(limit);
  if (!position) return false;

  // A slot was last touched a lap ago, and the next atomic operation would wait for it to come from memory.
  __builtin_prefetch(&slot_at(*position + prefetch_lead), 1);
  if (*position + vacancy_lead < capacity()) mark_vacant(*position + vacancy_lead);
  Slot& slot = slot_at(*position);
  slot.payload = event.payload;
  // Pairs with the acquire in read().
  slot.stamp.store(stamp_for(*position, event), std::memory_order_release);
  return true;
}

std::optional<std::uint64_t> Ring::claim(std::uint64_t limit) {
  std::uint64_t position = claimed();
  // The acquire pairs with the store in release(): the consumer is done with the slot that we overwrite.
  while (position < counters_.released.load(std::memory_order_acquire) + limit) {
    if (counters_.claimed.compare_exchange_weak(position, position + 1, std::memory_order_relaxed)) {
      return position;
    }
  }
  return std::nullopt;
}

std::optional<std::uint64_t> Ring::wait_and_claim(std::uint64_t limit) {
  const std::uint64_t released = counters_.released.load(std::memory_order_relaxed);
  if (released == stalled_at_.load(std::memory_order_relaxed)) return std::nullopt;

  const auto deadline = std::chrono::steady_clock::now() + max_wait_;
  while (counters_.consumer_stopped.load(std::memory_order_relaxed) == 0 &&
         std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(retry_interval);
    if (const auto position = claim(limit)) return position;
  }
  stalled_at_.store(released, std::memory_order_relaxed);
  return std::nullopt;
}

void Ring::count_turned_away(const event::Launch& launch) {
  if (launch.device >= RingCounters::max_devices) return count_lost(1);
  LaunchCounts& shed = counters_.shed[launch.device];
  if (launch.graph != 0) {
    shed.graphs.add(1);
  } else {
    shed.kernels.add(1);
  }
}

std::optional<Event> Ring::read(std::uint64_t position) const {
  const Slot& slot = slot_at(position);
  // Pairs with the release in push().
  const std::uint64_t stamp = slot.stamp.load(std::memory_order_acquire);
  // Until the lap is this one, a producer may be writing the payload.
  const bool is_published = version_ == RingVersion::checked ? (stamp & lap_mask) == lap_tag(lap_of(position))
                                                             : stamp >> type_bits == position + 1;
  if (!is_published) return std::nullopt;
  const Event event{static_cast<EventType>(stamp & type_mask), slot.payload};
  if (stamp != stamp_for(position, event)) return std::nullopt;
  return event;
}

bool Ring::is_damaged(std::uint64_t position) const {
  const auto was_published = [&](std::uint64_t earlier) {
    return earlier < counters_.released.load(std::memory_order_relaxed) || read(earlier).has_value();
  };
  // This is decided before the stamp is read, since a producer may publish either slot meanwhile.
  bool must_be_stamped = position >= capacity();
  if (!must_be_stamped && version_ == RingVersion::checked)
    must_be_stamped = position < vacancy_lead || was_published(position - vacancy_lead);

  const std::uint64_t stamp = slot_at(position).stamp.load(std::memory_order_acquire);
  if (stamp == 0 && version_ == RingVersion::unchecked && !must_be_stamped) {
    // Version 1 marks no slot as vacant. But the slot before the first unreleased one must hold an event, so
    // if that is gone too, their page was zeroed.
    return position != 0 && position == counters_.released.load(std::memory_order_relaxed) &&
           !read(position - 1);
  }
  if (stamp == 0) return must_be_stamped;
  const bool is_from_last_lap = version_ == RingVersion::checked
                                    ? (stamp & lap_mask) == lap_tag(lap_of(position) - 1)
                                    : (stamp >> type_bits) + capacity() == position + 1;
  return !is_from_last_lap && !read(position);
}

bool Ring::counts_are_intact() const {
  const auto is_intact = [](const LaunchCounts& shed) {
    return shed.kernels.is_intact() && shed.graphs.is_intact();
  };
  return version_ == RingVersion::unchecked ||
         (counters_.lost.is_intact() && std::ranges::all_of(counters_.shed, is_intact));
}

void Ring::release(std::uint64_t position) {
  // Pairs with the acquire in claim().
  counters_.released.store(position, std::memory_order_release);
}

void Ring::stop_consuming() { counters_.consumer_stopped.store(1, std::memory_order_relaxed); }

}  // namespace memtally
