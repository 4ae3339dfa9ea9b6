#include <rapidcheck.h>

#include <algorithm>

#include "schema/query/recording.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/recording.hpp"
#include "tests/unit/model_driver.hpp"

using namespace memtally;

namespace {

ModelDriver play_random_steps() {
  ModelDriver driver;
  for (const Step& step : random_steps()) driver.step(step[0], step[1], step[2], step[3]);
  return driver;
}

void assert_books_agree(TestRecording& recording, const ModelDriver& driver) {
  std::vector<Account> accounts = recording.finish();
  for (const Account& account : accounts) {
    if (account.layer != Layer::footprint) continue;
    for (const auto& [moment, bytes] : {std::pair(snapshot_at_peak, account.totals.peak_bytes),
                                        {snapshot_at_end, account.totals.live.bytes}}) {
      std::int64_t sum = 0;
      for (const PartRecord& part : recording.read().footprint_parts(1, account.device + 1, moment))
        sum += part.bytes;
      RC_ASSERT(static_cast<std::uint64_t>(std::max<std::int64_t>(sum, 0)) == bytes);
    }
  }
  std::erase_if(accounts, [](const Account& account) { return account.layer == Layer::footprint; });
  RC_ASSERT(accounts.size() == driver.books.size());
  RC_ASSERT(recording.read().processes().at(0).mismatches == 0U);
  for (const Account& account : accounts) {
    const ModelDriver::SummaryContext& books = driver.books.at({account.layer, account.device});
    RC_ASSERT(account.totals.live == books.live);
    RC_ASSERT(account.totals.total == books.total);
    RC_ASSERT(account.totals.peak_bytes == books.peak);
    RC_ASSERT(account.totals.peak_time == books.peak_time);

    ModelDriver::Shares shares;
    for (const auto& [stack, site] : account.sites) {
      if (account.held_at_peak(site).count != 0) shares[stack] = account.held_at_peak(site);
    }
    RC_ASSERT(shares == books.at_peak);

    const std::vector<Bucket> timeline = recording.read().timeline(account);
    RC_ASSERT(std::ranges::max(timeline, {}, &Bucket::high).high == books.peak);
    RC_ASSERT(timeline.back().last == books.live.bytes);
  }
}

event::Allocation block(std::uint64_t key, std::uint64_t bytes) {
  return event::Allocation{.key = key, .bytes = bytes, .device = 0};
}

}  // namespace

TEST_CASE("the ledger agrees with a naive model") {
  CHECK(rc::check([] {
    const ModelDriver driver = play_random_steps();
    TestRecording recording;
    for (const Event& event : driver.events) recording.push(event);
    assert_books_agree(recording, driver);
  }));
}

TEST_CASE("a writer that is restarted from the database ends with the same recording") {
  CHECK(rc::check([] {
    const ModelDriver driver = play_random_steps();
    TestRecording straight;
    TestRecording interrupted;
    for (const Event& event : driver.events) straight.push(event);
    straight.finish();
    interrupted.push_with_kills(driver.events);
    assert_books_agree(interrupted, driver);
    RC_ASSERT(interrupted.dump() == straight.dump());
  }));
}

