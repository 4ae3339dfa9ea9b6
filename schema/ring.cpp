#include "schema/ring.hpp"

#include <thread>

namespace memtally {
namespace {

constexpr unsigned type_bits = 8;

std::uint64_t fill_limit(Priority priority, std::uint64_t capacity) {
  if (priority == Priority::launch) return capacity / 2;
  return priority == Priority::memory ? capacity - capacity / 8 : capacity;
}

}  // namespace

bool Ring::push(const Event& event, Priority priority) {
  const std::uint64_t limit = fill_limit(priority, capacity());
  auto position = claim(limit);
  if (!position && priority != Priority::launch) position = wait_and_claim(limit);
  if (!position) return false;

  // A slot was last touched a lap ago, and the next atomic operation would wait for it to come from memory.
  __builtin_prefetch(&slots_[(*position + 4) & (capacity() - 1)], 1);
  Slot& slot = slots_[*position & (capacity() - 1)];
  slot.payload = event.payload;
  // Pairs with the acquire in read().
  slot.stamp.store((*position + 1) << type_bits | static_cast<std::uint8_t>(event.type),
                   std::memory_order_release);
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

  const auto deadline = std::chrono::steady_clock::now() + patience_;
  while (counters_.consumer_stopped.load(std::memory_order_relaxed) == 0 &&
         std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::microseconds(200));
    if (const auto position = claim(limit)) return position;
  }
  stalled_at_.store(released, std::memory_order_relaxed);
  return std::nullopt;
}

void Ring::count_turned_away(const event::Launch& launch) {
  if (launch.device >= RingCounters::max_devices) return count_lost(1);
  LaunchCounts& shed = counters_.shed[launch.device];
  (launch.graph != 0 ? shed.graphs : shed.kernels).fetch_add(1, std::memory_order_relaxed);
}

std::optional<Event> Ring::read(std::uint64_t position) const {
  const Slot& slot = slots_[position & (capacity() - 1)];
  // Pairs with the release in push().
  const std::uint64_t stamp = slot.stamp.load(std::memory_order_acquire);
  if (stamp >> type_bits != position + 1) return std::nullopt;
  return Event{static_cast<EventType>(stamp & 0xFFU), slot.payload};
}

void Ring::release(std::uint64_t position) {
  // Pairs with the acquire in claim().
  counters_.released.store(position, std::memory_order_release);
}

void Ring::stop_consuming() { counters_.consumer_stopped.store(1, std::memory_order_relaxed); }

}  // namespace memtally
