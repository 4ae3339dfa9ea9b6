// The in-use layer and named ranges, against a model that recounts everything after each step.
#include <rapidcheck.h>

#include <algorithm>

#include "inject/stacks/join.hpp"
#include "schema/query/recording.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/recording.hpp"

using namespace memtally;

namespace {

/// Four segments of eight cells each.
class ModelCache {
 public:
  struct SummaryContext {
    std::uint64_t now = 0;
    std::uint64_t peak = 0;
  };

  void step(const Step& step) {
    time_ += 1000;
    const std::uint64_t address = address_of(step[1] % 4, step[2] % 8);
    const unsigned what = step[0] % 8;
    if (what < 5) {
      blocks_.erase(address) != 0 ? send(event::BlockReturned{.time = time_, .address = address})
                                  : take(step);
    } else if (what == 5) {
      release(step[1] % 4);
    } else {
      toggle_range(step[1] % 5U, step[2] % 3U + 1);
    }
    recount();
  }

  std::vector<Event> events;
  SummaryContext in_use;
  SummaryContext idle;
  std::map<TextId, RangeUsage> ranges;

 private:
  static constexpr std::uint64_t cell = 256;
  static std::uint64_t address_of(int segment, int index) {
    return static_cast<std::uint64_t>(8 + segment * 8 + index) * cell;
  }

  void take(const Step& step) {
    if (segments_.insert(step[1] % 4).second)
      send(event::Allocation{
          .time = time_, .key = address_of(step[1] % 4, 0), .bytes = 8 * cell, .device = 0});
    const std::uint64_t address = address_of(step[1] % 4, step[2] % 8);
    blocks_[address] = step[3] + 1U;
    send(event::BlockTaken{
        .time = time_, .address = address, .bytes = blocks_[address], .stack = step[3] % 3U, .device = 0});
  }

  /// Whatever is left in the segment goes with it.
  void release(int segment) {
    if (segments_.erase(segment) == 0) return;
    blocks_.erase(blocks_.lower_bound(address_of(segment, 0)), blocks_.lower_bound(address_of(segment, 8)));
    send(event::FreeBegun{.time = time_, .key = address_of(segment, 0), .immediate = 1});
  }

  void toggle_range(std::uint64_t key, TextId name) {
    if (open_.erase(key) != 0) return send(event::RangeEnded{time_, key});
    open_[key] = name;
    send(event::RangeBegun{time_, key, name});
  }

  void recount() {
    const std::uint64_t before = std::exchange(in_use.now, 0);
    for (const auto& block : blocks_) in_use.now += block.second;
    idle.now = segments_.size() * 8 * cell - in_use.now;
    for (SummaryContext* books : {&in_use, &idle}) books->peak = std::max(books->peak, books->now);
    std::set<TextId> names;
    for (const auto& range : open_) names.insert(range.second);
    for (const TextId name : names) {
      ranges[name].peak_bytes = std::max(ranges[name].peak_bytes, in_use.now);
      ranges[name].net_bytes += static_cast<std::int64_t>(in_use.now - before);
    }
  }

  template <class T>
  void send(const T& event) {
    events.push_back(Event::of(event));
  }

  Time time_ = TestRecording::origin;
  std::set<int> segments_;
  std::map<std::uint64_t, std::uint64_t> blocks_;
  std::map<std::uint64_t, TextId> open_;
};

void assert_books_agree(TestRecording& recording, const ModelCache& model) {
  std::map<Layer, AccountTotals> totals;
  for (const Account& account : recording.finish()) totals[account.layer] = account.totals;
  RC_ASSERT(totals[Layer::in_use].live.bytes == model.in_use.now);
  RC_ASSERT(totals[Layer::in_use].peak_bytes == model.in_use.peak);
  RC_ASSERT(totals[Layer::idle].live.bytes == model.idle.now);
  RC_ASSERT(totals[Layer::idle].peak_bytes == model.idle.peak);
  RC_ASSERT(recording.read().processes().at(0).mismatches == 0U);

  std::map<TextId, RangeUsage> ranges;
  for (auto& [id, name] : recording.read().range_names(1)) ranges[id] = name.usage[{Layer::in_use, 0}];
  RC_ASSERT(ranges == model.ranges);
}

}  // namespace

TEST_CASE("blocks and idle memory and ranges agree with a naive model whenever the writer is killed") {
  CHECK(rc::check([] {
    ModelCache model;
    for (const Step& step : random_steps()) model.step(step);
    TestRecording straight;
    TestRecording interrupted;
    TestRecording thinned(1);
    for (const Event& event : model.events) straight.push(event);
    interrupted.push_with_kills(model.events);
    thinned.push_with_kills(model.events);
    for (TestRecording* recording : {&straight, &interrupted, &thinned})
      assert_books_agree(*recording, model);
    RC_ASSERT(interrupted.dump() == straight.dump());
  }));
}

TEST_CASE("a pool that draws on another is not counted twice") {
  TestRecording recording;
  recording.push_all(event::Allocation{.key = 0x1000, .bytes = 0x1000, .device = 0},
                     event::BlockTaken{.address = 0x1000, .bytes = 0x800, .device = 0},
                     event::BlockTaken{.address = 0x1000, .bytes = 0x100, .allocator = cupy_id},
                     event::BlockReturned{.address = 0x1000, .allocator = cupy_id});
  const std::vector<Account> accounts = recording.finish();
  CHECK(std::ranges::find(accounts, Layer::in_use, &Account::layer)->totals.live == Amount{0x800, 1});
}

TEST_CASE("Python's frames take the place of the evaluator's") {
  using Role = NativeFrame::Role;
  using Joined = std::vector<JoinedFrame>;
  const std::array<std::uint32_t, 5> lines{1, 2, 0, 3, 0};
  std::vector<NativeFrame> native{{10}, {11, Role::interpreter}, {12, Role::evaluator},
                                  {13}, {14, Role::evaluator},   {15}};
  const Joined in_order{{10}, {0, 1}, {0, 2}, {13}, {0, 3}, {15}};
  CHECK(join_frames(native, lines, false) == in_order);

  native[2].role = Role::interpreter;  // A rare path of the evaluator.
  CHECK(join_frames(native, lines, false) == in_order);
  native[2].role = Role::evaluator;
  CHECK(join_frames(std::span(native).first(3), lines, true) == Joined{{10}, {0, 1}, {0, 2}, {0, 3}});
}
