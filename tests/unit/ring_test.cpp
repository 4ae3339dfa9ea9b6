// Built with ThreadSanitizer.
#include <thread>

#include "inject/host/lookup_table.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/memory_ring.hpp"

using namespace memtally;

namespace {

template <class T>
int push_until_refused(Ring& ring, const T& event) {
  int accepted = 0;
  while (ring.push(event)) ++accepted;
  return accepted;
}

}  // namespace

TEST_CASE("every event of many producers arrives once and in its thread's order") {
  constexpr std::uint32_t producers = 8;
  constexpr std::uint64_t each = 5000;
  MemoryRing memory(256, std::chrono::minutes(1));
  Ring& ring = memory.ring;
  std::vector<std::jthread> threads;
  threads.reserve(producers);
  for (std::uint32_t thread = 0; thread < producers; ++thread) {
    threads.emplace_back([&ring, thread] {
      for (std::uint64_t i = 0; i < each; ++i)
        ring.push(event::Allocation{.key = i, .bytes = ~i, .thread = thread});
    });
  }
  std::vector<std::uint64_t> next(producers);
  bool in_order = true;
  bool seems_damaged = false;
  for (std::uint64_t position = 0; position < producers * each;) {
    for (std::optional<Event> event; (event = ring.read(position)); ++position) {
      const auto allocation = event->as<event::Allocation>();
      in_order &= allocation.key == next.at(allocation.thread)++ && allocation.bytes == ~allocation.key;
    }
    seems_damaged |= position < ring.claimed() && ring.is_damaged(position);
    ring.release(position);
    std::this_thread::yield();
  }
  CHECK(in_order);
  CHECK_FALSE(seems_damaged);
  CHECK(next == std::vector(producers, each));
  CHECK(memory.ring.lost() == 0);
}

TEST_CASE("a full ring sheds launches first and definitions last") {
  MemoryRing memory(64);
  CHECK(push_until_refused(memory.ring, event::Launch{.device = 1}) == 32);
  CHECK_FALSE(memory.ring.push(event::Launch{.graph = 1, .device = 1}));
  CHECK(memory.ring.shed_kernels(1) == 1);
  CHECK(memory.ring.shed_graphs(1) == 1);
  CHECK(memory.ring.lost() == 0);

  CHECK(push_until_refused(memory.ring, event::Allocation{}) == 24);
  CHECK(memory.ring.lost() == 1);
  CHECK(push_until_refused(memory.ring, event::Text{}) == 8);
  CHECK(memory.ring.read(0)->type == EventType::launch);
}

TEST_CASE("a memory event waits for the consumer") {
  MemoryRing memory(16, std::chrono::minutes(1));
  for (int i = 0; i < 14; ++i) memory.ring.push(event::Allocation{});
  const std::jthread consumer([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    memory.ring.release(1);
  });
  CHECK(memory.ring.push(event::Allocation{}));
}

// With a wait for each, either of these would take hours.
TEST_CASE("producers do not keep waiting for a consumer that is stuck or has stopped") {
  MemoryRing stuck(16, std::chrono::milliseconds(100));
  MemoryRing stopped(16, std::chrono::hours(1));
  stopped.ring.stop_consuming();
  for (MemoryRing* memory : {&stuck, &stopped}) {
    for (int i = 0; i < 100'014; ++i) memory->ring.push(event::Allocation{});
    CHECK(memory->ring.lost() == 100'000);
  }
}

TEST_CASE("a slot that is claimed but not published reads as nothing on any lap") {
  MemoryRing memory(16);
  for (std::uint64_t position = 0; position < 16; ++position) {
    memory.ring.push(event::Allocation{});
    memory.ring.release(position + 1);
  }
  ++memory.counters.claimed;
  memory.ring.push(event::Allocation{.key = 7});
  CHECK_FALSE(memory.ring.read(16));
  CHECK_FALSE(memory.ring.is_damaged(16));
  CHECK(memory.ring.read(17)->as<event::Allocation>().key == 7);
}

TEST_CASE("the lookup table can be read while it grows") {
  constexpr std::uint64_t count = 20000;
  LookupTable table;
  std::atomic<bool> right{true};
  std::vector<std::jthread> readers(3);
  for (std::jthread& reader : readers) {
    reader = std::jthread([&] {
      for (std::uint64_t key = 0; key < count; ++key) {
        while (!table.find({key << 12U, 1})) std::this_thread::yield();
        if (table.find({key << 12U, 1}) != key || table.find({key << 12U, 2})) right = false;
      }
    });
  }
  for (std::uint64_t key = 0; key < count; ++key) table.set({key << 12U, 1}, key);
  readers.clear();
  CHECK(right);
}
