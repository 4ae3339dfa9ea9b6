// The rule for growth, thinning, and times as people type them.
#include <rapidcheck.h>

#include "schema/base/settings.hpp"
#include "schema/query/recording.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/recording.hpp"
#include "tools/analysis/growth.hpp"
#include "tools/analysis/thinning.hpp"

using namespace memtally;

namespace {

constexpr Time millisecond = 1'000'000;

/// A run of passes, each 10 ms long and with ten launches, in which one site changes by so many blocks of 100
/// bytes.
template <class Change>
std::optional<Trend> trend_over(int passes, Change blocks_in_pass, Time idle_at_end = 0) {
  constexpr AccountKey key{Layer::allocated, 0};
  Accounts accounts;
  Time time = 0;
  for (int pass = 0; pass < passes; ++pass, time += 10 * millisecond, accounts.work += 10) {
    for (int i = blocks_in_pass(pass); i > 0; --i) accounts.take(key, 1, 100, time);
    for (int i = blocks_in_pass(pass); i < 0; ++i) accounts.give_back(key, 1, 100, time);
  }
  const SiteTally& site = accounts.of(key.first, key.second).sites[1];
  return trend_of(site, site.new_work_buckets, {accounts.work, time + idle_at_end});
}

}  // namespace

TEST_CASE("steady growth is found in runs of any length with its rate") {
  const int passes = GENERATE(8, 20, 1000, 100'000);
  const auto trend = trend_over(passes, [](int) { return 1; });
  REQUIRE(trend);
  CHECK(trend->amount.count == static_cast<std::uint64_t>(passes));
  CHECK(std::abs(trend->bytes_per_second - 10'000) < 1);
}

TEST_CASE("the rate counts the waiting of a CPU that ran ahead of the GPU") {
  constexpr AccountKey key{Layer::allocated, 0};
  Accounts accounts;
  // The first 38 passes are queued at once, and the last two come when the GPU has caught up.
  for (Time pass = 0; pass < 40; ++pass, accounts.work += 10)
    accounts.take(key, 1, 100, pass < 38 ? pass * millisecond : pass * 100 * millisecond);
  const SiteTally& site = accounts.of(key.first, key.second).sites[1];
  const auto trend = trend_of(site, site.new_work_buckets, {accounts.work, 4000 * millisecond});
  REQUIRE(trend);
  CHECK((trend->bytes_per_second > 500 && trend->bytes_per_second <= 1000));
}

TEST_CASE("growth that is rare or late or uneven is found") {
  CHECK(trend_over(1000, [](int pass) { return pass % 90 == 0 ? 1 : 0; }));
  CHECK(trend_over(1000, [](int pass) { return pass > 500 ? 1 : 0; }));
  CHECK(trend_over(1000, [](int pass) { return pass % 2 == 0 ? 50 : -49; }));
  CHECK(trend_over(1000, [](int pass) { return pass == 0 ? 500 : 1; }));
  CHECK(trend_over(1000, [](int pass) {
          return pass == 990 ? -990 : pass < 990 ? 1 : 0;
        })->amount == Amount{99'000, 990});
}

TEST_CASE("a buffer that is freed and at once taken larger grows") {
  constexpr AccountKey key{Layer::allocated, 0};
  const std::uint64_t passes = GENERATE(20U, 200U, 5000U);
  Accounts accounts;
  for (std::uint64_t size = 1; size <= passes; ++size) {
    accounts.take(key, 1, size, size * millisecond);
    accounts.take(key, 2, 5, size * millisecond);
    accounts.give_back(key, 1, size, size * millisecond);
  }
  const SiteTally& site = accounts.of(key.first, key.second).sites[1];
  const auto trend = trend_of(site, site.new_work_buckets, {accounts.work, passes * millisecond});
  REQUIRE(trend);
  CHECK(trend->is_estimate);
  CHECK((trend->amount.bytes <= passes && trend->amount.bytes >= passes * 9 / 10));
}

TEST_CASE("what levels off or comes in one burst is no growth") {
  CHECK_FALSE(trend_over(1000, [](int pass) { return pass < 750 ? 1 : 0; }));
  CHECK_FALSE(trend_over(1000, [](int pass) { return pass == 0 ? 3000 : 0; }));
  CHECK_FALSE(trend_over(1000, [](int pass) { return pass == 999 ? 3000 : 0; }));
  CHECK_FALSE(trend_over(1000, [](int pass) { return pass % 300 == 299 ? -299 : 1; }));
  CHECK_FALSE(trend_over(1000, [](int pass) { return pass % (1 + pass * pass / 4000) == 0 ? 1 : 0; }));
  CHECK_FALSE(trend_over(
      100, [](int) { return 1; }, 60'000 * millisecond));
}

TEST_CASE("imports that pile up grow in a layer of their own") {
  TestRecording recording;
  for (std::uint64_t i = 1; i <= 50; ++i)
    recording.push_all(event::Allocation{
        .key = i << 20U, .bytes = 100, .stack = 1, .device = 0, .flags = event::Allocation::imported});
  const Account account = recording.finish().at(0);
  CHECK(account.layer == Layer::imported);
  CHECK(trend_of(account.sites.at(1), recording.read().work_timeline(account, 1), {50, 0})->amount ==
        Amount{5000, 50});
}

TEST_CASE("thinning keeps the highest and the lowest and the last point within its bound") {
  CHECK(rc::check([] {
    const auto steps = *rc::gen::nonEmpty(
        rc::gen::scale(10, rc::gen::arbitrary<std::vector<std::pair<std::uint8_t, std::uint16_t>>>()));
    std::vector<Point> all;
    all.reserve(steps.size());
    for (const auto& [gap, bytes] : steps) all.push_back({(all.empty() ? 0 : all.back().time) + gap, bytes});
    Thinner thinner(30, all.size(), all.back().time);
    for (const Point& point : all) thinner.add(point);
    const std::vector<Point> kept = thinner.finish();
    RC_ASSERT(kept.size() <= 36U);
    RC_ASSERT(std::ranges::max(kept, {}, &Point::bytes).time ==
              std::ranges::max(all, {}, &Point::bytes).time);
    RC_ASSERT(std::ranges::min(kept, {}, &Point::bytes).bytes ==
              std::ranges::min(all, {}, &Point::bytes).bytes);
    RC_ASSERT(kept.back().bytes == all.back().bytes);
    RC_ASSERT(std::ranges::is_sorted(kept, {}, &Point::time));
  }));
}

TEST_CASE("times are read as people type them") {
  for (const char* text : {"90", "90s", " 90 S", "1.5min", "1:30", "0:01:30", "90000ms", "0.025h"})
    CHECK(parse_time(text) == 90'000 * millisecond);
  for (const char* text : {"", "-1", "1,5", "1:", "3 days", "1e99", "inf"})
    CHECK_THROWS_AS(parse_time(text), Error);
}