TEST_CASE("a writer that has fallen far behind stores the same rows as one that keeps up") {
  TestRecording behind(default_max_size, 1U << 19U);
  TestRecording keeping_up;
  for (TestRecording* recording : {&behind, &keeping_up}) {
    for (std::uint64_t i = 0; i < 30'000; ++i) {
      // Most blocks end at once, and some only thousands of rounds later.
      const std::uint64_t freed = i % 100 != 0 ? i : i - std::min<std::uint64_t>(i, 9000);
      recording->push_all(block(0x1000 * (i + 1), i % 999 + 1),
                          event::Launch{.correlation = static_cast<std::uint32_t>(i), .device = 0});
      if (freed != i || i % 100 != 0)
        recording->push_all(event::FreeBegun{.key = 0x1000 * (freed + 1)}, event::FreeEnded{.succeeded = 1});
      if (i % 777 == 0) recording->push_all(event::Pool{.reserved_bytes = i, .id = 1, .device = 0});
      if (recording == &keeping_up && i % 100 == 0) recording->commit();
    }
    recording->finish();
    std::uint64_t launches = 0;
    recording->database()
        .query("SELECT count(*) AS launches FROM Launch WHERE correlationId = _id_ - 1")
        .next({{"launches", launches}});
    CHECK(launches == 30'000);
  }
  CHECK(behind.read().accounts(1).at(0).totals.total.count == 30'000);
  CHECK((behind.dump() == keeping_up.dump()));
}

TEST_CASE("summaries stay exact when the size limit stops the rows") {
  CHECK(rc::check([] {
    const ModelDriver driver = play_random_steps();
    TestRecording recording(1);
    recording.push_with_kills(driver.events);
    assert_books_agree(recording, driver);
  }));
}

TEST_CASE("a free that returns after its address was handed out again frees only the old block") {
  TestRecording recording;
  recording.push_all(block(0x1000, 100), event::FreeBegun{.key = 0x1000, .thread = 1}, block(0x1000, 70),
                     event::FreeEnded{.thread = 1, .succeeded = 1});
  const AccountTotals totals = recording.finish().at(0).totals;
  CHECK(totals.peak_bytes == 100);
  CHECK(totals.live == Amount{70, 1});
}

TEST_CASE("a free that has not returned still holds its block") {
  TestRecording recording;
  recording.push_all(block(0x1000, 100), event::FreeBegun{.key = 0x1000, .thread = 1}, block(0x2000, 70));
  CHECK(recording.finish().at(0).totals.live == Amount{170, 2});
}

TEST_CASE("frees and allocations that have no counterpart are counted") {
  TestRecording recording;
  recording.push_all(event::FreeBegun{.key = 0x1000}, event::FreeEnded{.succeeded = 1}, block(0x2000, 70),
                     block(0x2010, 5));
  CHECK(recording.finish().at(0).totals.live == Amount{5, 1});
  CHECK(recording.read().processes().at(0).mismatches == 2);
}

TEST_CASE("an unpublished slot holds up the writer but not recovery") {
  TestRecording recording;
  recording.push_all(block(0x1000, 1));
  recording.leave_unpublished();
  recording.push_all(block(0x2000, 2));
  CHECK(recording.commit() == 1);
  CHECK(recording.commit() == 0);
  CHECK(recording.finish().at(0).totals.live == Amount{3, 2});
  CHECK(recording.read().processes().at(0).lost_events == 0);
}

TEST_CASE("a timeline grows with the logarithm of the run's length") {
  constexpr Time second = 1'000'000'000;
  Account account;
  for (Time time = 0; time < 30 * (86400 * second); time += 10 * second) account.add(1, {1, 1}, time);
  CHECK(account.new_buckets.size() < 6000);
  CHECK(account.sites.at(1).new_buckets.size() < 1000);
}

TEST_CASE("past the size limit timelines stop growing and keep their highest point") {
  TestRecording recording(1);
  Time time = TestRecording::origin;
  for (std::uint64_t i = 1; i <= 20'000; ++i) {
    time += 1000 + time / 1000;
    recording.push_all(
        event::Allocation{.time = time, .key = 0x1000, .bytes = i == 7000 ? 999U : 10U, .device = 0},
        event::FreeBegun{.time = time, .key = 0x1000, .immediate = 1});
    if (i % 100 == 0) recording.commit();
  }
  const Account account = recording.finish().at(0);
  for (const auto& [timeline, most] : {std::pair(recording.read().timeline(account), 2200U),
                                       {recording.read().site_timeline(account, 0), 300U}}) {
    CHECK(timeline.size() < most);
    CHECK(std::ranges::max(timeline, {}, &Bucket::high).high == 999);
  }
  std::size_t work_buckets = 0;
  recording.read().for_each_work_timeline(
      account,
      [&](StackId /*stack*/, std::span<const WorkBucket> timeline) { work_buckets += timeline.size(); });
  CHECK((work_buckets > 0 && work_buckets < 150));
}
