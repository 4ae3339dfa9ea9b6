#pragma once

#include <atomic>
#include <vector>

#include "inject/cuda/call.hpp"
#include "inject/capture/cupti/guest.hpp"

namespace memtally {

/// The process's one CUPTI subscription. It hands each callback to its decoder, and to a guest that wants it.
class Subscriber {
 public:
  /// Throws, with the likely cause, if CUPTI refuses.
  Subscriber(Recorder& recorder, bool kernel_times);

  /// Notes a gap if someone has torn CUPTI down behind our back.
  void check_subscription();
  /// For the exit, just before CUPTI's own handlers run.
  void leave_if_fragile();

 private:
  struct Entry {
    const CallDecoder* decoder = nullptr;
    bool moves_memory = false;
  };

  static void CUPTIAPI on_callback(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                   const void* data);

  void enable_callbacks();
  void enable(std::span<const CallDecoder> table, bool moves_memory);
  void enable(CallbackKey key, bool needed);
  void decode_call(CUpti_CallbackId id, const CUpti_CallbackData& data);
  void decode_other(CallbackKey key, const void* data);
  void decode_resource(CUpti_CallbackId id, const CUpti_ResourceData& data);
  void decode_module(const Place& place, const CUpti_ModuleResourceData& module);

  Recorder& recorder_;
  CUpti_SubscriberHandle handle_ = nullptr;
  std::vector<Entry> decoders_;  ///< By callback id.
  std::vector<CallbackKey> enabled_;
  std::optional<Guest> guest_;
  std::atomic<bool> ready_{false};
};

}  // namespace memtally
