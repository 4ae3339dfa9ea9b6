// Steps, the rule for growth and the causes of an idle reserve, on programs that are made up here.
#include <rapidcheck.h>

#include <random>
#include <set>

#include "tests/support/catch.hpp"
#include "tools/analysis/growth/idle_reserve.hpp"
#include "tools/analysis/growth/trend.hpp"
#include "tools/analysis/summary.hpp"

using namespace memtally;

namespace {

constexpr Time between_actions = 1'000'000;
constexpr StackId judged_stack = 1;

/// Keeps both the accounts and the actions of a program, as a recording does. Blocks have 100 bytes.
class MadeUpRun {
 public:
  explicit MadeUpRun(Time pace = between_actions) : pace_(pace) {}

  void take(StackId stack, Action::Phase phase = Action::Phase::other, std::uint64_t bytes = 100) {
    live_[stack].emplace_back(sample_.actions.size(), bytes);
    add({.key = stack, .phase = phase});
    accounts_.take(key, stack, bytes, time_);
  }
  void give_back(StackId stack) {
    const auto [action, bytes] = live_[stack].back();
    live_[stack].pop_back();
    sample_.actions[action].end_order = ++order_;
    accounts_.give_back(key, stack, bytes, time_);
  }
  void temporary(StackId stack, Action::Phase phase = Action::Phase::other) {
    take(stack, phase);
    launch(stack);
    give_back(stack);
  }
  void launch(std::uint32_t kernel) {
    constexpr std::uint32_t first_kernel_key = 50;
    add({.key = first_kernel_key + kernel, .type = Action::Type::launch});
    ++accounts_.work;
  }
  void change(int blocks) {
    for (int i = 0; i < blocks; ++i) take(judged_stack);
    for (int i = 0; i > blocks; --i) give_back(judged_stack);
  }

  /// Runs steps of ten launches and a temporary, each 12 ms long, in which the judged stack changes by so
  /// many blocks.
  MadeUpRun& steps_with(int count, const std::function<int(int)>& blocks_in_step,
                        StackId temporary_stack = 2) {
    for (int step = 0; step < count; ++step) {
      temporary(temporary_stack);
      change(blocks_in_step(step));
      for (std::uint32_t kernel = 10; kernel < 19; ++kernel) launch(kernel);
    }
    return *this;
  }

  [[nodiscard]] Steps steps(Time idle_at_end = 0) {
    sample_.context = {.has_framework = true, .end = time_ + idle_at_end};
    return {{&sample_, 1}, {}};
  }
  [[nodiscard]] std::optional<Trend> trend(Time idle_at_end = 0) {
    const Steps found = steps(idle_at_end);
    std::vector<RunEnd> ends{{accounts_.work, time_}};
    for (const Steps::EndedLoop& loop : found.ended_loops()) {
      if (loop.was_followed_by_more(order_)) ends.push_back({accounts_.work, loop.end, RunEnd::Of::loop});
    }
    for (const RunEnd& end : ends) {
      const Climb floor =
          floor_of(accounts_.of(key.first, key.second).sites[judged_stack].new_work_buckets, end);
      if (auto trend = trend_of(floor, end, found)) return trend;
    }
    return std::nullopt;
  }

 private:
  static constexpr AccountKey key{Layer::allocated, 0};

  void add(Action action) {
    action.time = time_ += pace_;
    action.order = ++order_;
    sample_.actions.push_back(action);
  }

  Time pace_;
  Accounts accounts_;
  RunSample sample_;
  std::map<StackId, std::vector<std::pair<std::size_t, std::uint64_t>>> live_;
  Time time_ = 0;
  Order order_ = 0;
};

std::optional<Trend> trend_over(int count, const std::function<int(int)>& blocks_in_step) {
  return MadeUpRun().steps_with(count, blocks_in_step).trend();
}

int no_change(int /*step*/) { return 0; }
int one_more(int /*step*/) { return 1; }

void load_model(MadeUpRun& run, int layers) {
  for (int weight = 0; weight < 4 * layers; ++weight) run.take(3, Action::Phase::builds_model);
}

std::vector<GrownSegment> idle_segments(const std::function<SegmentRequest(std::uint32_t)>& request_of) {
  std::vector<GrownSegment> segments;
  for (std::uint32_t i = 1; i <= 20; ++i) segments.push_back({request_of(i).bytes, request_of(i)});
  return segments;
}

}  // namespace

