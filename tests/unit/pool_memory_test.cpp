// Pools whose memory is unmapped and mapped again, and pools within pools.
#include <rapidcheck.h>

#include <algorithm>

#include "schema/query/recording.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/recording.hpp"

using namespace memtally;

namespace {

constexpr std::uint64_t pool_base = 0x10000;
constexpr std::uint64_t pool_page = 0x100;
constexpr std::uint64_t pool_pages = 16;

/// The events of a model, and what they should leave in use and idle.
struct PoolStory {
  std::vector<Event> events;
  std::uint64_t in_use = 0;
  std::uint64_t peak = 0;
  std::uint64_t idle = 0;

  template <class... Events>
  void send(const Events&... sent) {
    (events.push_back(Event::of(sent)), ...);
  }
  void map(std::uint64_t page, std::uint64_t pages) {
    const std::uint64_t handle = events.size() + 1;
    send(
        event::Allocation{.key = handle, .bytes = pages * pool_page, .device = 0, .space = Space::handle},
        event::Mapping{.handle = handle, .address = pool_base + page * pool_page, .bytes = pages * pool_page},
        event::FreeBegun{.key = handle, .space = Space::handle, .immediate = 1});
  }
  void unmap(std::uint64_t page, std::uint64_t pages) {
    send(event::FreeBegun{.key = pool_base + page * pool_page,
                          .length = pages * pool_page,
                          .space = Space::mapping,
                          .immediate = 1});
  }
};

std::map<Layer, AccountTotals> totals_after(TestRecording& recording) {
  std::map<Layer, AccountTotals> totals;
  for (const Account& account : recording.finish()) totals[account.layer] = account.totals;
  return totals;
}

void assert_story_is_booked(const PoolStory& story) {
  TestRecording recording;
  recording.push_with_kills(story.events);
  auto totals = totals_after(recording);
  RC_ASSERT(totals[Layer::in_use].live.bytes == story.in_use);
  RC_ASSERT(totals[Layer::in_use].peak_bytes == story.peak);
  RC_ASSERT(totals[Layer::idle].live.bytes == story.idle);
  RC_ASSERT(totals[Layer::idle].peak_bytes <= pool_pages * pool_page);
  RC_ASSERT(recording.read().processes().at(0).mismatches == 0U);
}

/// A pool of eight cells of two pages each. Its first cell is always in use, and a block may span both pages.
PoolStory story_of_sleep(const std::vector<Step>& steps, Allocator allocator) {
  PoolStory story;
  std::map<std::uint64_t, std::uint64_t> blocks;
  const auto toggle = [&](std::uint64_t cell, std::uint64_t bytes) {
    const std::uint64_t address = pool_base + 2 * cell * pool_page;
    if (const auto block = blocks.extract(address)) {
      story.in_use -= block.mapped();
      story.send(event::BlockReturned{.address = address, .allocator = allocator});
    } else {
      story.in_use += blocks[address] = bytes;
      const DeviceId device = allocator == nvtx_id ? no_device : 0;
      story.send(
          event::BlockTaken{.address = address, .bytes = bytes, .device = device, .allocator = allocator});
    }
    story.peak = std::max(story.peak, story.in_use);
  };
  story.map(0, pool_pages);
  if (allocator == nvtx_id)
    story.send(event::Arena{.address = pool_base, .bytes = pool_pages * pool_page, .pool = 7, .level = 2});
  toggle(0, 1);

  bool is_awake = true;
  for (const Step& step : std::span(steps).first(std::min<std::size_t>(steps.size(), 60))) {
    if (step[0] % 4 != 0) {
      toggle(step[1] % 7U + 1, 2U * step[2] + 1);
    } else if (is_awake = !is_awake; is_awake) {
      const std::uint64_t pages = 1U << step[1] % 5U;
      for (std::uint64_t page = pool_pages; page != 0; page -= pages) story.map(page - pages, pages);
    } else {
      story.unmap(0, pool_pages);
    }
  }
  story.idle = is_awake ? pool_pages * pool_page - story.in_use : 0;
  return story;
}

/// A chain of pools, each in the first block of the one before, which grows and shrinks at its inner end.
PoolStory story_of_nesting(const std::vector<Step>& steps, Allocator outermost) {
  constexpr event::HeapLevel first_level = 2;
  constexpr std::uint64_t whole = pool_pages * pool_page;
  PoolStory story;
  story.send(event::Allocation{.key = pool_base, .bytes = whole, .device = 0});
  if (outermost == nvtx_id)
    story.send(event::Arena{.address = pool_base, .bytes = whole, .level = first_level});
  std::vector<std::uint64_t> sizes;  // Of the block that each pool has handed out.
  const auto heap_at = [&](std::size_t depth) {
    return event::Arena{.address = pool_base,
                        .bytes = depth == 0 ? whole : sizes[depth - 1],
                        .level = static_cast<event::HeapLevel>(first_level + depth)};
  };
  const auto take = [&] {
    const event::Arena heap = heap_at(sizes.size());
    if (!sizes.empty()) story.send(heap);
    const bool is_tensor = sizes.empty() && outermost != nvtx_id;
    sizes.push_back(heap.bytes - 2);
    story.send(event::BlockTaken{.address = pool_base,
                                 .bytes = sizes.back(),
                                 .allocator = is_tensor ? outermost : nvtx_id,
                                 .level = is_tensor ? event::no_heap_level : heap.level});
  };
  const auto give_back = [&](unsigned way) {
    event::Arena heap = heap_at(sizes.size() - 1);
    event::BlockReturned returned{.address = pool_base, .allocator = nvtx_id};
    sizes.pop_back();
    if (sizes.empty() && outermost != nvtx_id)
      return story.send(event::BlockReturned{.address = pool_base, .allocator = outermost});
    if (way != 0) returned.level = heap.level;
    if (way >= 2) {
      returned.length = heap.bytes;
      returned.is_reset = 1;
    }
    if (way != 3 || sizes.empty()) story.send(returned);
    heap.closed = 1;
    if (!sizes.empty()) story.send(heap);
  };
  take();
  story.peak = sizes.front();
  for (const Step& step : steps) {
    if (sizes.empty() || step[0] % 5 < 2) {
      take();
    } else if (step[0] % 5 < 4) {
      give_back(step[1] % 4U);
    } else if (sizes.size() > 1 || outermost == nvtx_id) {
      story.send(event::BlockTaken{.address = pool_base,
                                   .bytes = --sizes.back(),
                                   .allocator = nvtx_id,
                                   .level = event::BlockTaken::resized});
    }
  }
  story.in_use = sizes.empty() ? 0 : sizes.front();
  story.idle = whole - story.in_use;
  return story;
}

}  // namespace

