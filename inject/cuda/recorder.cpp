#include "inject/cuda/recorder.hpp"

#include <utility>

#include "schema/process.hpp"

namespace memtally {

void Recorder::stop(const std::string& reason) noexcept {
  if (stopped.exchange(true)) return;
  meter.stop();
  try {
    names.note_gap("recording stopped early: " + reason);
  } catch (const std::exception&) {
    ring.count_lost(1);
  }
}

void Recorder::refused(event::Failure failure, bool out_of_memory) {
  failure.time = now();
  failure.thread = thread_id();
  if (out_of_memory && failure.device != no_device && failure.kind != MemoryKind::pinned &&
      !meter.is_stopped()) {
    meter.read(failure.device);
    const Gauge& gauge = meter.gauge(failure.device);
    failure.device_free_bytes = gauge.free_bytes().value_or(event::Failure::unknown);
    gauge.send_neighbours(failure.time);
  }
  if (failure.purpose == Purpose::block) {
    failure.driver_refusals = std::exchange(driver_refusals, 0);
  } else {
    ++driver_refusals;
  }
  ring.push(failure);
}

}  // namespace memtally