TEST_CASE("steady growth is found in runs of any length with its rates") {
  const int count = GENERATE(8, 20, 1000, 20'000);
  MadeUpRun run;
  const auto trend = run.steps_with(count, one_more).trend();
  REQUIRE(trend);
  CHECK(run.steps().count() == static_cast<std::uint64_t>(count));
  CHECK(run.steps().median_duration() == 12 * between_actions);
  CHECK(trend->bytes_per_step == 100);
  CHECK(std::abs(trend->bytes_per_second - 100 / 0.012) < 1);
}

TEST_CASE("growth that is rare or uneven or tidied up at the end is found") {
  CHECK(trend_over(1000, [](int step) { return step % 90 == 0 ? 1 : 0; }));
  CHECK(trend_over(300, [](int step) { return step % 50 == 0 ? 1 : 0; }));
  CHECK(trend_over(1000, [](int step) { return step % 2 == 0 ? 50 : -49; }));
  CHECK(trend_over(1000, [](int step) { return step == 0 ? 500 : 1; }));
  CHECK(trend_over(1000, [](int step) { return step == 990 ? -990 : static_cast<int>(step < 990); }));
  CHECK(trend_over(1000, [](int step) { return step % 200 >= 190 ? 1 : 0; }));
}

TEST_CASE("growth that starts late is dated") {
  const int onset = GENERATE(300, 500, 850);
  const int at_start = GENERATE(0, 40);
  MadeUpRun run;
  const auto trend =
      run.steps_with(1000, [&](int step) { return step == 0 ? at_start : static_cast<int>(step >= onset); })
          .trend();
  REQUIRE(trend);
  CHECK(std::abs(static_cast<int>(run.steps().number_at(trend->since)) - (onset + 1)) <=
        (at_start == 0 ? 0 : onset / 25));
  CHECK(trend->bytes_per_step == 100);
}

TEST_CASE("nearly all growth on a random fiftieth of the steps is found") {
  int found = 0;
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 chance(seed);
    if (trend_over(1000, [&](int /*step*/) { return chance() % 50 == 0 ? 1 : 0; })) ++found;
  }
  CHECK(found >= 95);
}

TEST_CASE("growth that stops with its loop is found and a cache that fills is not") {
  const auto stopped = MadeUpRun().steps_with(100, one_more).steps_with(150, no_change, 4).trend();
  REQUIRE(stopped);
  CHECK(stopped->has_stopped);
  CHECK(stopped->until >= between_actions * 12 * 99);
  CHECK_FALSE(MadeUpRun().steps_with(100, one_more).steps_with(150, no_change).trend());
  // A short loop at the start only prepares data.
  CHECK_FALSE(MadeUpRun().steps_with(30, one_more).steps_with(300, no_change, 4).trend());
}

TEST_CASE("what levels off or comes in one burst is no growth") {
  CHECK_FALSE(trend_over(1000, [](int step) { return step < 750 ? 1 : 0; }));
  CHECK_FALSE(trend_over(1000, [](int step) { return step == 0 ? 3000 : 0; }));
  CHECK_FALSE(trend_over(1000, [](int step) { return step == 999 ? 300 : 0; }));
  CHECK_FALSE(trend_over(1000, [](int step) { return step % (1 + step * step / 4000) == 0 ? 1 : 0; }));
}

TEST_CASE("a sawtooth is no growth wherever the run ends") {
  CHECK(rc::check([] {
    const int tooth = *rc::gen::inRange(3, 120);
    const int count = *rc::gen::inRange(2 * tooth, 8 * tooth);
    RC_ASSERT(!trend_over(count, [&](int step) { return step % tooth == tooth - 1 ? 1 - tooth : 1; }));
  }));
}

TEST_CASE("a cache of random keys is rarely taken for growth once it has nearly filled") {
  int accused = 0;
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 chance(seed);
    std::set<std::uint64_t> keys;
    if (trend_over(400, [&](int /*step*/) { return keys.insert(chance() % 60).second ? 1 : 0; })) ++accused;
  }
  CHECK(accused == 0);
}

TEST_CASE("a buffer that is freed and at once taken larger grows") {
  MadeUpRun run;
  for (std::uint64_t size = 1; size <= 200; ++size) {
    run.take(judged_stack, Action::Phase::other, size);
    run.temporary(2);
    run.give_back(judged_stack);
  }
  CHECK(run.trend());
}

