#pragma once

#include <atomic>
#include <vector>

#include "inject/capture/cupti/guest.hpp"
#include "inject/cuda/decoders/decoder.hpp"

namespace memtally {

/// The process's one CUPTI subscription. It turns each callback into a call for the decoders, and also passes
/// it on to a profiler inside the program that has asked for it.
class Subscriber {
 public:
  /// If CUPTI refuses, this throws an error that names the likely cause.
  Subscriber(const Cupti& cupti, Recorder& recorder, Activity::Wanted activities);

  /// Collects activity records, and stops the recording if another tool has shut CUPTI down. It is called
  /// periodically.
  void poll();
  /// This is for the process's exit, just before CUPTI's own exit handlers run.
  void prepare_for_exit();
  void check_subscription();
  /// Turns memtally's callbacks off for good. The subscription stays, since a guest may be sharing it.
  void release_callbacks() {
    if (guest_) guest_->release_ours();
  }

 private:
  static void CUPTIAPI on_callback(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                   const void* data);

  void enable_driver_calls();
  void enable(CallbackKey key, bool is_needed);
  void decode_call(CUpti_CallbackId id, const CUpti_CallbackData& data);
  void decode_resource(CUpti_CallbackId id, const CUpti_ResourceData& data);

  const Cupti& cupti_;
  Recorder& recorder_;
  Activity activity_{cupti_, recorder_.emitter, recorder_.devices};
  CUpti_SubscriberHandle handle_ = nullptr;
  std::vector<Decoder> decoders_;  ///< By callback id. The name is empty for a call that is not decoded.
  std::vector<CallbackKey> enabled_;
  std::optional<Guest> guest_;
  std::atomic<bool> is_ready_{false};
};

}  // namespace memtally
