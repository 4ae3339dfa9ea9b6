// What tells a damaged ring from one whose process was killed in the middle of a push.
#include <random>

#include "schema/events/ring_header_checks.hpp"
#include "schema/events/ring_survey.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/memory_ring.hpp"

using namespace memtally;

namespace {

constexpr std::uint64_t checked_capacity = 256;

/// Runs `check` with each bit of an object flipped in turn.
template <class Object, class Check>
void with_each_bit_flipped(Object& object, Check check) {
  for (std::byte& byte : std::as_writable_bytes(std::span(&object, 1))) {
    for (unsigned bit = 0; bit < 8; ++bit) {
      byte ^= std::byte{1} << bit;
      check();
      byte ^= std::byte{1} << bit;
    }
  }
}

/// Leaves the last hundred of so many events unreleased, and returns the position of the first of those.
std::uint64_t fill_ring(Ring& ring, std::uint64_t events) {
  constexpr std::uint64_t unreleased = 100;
  std::mt19937_64 random(events);
  for (std::uint64_t position = 0; position < events; ++position) {
    ring.push(event::Allocation{.time = random(), .key = random(), .bytes = position});
    if (position < events - unreleased) ring.release(position + 1);
  }
  return events - unreleased;
}

}  // namespace

TEST_CASE("every flipped bit and every zeroed stamp in a slot is damage, on any lap") {
  MemoryRing memory(checked_capacity);
  const std::uint64_t first = fill_ring(memory.ring, GENERATE(100U, 200U, 300U, 700U, 1000U));
  int missed = 0;
  for (std::uint64_t position = first; position < memory.ring.claimed(); ++position) {
    const auto check = [&] {
      missed += memory.ring.read(position) || !memory.ring.is_damaged(position) ? 1 : 0;
    };
    Slot& slot = memory.slots[position % checked_capacity];
    REQUIRE_FALSE(memory.ring.is_damaged(position));
    with_each_bit_flipped(slot, check);
    const std::uint64_t stamp = slot.stamp.exchange(0);
    check();
    slot.stamp = stamp;
  }
  CHECK(missed == 0);
}

TEST_CASE("slots that were claimed and half written are no damage, on any lap") {
  MemoryRing memory(checked_capacity);
  const std::uint64_t first = fill_ring(memory.ring, GENERATE(100U, 250U, 700U));
  for (const int threads : {1, 5, 20}) {
    memory.ring.push(event::Allocation{});
    for (int i = 0; i < threads; ++i)
      memory.slots[memory.counters.claimed++ % checked_capacity].payload.front() ^= std::byte{0xFF};
  }
  for (std::uint64_t position = first; position < memory.ring.claimed(); ++position)
    CHECK_FALSE(memory.ring.is_damaged(position));
  CHECK(survey_ring(memory.ring, first).fault == RingSurvey::Fault::none);
}

TEST_CASE("a flipped bit in a ring's counters hides no event and changes no count in silence") {
  MemoryRing memory(checked_capacity);
  const std::uint64_t events = GENERATE(100U, 700U);
  const std::uint64_t first = fill_ring(memory.ring, events);
  memory.ring.count_lost(4);
  int wrong = 0;
  const auto check = [&] {
    const RingSurvey survey = survey_ring(memory.ring, first);
    const bool counts_are_right = memory.ring.lost() == 4 && memory.ring.shed_kernels(0) == 0;
    const bool is_honest = survey.fault == RingSurvey::Fault::damaged ||
                           (survey.fault == RingSurvey::Fault::none && counts_are_right);
    if (!is_honest || survey.start != first || survey.stop < events) ++wrong;
  };
  with_each_bit_flipped(memory.counters.claimed, check);
  with_each_bit_flipped(memory.counters.lost, check);
  with_each_bit_flipped(memory.counters.shed[0], check);
  CHECK(wrong == 0);
}

TEST_CASE("every flipped bit in a ring's identity, heartbeat or ending is damage") {
  RingHeader header{};
  header.version = static_cast<std::uint64_t>(RingVersion::checked);
  header.pid = 1234;
  header.identity_checksum = identity_checksum_of(header);
  header.heartbeat = 1'700'000'000'123'456'789;
  int missed = 0;
  const auto check = [&] { missed += passes_checks(header) ? 1 : 0; };
  REQUIRE(passes_checks(header));
  with_each_bit_flipped(header.exit_time, check);

  header.exit_status = 3;
  header.exit_time = 1'700'000'001'000'000'000;
  CHECK(passes_checks(header));  // The kill came before the checksum was stored.
  header.exit_checksum = exit_checksum_of(header);
  REQUIRE(passes_checks(header));
  const auto check_all = [&](auto&... fields) { (with_each_bit_flipped(fields, check), ...); };
  check_all(header.version, header.capacity, header.recording_id, header.boot_id, header.pid_namespace,
            header.pid, header.owner_holds_lock, header.heartbeat, header.exit_time, header.exit_status);
  CHECK(missed == 0);
}