TEST_CASE(
    "blocks outlive their pool's sleep, in whatever pieces it wakes and whenever the writer is killed") {
  const Allocator allocator = GENERATE(pytorch_id, nvtx_id);
  CHECK(rc::check([&] { assert_story_is_booked(story_of_sleep(random_steps(), allocator)); }));
}

TEST_CASE(
    "only the outermost block counts at any depth, in a pool or a tensor, whenever the writer is killed") {
  const Allocator outermost = GENERATE(pytorch_id, nvtx_id);
  CHECK(rc::check([&] { assert_story_is_booked(story_of_nesting(random_steps(), outermost)); }));
}

TEST_CASE("what a cache unmaps while it shrinks is not its own when it is mapped again") {
  PoolStory story;
  story.map(0, 1);
  story.map(1, 1);
  story.send(event::BlockTaken{.address = pool_base, .bytes = 2 * pool_page, .device = 0},
             event::BlockReturned{.address = pool_base},
             event::BlockTaken{.address = pool_base, .bytes = pool_page, .device = 0});
  story.unmap(1, 1);
  story.map(1, 1);
  TestRecording recording;
  for (const Event& event : story.events) recording.push(event);
  auto totals = totals_after(recording);
  CHECK(totals[Layer::in_use].live.bytes == pool_page);
  CHECK(totals[Layer::idle].live.bytes == 0);
}

TEST_CASE("blocks that sleep end when the driver hands their addresses out as a pointer") {
  PoolStory story;
  story.map(0, 1);
  story.send(event::BlockTaken{.address = pool_base, .bytes = 16, .device = 0});
  story.unmap(0, 1);
  story.send(event::Allocation{.key = pool_base, .bytes = pool_page, .device = 0});
  TestRecording recording;
  for (const Event& event : story.events) recording.push(event);
  auto totals = totals_after(recording);
  CHECK(totals[Layer::in_use].live == Amount{});
  CHECK(totals[Layer::idle].live.bytes == 0);
}
