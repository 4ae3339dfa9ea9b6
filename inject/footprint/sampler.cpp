#include "inject/footprint/sampler.hpp"

#include <memory>
#include <thread>
#include <utility>

#include "schema/base/process.hpp"

namespace memtally {
namespace {

constexpr std::uint64_t one_call_begun = std::uint64_t{1} << 32U;
// How often a disturbed sample is tried again. The program waits for the first kind, and nobody for the
// second.
constexpr int attempts_in_a_call = 8;
constexpr int periodic_attempts = 32;

thread_local bool is_in_call = false;

}  // namespace

FootprintSampler::CallCounter& FootprintSampler::own_counter() {
  return counters_[thread_id() % counters_.size()];
}

void FootprintSampler::call_began() {
  if (!std::exchange(is_in_call, true)) own_counter().calls += one_call_begun + 1;
}

void FootprintSampler::call_ended() {
  if (std::exchange(is_in_call, false)) --own_counter().calls;
}

std::uint64_t FootprintSampler::sum_of_counters() const {
  std::uint64_t sum = 0;
  for (const CallCounter& counter : counters_) sum += counter.calls;
  return sum;
}

MemoryProbe& FootprintSampler::probe(DeviceId device) {
  std::atomic<MemoryProbe*>& slot = probes_.at(device);
  MemoryProbe* known = slot;
  if (known != nullptr) return *known;
  auto made = std::make_unique<MemoryProbe>(driver_, nvml_, emitter_, device, devices_.uuid_of(device));
  return slot.compare_exchange_strong(known, made.get()) ? *made.release() : *known;
}

event::FootprintSample FootprintSampler::measure(DeviceId device, int attempts, Timing timing) {
  const bool ignores_other_calls = timing == Timing::first_context;
  const auto refresh_pools = [&] { return timing == Timing::around_call && pools_.refresh(device); };
  event::FootprintSample sample{.charge = {.device = device}};
  for (; attempts > 0; --attempts, std::this_thread::yield()) {
    const std::uint64_t calls = sum_of_counters();
    const bool is_another_call_open = calls % one_call_begun != (is_in_call ? 1 : 0);
    if (is_another_call_open && !ignores_other_calls) continue;
    refresh_pools();
    sample.as_of = emitter_.events_pushed();
    const auto bytes = probe(device).read();
    if (!bytes) break;
    // Pools are trimmed by synchronisations, which are not counted. So a changed reserve disturbs the sample
    // too.
    if (refresh_pools() || (!ignores_other_calls && sum_of_counters() != calls)) continue;
    sample.bytes = *bytes;
    break;
  }
  sample.time = now();
  return sample;
}

bool FootprintSampler::sample(DeviceId device, std::span<const event::OverheadCharge> charges,
                              Timing timing) {
  if (device == no_device || is_stopped()) return false;
  event::FootprintSample sample = measure(device, attempts_in_a_call, timing);
  if (charges.empty()) emitter_.push(sample);
  for (const event::OverheadCharge& charge : charges) {
    sample.charge = charge;
    sample.charge.device = device;
    emitter_.push(sample);
  }
  return sample.bytes != event::FootprintSample::disturbed;
}

void FootprintSampler::sample_periodically() {
  for (DeviceId device = 0; device < DeviceId{RingCounters::max_devices}; ++device) {
    const MemoryProbe* probe = probes_[device];
    if (probe == nullptr || !probe->has_context()) continue;
    // Right after a pool was trimmed, NVML may not have caught up. And a change in the whole GPU between
    // calls may be another process's.
    if (pools_.refresh(device) || probe->source() == SampleSource::device) continue;
    const event::FootprintSample sample = measure(device, periodic_attempts, Timing::around_call);
    // Periodic samples are left out of the count of events, so that an idle process sends nothing.
    const LastSample latest{sample.bytes, sample.as_of - periodic_samples_sent_};
    if (sample.bytes == event::FootprintSample::disturbed ||
        std::exchange(last_samples_[device], latest) == latest)
      continue;
    if (emitter_.push(sample)) ++periodic_samples_sent_;
  }
}

}  // namespace memtally
