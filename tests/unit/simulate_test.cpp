// The models of allocators, on workloads whose answers can be worked out by hand, and on random ones.
#include <rapidcheck.h>

#include "tests/support/catch.hpp"
#include "tools/simulate/replay.hpp"

using namespace memtally;

namespace {

constexpr std::uint64_t meg = mebibyte;
constexpr Cache pytorch_cache{CacheKind::size_classes};
constexpr Cache expandable_cache{CacheKind::size_classes, {.expandable_segments = true}};
constexpr Cache cupy_cache{CacheKind::exact_segments};

struct Script : Workload {
  Script() { is_private = {false, false, true}; }

  std::uint32_t take(std::uint64_t bytes, Arena arena = 0, bool has_fallback = false) {
    requests.push_back({bytes, arena, is_private[arena], has_fallback});
    operations.push_back({Operation::Kind::take, static_cast<std::uint32_t>(requests.size() - 1)});
    return operations.back().index;
  }
  void give_back(std::uint32_t block) { operations.push_back({Operation::Kind::give_back, block}); }
  void add(Operation::Kind kind, std::uint32_t index = 0) { operations.push_back({kind, index}); }
};

std::uint64_t reserve_for(std::uint64_t bytes, const Cache& cache) {
  Script script;
  script.take(bytes);
  return endless_reserve(script, cache);
}

Cache pytorch_with(std::string_view settings) {
  Cache cache = pytorch_cache;
  cache.settings.apply(settings);
  return cache;
}

/// The first number of each pair picks the block to free or the arena, and the second the size.
Script random_script(const std::vector<std::pair<std::uint8_t, std::uint16_t>>& choices) {
  Script script;
  std::vector<std::uint32_t> live;
  for (const auto& [choice, size] : choices) {
    if (choice % 3 == 0 && !live.empty()) {
      std::swap(live[size % live.size()], live.back());
      script.give_back(live.back());
      live.pop_back();
    } else {
      live.push_back(script.take(std::uint64_t{size} << (choice % 13U), choice % 2U));
    }
  }
  for (const std::uint32_t block : live) script.give_back(block);
  return script;
}

}  // namespace

TEST_CASE("each size of request gets the segment of its class") {
  CHECK(reserve_for(1, pytorch_cache) == 2 * meg);
  CHECK(reserve_for(meg, pytorch_cache) == 2 * meg);
  CHECK(reserve_for(meg + 1, pytorch_cache) == 20 * meg);
  CHECK(reserve_for(10 * meg, pytorch_cache) == 10 * meg);
  CHECK(reserve_for(10 * meg + 1, pytorch_cache) == 12 * meg);
  CHECK(reserve_for(21 * meg, expandable_cache) == 40 * meg);
  CHECK(reserve_for(1000, cupy_cache) == 1024);
  CHECK(reserve_for(33 * meg, {CacheKind::stream_ordered}) == 64 * meg);
  CHECK(reserve_for(65 * meg, pytorch_with("roundup_power2_divisions:4")) == 80 * meg);
}

TEST_CASE("requests that grow leave a large reserve, but need only the largest") {
  Script script;
  for (std::uint64_t size = 20; size <= 200; size += 20) script.give_back(script.take(size * meg));
  CHECK(needs_of(script, pytorch_cache).reserved_peak == 1100 * meg);
  CHECK(needs_of(script, pytorch_cache).smallest_cache == 200 * meg);
  CHECK(endless_reserve(script, expandable_cache) == 200 * meg);
}

TEST_CASE("a live block keeps its whole segment, unless the segment is expandable or may not be split") {
  Script script;
  script.give_back(script.take(400 * meg));
  script.take(20 * meg);
  script.take(390 * meg);
  CHECK(needs_of(script, pytorch_cache).smallest_cache == 790 * meg);
  CHECK(needs_of(script, expandable_cache).smallest_cache == 410 * meg);
  CHECK(needs_of(script, pytorch_with("max_split_size_mb:128")).smallest_cache == 410 * meg);
}

