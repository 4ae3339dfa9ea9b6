#pragma once

#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_version.h>

#include <cstdint>
#include <string>

namespace memtally {

/// CUPTI's functions, found at run time. These stay the real ones after guests have been redirected.
struct Cupti {
  /// Finds and loads a CUPTI that suits the driver; throws, with the remedy, if there is none.
  explicit Cupti(int driver_version);

  [[nodiscard]] std::string explain(CUptiResult result) const;

  std::string path;
  std::uint32_t version = 0;
  bool is_programs = false;  ///< The program had loaded it, and so may have used it already.

  decltype(&cuptiGetResultString) result_string = nullptr;
  decltype(&cuptiSubscribe) subscribe = nullptr;
  decltype(&cuptiUnsubscribe) unsubscribe = nullptr;
  decltype(&cuptiEnableCallback) enable_callback = nullptr;
  decltype(&cuptiGetCallbackState) callback_state = nullptr;
  decltype(&cuptiGetContextId) context_id = nullptr;
  decltype(&cuptiGetDeviceId) device_id = nullptr;
  decltype(&cuptiGetStreamIdEx) stream_id = nullptr;
  decltype(&cuptiGetTimestamp) timestamp = nullptr;
  decltype(&cuptiActivityRegisterCallbacks) register_buffers = nullptr;
  decltype(&cuptiActivityRegisterTimestampCallback) register_clock = nullptr;
  decltype(&cuptiActivityEnable) enable_activity = nullptr;
  decltype(&cuptiActivityDisable) disable_activity = nullptr;
  decltype(&cuptiActivityFlushAll) flush = nullptr;
  decltype(&cuptiActivityGetNextRecord) next_record = nullptr;
  decltype(&cuptiActivityGetNumDroppedRecords) dropped_records = nullptr;

  // These take a subscriber's handle, and are only called on a guest's behalf. They are null before
  // CUPTI 13.2.
  using SwitchActivity = CUptiResult (*)(CUpti_SubscriberHandle, CUpti_ActivityKind, void* configuration);
  CUptiResult (*register_buffers_v2)(CUpti_SubscriberHandle, void* request, void* complete) = nullptr;
  SwitchActivity enable_activity_v2 = nullptr;
  SwitchActivity enable_and_dump_v2 = nullptr;
  SwitchActivity disable_activity_v2 = nullptr;
};

/// "13.0" for the driver's 13000.
std::string cuda_version_text(int version);

}  // namespace memtally
