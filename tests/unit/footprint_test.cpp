#include "schema/ledger/footprint.hpp"

#include <rapidcheck.h>

#include <algorithm>
#include <set>
#include <utility>

#include "tests/support/catch.hpp"

using namespace memtally;

namespace {

constexpr std::uint64_t mib = 1U << 20U;
constexpr event::OverheadCharge code{.name = 1, .context = 1, .kind = PartKind::code};
constexpr event::OverheadCharge locals{
    .max_bytes = 100, .name = 2, .context = 1, .kind = PartKind::local_memory};

Footprint read_from(SampleSource source) {
  Footprint footprint;
  footprint.apply(event::ProbeSource{.source = source});
  return footprint;
}

/// Sends a sample that began when the ring had taken `as_of` events.
void read_late(Footprint& footprint, std::uint64_t bytes, const event::OverheadCharge& charge, Order as_of) {
  footprint.apply(event::FootprintSample{.bytes = bytes, .as_of = as_of, .charge = charge},
                  footprint.state().last_change + 1);
}

void read(Footprint& footprint, std::uint64_t bytes, const event::OverheadCharge& charge = {}) {
  read_late(footprint, bytes, charge, footprint.state().last_change);
}

Part part_of(const Footprint& footprint, PartKind kind) {
  const auto& parts = footprint.state().parts;
  const auto found = std::ranges::find(parts, kind, &Part::kind);
  return found != parts.end() ? *found : Part{};
}

}  // namespace

TEST_CASE("plain blocks cost the pages that they touch") {
  CHECK(rc::check([] {
    Footprint footprint;
    std::vector<event::Allocation> live;
    std::uint64_t next = mib * mib;
    for (int step = *rc::gen::inRange(0, 60); step > 0; --step) {
      const auto pick = *rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, 2 * live.size() + 1));
      if (pick < live.size()) {
        footprint.remove_block(live[pick], 0, 1);
        live.erase(live.begin() + static_cast<std::ptrdiff_t>(pick));
      } else {
        const std::uint64_t bytes =
            *rc::gen::element<std::uint64_t>(1, 512, mib, 2 * mib - 1, 2 * mib, 5 * mib + 1);
        footprint.add_block(
            live.emplace_back(event::Allocation{.key = std::exchange(next, next + bytes), .bytes = bytes}), 0,
            1);
      }
      std::set<std::uint64_t> pages;
      for (const event::Allocation& block : live) {
        for (auto page = block.key / (2 * mib); page * 2 * mib < block.key + block.bytes; ++page)
          pages.insert(page);
      }
      RC_ASSERT(footprint.bytes() == pages.size() * 2 * mib);
    }
  }));
}

TEST_CASE("a change goes to the charges in turn and the rest stays unexplained") {
  Footprint footprint = read_from(SampleSource::process);
  read(footprint, 7);
  read(footprint, 137, locals);
  read(footprint, 137, code);
  read(footprint, 140);
  CHECK(part_of(footprint, PartKind::local_memory).bytes == 100);
  CHECK(part_of(footprint, PartKind::code).bytes == 30);
  CHECK(part_of(footprint, PartKind::unexplained).bytes == 10);
}

TEST_CASE("a charge gives back no more than its kind holds") {
  Footprint footprint = read_from(SampleSource::process);
  read(footprint, 50);
  read(footprint, 80, code);
  read(footprint, 20, code);
  CHECK(footprint.bytes() == 50);
  read(footprint, 20);
  CHECK(part_of(footprint, PartKind::unexplained).bytes == 20);
}

TEST_CASE("a sample that an allocation overtook is not used and its charge waits") {
  Footprint footprint = read_from(SampleSource::process);
  footprint.add_block(event::Allocation{.key = 1, .bytes = 1000, .space = Space::handle}, 0, 5);
  read_late(footprint, 30, code, 4);
  read(footprint, event::FootprintSample::disturbed, locals);
  CHECK(footprint.bytes() == 1000);
  read(footprint, 1130);
  CHECK(part_of(footprint, PartKind::local_memory).bytes == 100);
  CHECK(part_of(footprint, PartKind::code).bytes == 30);
  CHECK(part_of(footprint, PartKind::code).estimated);
}

