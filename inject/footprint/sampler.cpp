#include "inject/footprint/sampler.hpp"

#include <memory>
#include <thread>
#include <utility>

#include "inject/host/threads.hpp"
#include "schema/process.hpp"

namespace memtally {
namespace {

constexpr std::uint64_t one_begun = std::uint64_t{1} << 32U;
constexpr int attempts_in_a_call = 8;
constexpr int attempts_in_a_sample = 32;

thread_local bool in_call = false;

}  // namespace

Meter::Counter& Meter::own_counter() { return counters_[thread_id() % counters_.size()]; }

void Meter::call_began() {
  if (!std::exchange(in_call, true)) own_counter().calls += one_begun + 1;
}

void Meter::call_ended() {
  if (std::exchange(in_call, false)) --own_counter().calls;
}

std::uint64_t Meter::all_calls() const {
  std::uint64_t sum = 0;
  for (const Counter& counter : counters_) sum += counter.calls;
  return sum;
}

Gauge& Meter::gauge(DeviceId device) {
  std::atomic<Gauge*>& slot = gauges_.at(device);
  Gauge* known = slot;
  if (known != nullptr) return *known;
  auto made =
      std::make_unique<Gauge>(Gauge::Tools{driver_, nvml_, ring_, names_}, device, devices_.uuid_of(device));
  return slot.compare_exchange_strong(known, made.get()) ? *made.release() : *known;
}

event::Reading Meter::measure(DeviceId device, int attempts, Moment moment) {
  const bool is_alone = moment == Moment::first_context;
  const auto refresh_pools = [&] { return moment == Moment::around_call && pools_.refresh(device); };
  event::Reading reading{.claim = {.device = device}};
  for (; attempts > 0; --attempts, std::this_thread::yield()) {
    const std::uint64_t calls = all_calls();
    if (!is_alone && calls % one_begun != (in_call ? 1 : 0)) continue;
    refresh_pools();
    reading.as_of = ring_.claimed();
    const auto bytes = gauge(device).read();
    if (!bytes) break;
    // A pool is trimmed in calls that are not counted.
    if (refresh_pools() || (!is_alone && all_calls() != calls)) continue;
    reading.bytes = *bytes;
    break;
  }
  reading.time = now();
  return reading;
}

bool Meter::read(DeviceId device, std::span<const event::Claim> claims, Moment moment) {
  if (device == no_device || stopped_) return false;
  event::Reading reading = measure(device, attempts_in_a_call, moment);
  if (claims.empty()) ring_.push(reading);
  for (const event::Claim& claim : claims) {
    reading.claim = claim;
    reading.claim.device = device;
    ring_.push(reading);
  }
  return reading.bytes != event::Reading::disturbed;
}

void Meter::sample() {
  for (DeviceId device = 0; device < DeviceId{RingCounters::max_devices}; ++device) {
    const Gauge* gauge = gauges_[device];
    if (gauge == nullptr || !gauge->has_context()) continue;
    // Right after a trim, NVML may not have caught up.
    if (pools_.refresh(device) || gauge->source() == Source::device) continue;
    const event::Reading reading = measure(device, attempts_in_a_sample, Moment::around_call);
    Sample& last = last_samples_[device];
    // An idle process sends nothing, so samples themselves do not count as events.
    const Sample sample{reading.bytes, reading.as_of - samples_sent_};
    if (reading.bytes == event::Reading::disturbed || std::exchange(last, sample) == sample) continue;
    if (ring_.push(reading)) ++samples_sent_;
  }
}

}  // namespace memtally
