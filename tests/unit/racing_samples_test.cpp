// Threads that measure around their calls, and take turns at random, as under a scheduler.
#include <rapidcheck.h>

#include <algorithm>
#include <array>
#include <deque>
#include <utility>

#include "schema/ledger/footprint.hpp"
#include "tests/support/catch.hpp"

using namespace memtally;

namespace {

/// Plays the driver, the meter and the ring, one step of one thread at a time. Thread 0 is the sampler.
class Race {
 public:
  static constexpr std::size_t threads = 4;
  static constexpr std::uint64_t per_stack_step = std::uint64_t{264} << 20U;

  Race() { footprint_.apply(event::ProbeSource{.source = SampleSource::process}); }

  /// A call that begins with this step is a launch that needs `stack`; or if that is 0, it makes a stream.
  void step(std::size_t index, std::uint32_t stack) {
    Thread& thread = threads_.at(index);
    if (!thread.unsent.empty()) {
      footprint_.apply(thread.unsent.front(), ++sent_);
      return thread.unsent.pop_front();
    }
    if (index == 0) return measure(thread, {{}});
    switch (std::exchange(thread.stage, (thread.stage + 1) % 5)) {
      case 1:
        thread.needs = stack;
        thread.saw = stack_;
        return measure(thread, {{}});
      case 2:
        stack_ = std::max(stack_, thread.needs);
        streams_ += thread.needs == 0 ? 1 : 0;
        return;
      case 3:
        return measure(thread, claims_of(thread));
      default:  // The call begins or ends.
        return;
    }
  }

  /// Lets each call end, and samples once more.
  const Footprint& finish() {
    for (std::size_t index = 0; index < threads; ++index) {
      while (threads_.at(index).stage != 0 || !threads_.at(index).unsent.empty()) step(index, 0);
    }
    step(0, 0);
    step(0, 0);
    return footprint_;
  }

  [[nodiscard]] std::uint64_t local_memory() const { return stack_ * per_stack_step; }
  [[nodiscard]] std::uint64_t total() const { return local_memory() + streams_; }

 private:
  struct Thread {
    int stage = 0;
    std::uint32_t needs = 0;
    std::uint32_t saw = 0;
    std::deque<event::FootprintSample> unsent;
  };

  [[nodiscard]] std::vector<event::OverheadCharge> claims_of(const Thread& thread) const {
    if (thread.needs == 0) return {{.name = 1, .kind = PartKind::context}};
    std::vector<event::OverheadCharge> charges;
    if (stack_ != thread.saw) {
      charges.push_back({.max_bytes = (stack_ - thread.saw) * per_stack_step,
                         .detail = stack_,
                         .kind = PartKind::local_memory});
    }
    charges.push_back({.max_bytes = 12U << 20U, .min_mib = 8, .kind = PartKind::device_heap});
    charges.push_back({.kind = PartKind::code});
    return charges;
  }

  void measure(Thread& thread, const std::vector<event::OverheadCharge>& charges) {
    const bool is_alone = std::ranges::none_of(
        threads_, [&](const Thread& other) { return &other != &thread && other.stage != 0; });
    for (const event::OverheadCharge& charge : charges) {
      thread.unsent.push_back(is_alone
                                  ? event::FootprintSample{.bytes = total(), .as_of = sent_, .charge = charge}
                                  : event::FootprintSample{.charge = charge});
    }
  }

  Footprint footprint_;
  std::array<Thread, threads> threads_{};
  Order sent_ = 0;
  std::uint32_t stack_ = 0;
  std::uint64_t streams_ = 0;
};

std::uint64_t bytes_in(const Footprint& footprint, PartKind kind) {
  std::int64_t bytes = 0;
  for (const Part& part : footprint.state().parts) bytes += part.kind == kind ? part.bytes : 0;
  return static_cast<std::uint64_t>(bytes);
}

}  // namespace

TEST_CASE("local memory keeps its share however the threads take turns") {
  CHECK(rc::check([] {
    const auto below = [](unsigned limit) { return *rc::gen::resize(100, rc::gen::inRange(0U, limit)); };
    for (int races = 20; races > 0; --races) {
      Race race;
      for (unsigned turns = below(24); turns > 0; --turns) {
        const unsigned thread = below(Race::threads);
        const unsigned stack = below(2) * below(4);
        for (unsigned steps = 1 + below(8); steps > 0; --steps) race.step(thread, stack);
      }
      const Footprint& footprint = race.finish();
      RC_ASSERT(footprint.bytes() == race.total());
      RC_ASSERT(bytes_in(footprint, PartKind::local_memory) >= race.local_memory());
      RC_ASSERT(bytes_in(footprint, PartKind::device_heap) == 0U);
      RC_ASSERT(bytes_in(footprint, PartKind::unexplained) == 0U);
    }
  }));
}