TEST_CASE("a sample from before a call does not settle that call's charge") {
  Footprint footprint = read_from(SampleSource::process);
  read(footprint, event::FootprintSample::disturbed, locals);
  read_late(footprint, 0, {}, 0);
  read(footprint, 130, code);
  CHECK(part_of(footprint, PartKind::local_memory).bytes == 100);
  CHECK(part_of(footprint, PartKind::code).bytes == 30);
}

TEST_CASE("a waiting charge without a bound gets only what later ones with a bound leave") {
  Footprint footprint = read_from(SampleSource::process);
  read(footprint, event::FootprintSample::disturbed, {.name = 3, .context = 1, .kind = PartKind::context});
  read(footprint, 102, locals);
  read(footprint, 102, code);
  CHECK(part_of(footprint, PartKind::local_memory).bytes == 100);
  CHECK(part_of(footprint, PartKind::context).bytes == 2);
}

TEST_CASE("a waiting charge keeps its bound when one of its kind comes without one") {
  Footprint footprint = read_from(SampleSource::process);
  read(footprint, event::FootprintSample::disturbed,
       {.max_bytes = 10, .context = 1, .kind = PartKind::device_heap});
  read(footprint, event::FootprintSample::disturbed, locals);
  read(footprint, event::FootprintSample::disturbed, {.context = 1, .kind = PartKind::device_heap});
  read(footprint, 110);
  CHECK(part_of(footprint, PartKind::device_heap).bytes == 10);
  CHECK(part_of(footprint, PartKind::local_memory).bytes == 100);
}

TEST_CASE("of the whole GPU only a charged change since a good sample counts") {
  Footprint footprint = read_from(SampleSource::device);
  read(footprint, 5000, code);
  read(footprint, 5000);
  read(footprint, 5030, code);
  read(footprint, 9000);
  read(footprint, event::FootprintSample::disturbed);
  read(footprint, 9900, code);
  read(footprint, 9900);
  CHECK(footprint.bytes() == 30);
}

TEST_CASE("a pool that is destroyed with a block still out holds that block alone") {
  Footprint footprint;
  const event::Allocation block{.key = 1, .bytes = 10, .pool = 1};
  footprint.apply(event::Pool{.reserved_bytes = 32, .id = 1}, 1);
  footprint.add_block(block, 0, 2);
  CHECK(part_of(footprint, PartKind::pool_idle).bytes == 22);
  footprint.apply(event::Pool{.id = 1}, 3);
  CHECK(footprint.bytes() == 10);
  footprint.remove_block(block, 0, 4);
  CHECK(footprint.state().parts.empty());
}

TEST_CASE("of the whole GPU a change that is too large for one call is a neighbour's") {
  Footprint footprint = read_from(SampleSource::device);
  read(footprint, 0);
  read(footprint, 1036 * mib, {.context = 1, .kind = PartKind::context});
  read(footprint, 1038 * mib, code);
  read(footprint, 9000 * mib, code);
  CHECK(footprint.bytes() == 2 * mib);
}

TEST_CASE("what is left of local memory has the lowered limit") {
  Footprint footprint = read_from(SampleSource::process);
  read(footprint, 90, {.name = 1, .context = 1, .detail = 16, .kind = PartKind::local_memory});
  read(footprint, 20, {.name = 2, .context = 1, .detail = 4, .kind = PartKind::local_memory});
  CHECK(part_of(footprint, PartKind::local_memory).bytes == 20);
  CHECK(part_of(footprint, PartKind::local_memory).detail == 4);
}

TEST_CASE("a rise between calls is put down to imports only as far as they go, and ends with them") {
  Footprint footprint = read_from(SampleSource::process);
  const auto sample = [&](std::uint64_t bytes, std::uint64_t imported_bytes) {
    const Order last = footprint.state().last_change;
    footprint.apply(event::FootprintSample{.bytes = bytes, .as_of = last}, last + 1, imported_bytes);
    return std::pair(part_of(footprint, PartKind::imported).bytes,
                     part_of(footprint, PartKind::unexplained).bytes);
  };
  using Split = std::pair<std::int64_t, std::int64_t>;
  CHECK(sample(40, 64) == Split{40, 0});
  CHECK(sample(70, 64) == Split{64, 6});
  CHECK(sample(66, 64) == Split{64, 2});
  CHECK(sample(2, 0) == Split{0, 2});
}
