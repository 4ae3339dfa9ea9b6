#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "inject/cuda/devices.hpp"
#include "inject/footprint/nvml.hpp"

namespace memtally {

/// Reads how much memory the process holds on one GPU, from the best source that answers. The source is
/// chosen when the process creates its first context on the GPU, and is replaced by a worse one if it fails
/// later.
class MemoryProbe {
 public:
  MemoryProbe(const Driver& driver, Nvml& nvml, Emitter& emitter, DeviceId device, const std::string& uuid)
      : driver_(driver), nvml_(nvml), emitter_(emitter), device_(device), handle_(nvml.device(uuid)) {}

  /// Notes which processes are on the GPU before a context is created. In a container, NVML shows other pids
  /// than the process's own, and this process is then recognised as the one that is new.
  void expect_context();
  void context_refused();
  /// Returns the most memory that the new context can have taken, as far as that is known.
  std::uint64_t context_created();
  /// Does the same for a context from before an attach. In a container, the process is then recognised only
  /// if it is alone on the GPU.
  void adopt_context();
  [[nodiscard]] bool lists_this_process() const;
  void context_ending() { --contexts_; }
  [[nodiscard]] bool has_context() const { return contexts_ > 0; }

  [[nodiscard]] SampleSource source() const { return source_; }
  /// With SampleSource::device, the result includes the memory of other processes.
  std::optional<std::uint64_t> read();
  [[nodiscard]] std::optional<std::uint64_t> free_bytes() const;
  /// Records the other processes on the GPU, for the refusal at `time`.
  void record_neighbours(Time time) const;

 private:
  [[nodiscard]] std::optional<nvml::Memory> ask_driver() const;
  std::uint64_t choose_source(const std::optional<std::vector<nvml::Process>>& earlier);
  void use(SampleSource source, std::uint32_t pid, const std::string& reason);

  const Driver& driver_;
  Nvml& nvml_;
  Emitter& emitter_;
  const DeviceId device_;
  nvml::Device handle_;
  std::atomic<SampleSource> source_{SampleSource::device};
  std::atomic<std::uint32_t> pid_{0};  ///< This process's pid as NVML shows it, or 0 if that is not known.
  std::atomic<int> contexts_{0};
  /// NVML counts the firmware's memory as used and the driver does not, so their totals must not be mixed.
  std::atomic<bool> nvml_has_totals_{handle_ != nullptr};

  std::atomic<bool> has_chosen_source_{false};
  std::mutex
      mutex_;  ///< This is taken under the driver's lock, so it must never be held across a driver call.
  std::optional<std::vector<nvml::Process>> processes_before_;
};

}  // namespace memtally
