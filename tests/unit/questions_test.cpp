// Thinning, and times as people type them.
#include <rapidcheck.h>

#include "schema/base/error.hpp"
#include "schema/base/settings.hpp"
#include "tests/support/catch.hpp"
#include "tools/analysis/thinning.hpp"

using namespace memtally;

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
    CHECK(parse_time(text) == 90'000'000'000);
  for (const char* text : {"", "-1", "1,5", "1:", "3 days", "1e99", "inf"})
    CHECK_THROWS_AS(parse_time(text), Error);
}
