#pragma once

#include <map>
#include <mutex>
#include <set>

#include "inject/cuda/recorder.hpp"
#include "inject/footprint/sampler.hpp"

namespace memtally {

/// Samples the footprint around the calls that take memory with no allocation, and says with each sample what
/// the change should be charged to. The ledger does the arithmetic, since only it knows what allocations have
/// added.
class OverheadTracker final : public FootprintHooks {
 public:
  OverheadTracker(Recorder& recorder, FootprintSampler& sampler, bool has_cupti)
      : recorder_(recorder), sampler_(sampler), has_cupti_(has_cupti) {}

  /// At an attach, charges all that the process holds so far to one part on each of its GPUs.
  void adopt_earlier_contexts();

  void memory_call_began() override { sampler_.call_began(); }
  void memory_call_ended() override { sampler_.call_ended(); }

  void begin(const CallScope& scope, StackId site) override;
  void begin_run(const CallScope& scope, StackId site) override;
  void begin_load(const CallScope& scope, StackId site, const std::string& library) override;
  void begin_unload(const CallScope& scope, StackId site) override;
  void begin_context(DeviceId device, std::string_view name) override;
  [[nodiscard]] bool is_measuring() const override;

  void end(PartKind kind, std::string_view name) override;
  void end_code() override;
  void end_run(std::string_view cause, Outcome outcome, PartKind rest, std::string_view rest_name) override;
  void end_context() override;

  void context_created(const CallScope& scope) override;
  void context_ending(const CallScope& scope) override;
  void module_loaded(const CallScope& scope, std::uint32_t id) override;
  void module_unloading(std::uint32_t id) override;

  void pool_first_used(DeviceId device) override;
  void sample_at_refusal(event::Failure& failure) override;

 private:
  using Charge = event::OverheadCharge;
  using Timing = FootprintSampler::Timing;

  void finish(std::span<Charge> charges);
  void sample(const CallScope& scope, std::span<Charge> charges, bool has_baseline, Timing timing);
  [[nodiscard]] bool can_sample(DeviceId device) const {
    return device != no_device && !sampler_.is_stopped();
  }
  [[nodiscard]] bool samples_whole_gpu(DeviceId device);
  Charge charge_to(PartKind kind, std::string_view name);
  Charge code_charge();
  std::optional<Charge> local_memory_charge(std::string_view cause, Outcome outcome);
  std::optional<Charge> device_heap_charge(std::string_view cause);

  Recorder& recorder_;
  FootprintSampler& sampler_;
  const bool has_cupti_;
  /// Whether a refused resize has left a GPU's context with no local memory at all.
  std::array<std::atomic<bool>, RingCounters::max_devices> local_memory_released_{};

  std::mutex mutex_;
  std::map<std::uint32_t, TextId> library_of_module_;
  std::set<std::uint32_t> contexts_;
  std::set<DeviceId> adopted_;  ///< The GPUs that have a context from before an attach.
};

}  // namespace memtally