TEST_CASE("a program that loads and then waits has no growth") {
  MadeUpRun run;
  run.change(100);
  CHECK(run.trend());
  CHECK_FALSE(run.trend(60'000'000'000));
}

TEST_CASE("layers are no steps") {
  constexpr int layers = 24;
  const int passes = GENERATE(1, 3, 20);
  MadeUpRun run;
  load_model(run, layers);
  for (int pass = 0; pass < passes; ++pass) {
    run.temporary(5, Action::Phase::calls_model);
    for (int layer = 0; layer < layers; ++layer) {
      run.take(judged_stack, Action::Phase::calls_model);
      run.temporary(2, Action::Phase::calls_model);
    }
    run.temporary(6);
    if (pass + 1 < passes) run.change(-layers);
  }
  CHECK(run.steps().count() == static_cast<std::uint64_t>(passes == 1 ? 0 : passes));
  CHECK_FALSE(run.trend());
}

TEST_CASE("epochs are no steps") {
  MadeUpRun run;
  for (int epoch = 0; epoch < 10; ++epoch) {
    run.temporary(7);
    run.steps_with(50, no_change);
  }
  CHECK(run.steps().count() == 500);
}

TEST_CASE("the cause of an idle reserve follows from its segments") {
  const auto cause = [](const std::function<SegmentRequest(std::uint32_t)>& request_of) {
    return cause_of_idle(idle_segments(request_of), true);
  };
  CHECK(cause([](std::uint32_t i) { return SegmentRequest{1000 + i}; }).kind ==
        GrowthKind::outgrown_segments);
  CHECK(cause([](std::uint32_t /*i*/) { return SegmentRequest{1000}; }).kind == GrowthKind::waiting_frees);
  const IdleCause streams =
      cause([](std::uint32_t i) { return SegmentRequest{.bytes = 1000 + i, .stream = i}; });
  CHECK((streams.kind == GrowthKind::tied_to_streams && streams.holders == 20));

  std::vector<GrownSegment> captured =
      idle_segments([](std::uint32_t i) { return SegmentRequest{.bytes = 1000 + i, .capture = i}; });
  CHECK(cause_of_idle(captured, true).kind == GrowthKind::private_pools);
  captured.front().serves_later_capture = true;
  CHECK(cause_of_idle(captured, true).kind == GrowthKind::outgrown_segments);

  std::vector<GrownSegment> pinned =
      idle_segments([](std::uint32_t /*i*/) { return SegmentRequest{.bytes = 1000, .stack = 8}; });
  CHECK(cause_of_idle(pinned, false).kind == GrowthKind::unexplained);
  for (GrownSegment& segment : pinned) segment.live[9] = 10;
  CHECK(cause_of_idle(pinned, true).kind == GrowthKind::pinned_segments);
  CHECK(cause_of_idle(pinned, true).idle_by_stack.at(9).bytes == 19'800);
}

TEST_CASE("steps are not taken for layers merely because their number divides that of the weights") {
  const auto [weights, count] = GENERATE(std::pair(1500, 50), std::pair(1000, 1000));
  MadeUpRun run(between_actions / 1000);
  for (int weight = 0; weight < weights; ++weight) run.take(3);
  CHECK(run.steps_with(count, one_more).trend());
  CHECK(run.steps().count() == static_cast<std::uint64_t>(count));
}

TEST_CASE("a sweep grows only if it keeps its models") {
  const int models = GENERATE(6, 20);
  const int weights = GENERATE(20, 200);
  const bool keeps_models = GENERATE(false, true);
  MadeUpRun run;
  for (int model = 0; model < models; ++model) {
    if (model != 0 && !keeps_models) run.change(-weights);
    for (int weight = 0; weight < weights; ++weight) run.take(judged_stack, Action::Phase::builds_model);
    run.steps_with(60, no_change);
  }
  CAPTURE(models, weights, keeps_models);
  CHECK(run.steps().count() == static_cast<std::uint64_t>(60 * models));
  CHECK(run.trend().has_value() == keeps_models);
}

TEST_CASE("a cache that each request clears is no growth even if the last request is the longest") {
  MadeUpRun run;
  for (const int tokens : {30, 40, 25, 50, 35, 45, 130}) run.steps_with(tokens, one_more).change(-tokens);
  CHECK_FALSE(run.trend());
}

TEST_CASE("growth is the cause of a refusal if it makes up for what the card lacked") {
  constexpr std::uint64_t mib = std::uint64_t{1} << 20U;
  Failure failure{.record = {}, .stack = {}, .cause = Cause::device_full};
  failure.record.bytes = 3000 * mib;
  failure.record.device = 0;
  failure.at_refusal = {.growing = {{.site = {.amount = {400 * mib, 20}}, .device = 0}}};
  failure.record.device_free_bytes = 2990 * mib;
  CHECK(failure.fatal_growth() != nullptr);
  failure.record.device_free_bytes = 2000 * mib;
  CHECK(failure.fatal_growth() == nullptr);
}