TEST_CASE("idle memory serves no other stream, and a graph pool keeps it until its graphs are gone") {
  using Kind = Workload::Operation::Kind;
  const Workload::Arena first = GENERATE(1U, 2U);
  const bool is_abandoned = GENERATE(false, true);
  Script script;
  script.give_back(script.take(100 * meg, first));
  if (is_abandoned) script.add(Kind::abandon_arena, first);
  script.take(100 * meg);
  CHECK(needs_of(script, pytorch_cache).reserved_peak == 200 * meg);
  CHECK(needs_of(script, pytorch_cache).smallest_cache == (first == 2 && !is_abandoned ? 200 : 100) * meg);
}

TEST_CASE("a release that a full card forced counts only for the run as it was recorded") {
  using Kind = Workload::Operation::Kind;
  const Kind release = GENERATE(Kind::empty_cache, Kind::forced_empty);
  Script script;
  script.give_back(script.take(100 * meg));
  script.add(release);
  script.take(200 * meg);
  CHECK(replay_as_recorded(script, pytorch_cache).reserved_peak == 200 * meg);
  CHECK(endless_reserve(script, pytorch_cache) == (release == Kind::empty_cache ? 200 : 300) * meg);
}

TEST_CASE("a convolution does with a smaller workspace where its own is refused") {
  Script script;
  script.take(100 * meg);
  script.take(400 * meg, 0, true);
  CHECK(needs_of(script, pytorch_cache).reserved_peak == 500 * meg);
  CHECK(needs_of(script, pytorch_cache).smallest_cache == 200 * meg);
}

TEST_CASE("an arena grows by regions that double, unless it was taken in advance") {
  constexpr Cache arena{CacheKind::arena};
  Script script;
  for (const std::uint64_t size : {1U, 3U, 3U, 20U}) script.take(size * meg);
  CHECK(endless_reserve(script, arena) == (2 + 4 + 8 + 32) * meg);
  script.recorded_segments = {{1000 * meg, 0}};
  CHECK(endless_reserve(script, arena) == 1000 * meg);
  CHECK(runs_within(script, arena, 27 * meg));
  CHECK_FALSE(runs_within(script, arena, 26 * meg));
}

TEST_CASE("a stream-ordered pool reserves the pages that live blocks touch") {
  Script script;
  script.take(2 * meg);
  script.give_back(script.take(300 * meg));
  script.take(2 * meg);
  script.take(400 * meg);
  CHECK(endless_reserve(script, {CacheKind::stream_ordered}) == 416 * meg);
  script.recorded_addresses = {0, 2 * meg, 511 * meg, 1024 * meg};
  CHECK(endless_reserve(script, {CacheKind::stream_ordered}) == (32 + 64 + 416) * meg);
}

TEST_CASE("settings are read as PyTorch reads them, and what is not modelled is named") {
  CacheSettings settings;
  const auto ignored = settings.apply(
      " max_split_size_mb: 64,roundup_power2_divisions:[256:1,>:4], "
      "expandable_segments:True,pinned_use_cuda_host_register:True,"
      "garbage_collection_threshold:0.6,");
  CHECK(settings.max_split_bytes == 64 * meg);
  CHECK(settings.expandable_segments);
  CHECK(settings.power2_divisions == 0);
  CHECK(ignored ==
        std::vector<std::string>{"roundup_power2_divisions:[256:1,>:4]", "garbage_collection_threshold:0.6"});
}

TEST_CASE("any workload runs in its smallest cache, and never in less than it holds") {
  const Cache cache = GENERATE(as<Cache>(), pytorch_cache, expandable_cache, cupy_cache,
                               pytorch_with("max_split_size_mb:32"), Cache{CacheKind::stream_ordered});
  REQUIRE(rc::check([&](const std::vector<std::pair<std::uint8_t, std::uint16_t>>& choices) {
    Script script = random_script(choices);
    const CacheNeeds needs = needs_of(script, cache);
    const std::uint64_t held = requested_peak(script);
    RC_ASSERT(runs_within(script, cache, needs.smallest_cache));
    RC_ASSERT(needs.reserved_peak >= held);
    // The last page that an expandable segment maps may take it past its limit.
    const std::uint64_t slack = cache.settings.expandable_segments ? 40 * meg : 0;
    RC_ASSERT(needs.smallest_cache + slack >= held);

    // Once all is freed, all can be released. So one request may then be as large as the whole limit.
    const std::uint64_t limit = round_up(needs.reserved_peak + needs.smallest_cache + 1, 160 * meg);
    script.take(limit);
    RC_ASSERT(runs_within(script, cache, limit));
  }));
}
