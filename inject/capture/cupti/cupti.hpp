#pragma once

#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_version.h>

#include <cstdint>
#include <string>

#include "inject/cuda/devices.hpp"

namespace memtally {

/// CUPTI's functions, looked up at run time. They stay the real ones after Guest has redirected the program's
/// calls.
struct Cupti final : HandleIds {
  /// Finds and loads a CUPTI that suits the driver. If there is none, it throws an error that names the
  /// remedy.
  explicit Cupti(int driver_version);

  [[nodiscard]] std::string explain(CUptiResult result) const;

  [[nodiscard]] std::optional<std::uint32_t> device_of(CUcontext context) const override;
  [[nodiscard]] std::optional<std::uint32_t> id_of(CUcontext context) const override;
  [[nodiscard]] std::optional<std::uint32_t> id_of(CUcontext context, CUstream stream) const override;

  std::string path;
  std::uint32_t version = 0;
  bool was_loaded_by_program = false;  ///< The program had loaded it, and so may have used it already.

  decltype(&cuptiGetResultString) result_string = nullptr;
  decltype(&cuptiSubscribe) subscribe = nullptr;
  decltype(&cuptiUnsubscribe) unsubscribe = nullptr;
  decltype(&cuptiEnableCallback) enable_callback = nullptr;
  decltype(&cuptiGetCallbackName) callback_name = nullptr;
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
  decltype(&cuptiActivityConfigureUnifiedMemoryCounter) configure_counters = nullptr;  ///< This may be null.

  // These take a subscriber's handle, and are only called on a guest's behalf. They are null before
  // CUPTI 13.2.
  using SwitchActivity = CUptiResult (*)(CUpti_SubscriberHandle, CUpti_ActivityKind, void* configuration);
  CUptiResult (*register_buffers_v2)(CUpti_SubscriberHandle, void* request, void* complete) = nullptr;
  SwitchActivity enable_activity_v2 = nullptr;
  SwitchActivity enable_and_dump_v2 = nullptr;
  SwitchActivity disable_activity_v2 = nullptr;
};

}  // namespace memtally
