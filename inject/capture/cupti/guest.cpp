#include "inject/capture/cupti/guest.hpp"

#include <algorithm>

#include "inject/host/log.hpp"
#include "inject/host/redirect.hpp"

namespace memtally {
namespace {

Guest* instance = nullptr;

/// An exception must not unwind through the guest's frames, which may be C.
void yield_quietly(Activity& activity) noexcept {
  try {
    activity.yield();
  } catch (const std::exception& error) {
    log::warn(error.what());
  }
}

}  // namespace

Guest::Guest(const Cupti& cupti, CUpti_SubscriberHandle handle, const std::vector<CallbackKey>& ours,
             Activity& activity)
    : cupti_(cupti), handle_(handle), ours_(ours), activity_(activity) {
  instance = this;
  // A guest may have enabled any kind of activity before CUDA started, and its cuptiFinalize must disable
  // that.
  if (cupti.was_loaded_by_program && !activity.is_recording())
    std::fill(activity_kinds_.begin(), activity_kinds_.end(), true);
  // The second form of subscribing only adds a last argument. It holds a name to show in errors, and whether
  // other subscribers are welcome.
  const std::array<Redirection, 17> redirections{{
      {"cuptiSubscribe", subscribe},
      {"cuptiSubscribe_v2", subscribe},
      {"cuptiUnsubscribe", unsubscribe},
      {"cuptiEnableCallback", enable_callback},
      {"cuptiEnableDomain", enable_domain},
      {"cuptiEnableAllDomains", enable_all_domains},
      {"cuptiGetCallbackState", callback_state},
      {"cuptiGetEnabledCallbacks", enabled_callbacks},
      {"cuptiActivityRegisterCallbacks", register_buffers},
      {"cuptiActivityRegisterTimestampCallback", register_clock},
      {"cuptiActivityEnable", enable_activity},
      {"cuptiActivityDisable", disable_activity},
      {"cuptiActivityRegisterCallbacks_v2", register_buffers_v2},
      {"cuptiActivityEnable_v2", switch_activity_v2<&Cupti::enable_activity_v2, true>},
      {"cuptiActivityEnableAndDump_v2", switch_activity_v2<&Cupti::enable_and_dump_v2, true>},
      {"cuptiActivityDisable_v2", switch_activity_v2<&Cupti::disable_activity_v2, false>},
      {"cuptiFinalize", finalize},
  }};
  if (!redirect_exports_of(reinterpret_cast<const void*>(cupti.subscribe), redirections)) {
    log::warn("CUPTI cannot be shared here, so a profiler inside the program will see no GPU activity");
  }
}

void Guest::forward(CallbackKey key, const void* data) const {
  if (!fits(key) || !wanted_[key.domain][key.id].load(std::memory_order_relaxed)) return;
  if (const CUpti_CallbackFunc callback = callback_) callback(callback_data_, key.domain, key.id, data);
}

void Guest::release_ours() {
  has_released_ours_ = true;
  for (const CallbackKey key : ours_) {
    if (!wanted_[key.domain][key.id]) cupti_.enable_callback(0, handle_, key.domain, key.id);
  }
}

bool Guest::is_guest_handle(CUpti_SubscriberHandle handle) const { return subscribed_ && handle == handle_; }

CUptiResult Guest::set_wanted(CallbackKey key, bool wanted) {
  if (!fits(key)) return CUPTI_ERROR_INVALID_PARAMETER;
  const bool is_ours = !has_released_ours_ && std::ranges::count(ours_, key) != 0;
  const CUptiResult result =
      is_ours ? CUPTI_SUCCESS : cupti_.enable_callback(wanted ? 1 : 0, handle_, key.domain, key.id);
  wanted_[key.domain][key.id] = wanted && result == CUPTI_SUCCESS;
  return result;
}

CUptiResult Guest::subscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback, void* data) {
  if (handle == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  if (instance->subscribed_.exchange(true)) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  instance->callback_data_ = data;
  instance->callback_ = callback;
  *handle = instance->handle_;
  return CUPTI_SUCCESS;
}

CUptiResult Guest::unsubscribe(CUpti_SubscriberHandle handle) {
  if (!instance->is_guest_handle(handle)) return CUPTI_ERROR_INVALID_PARAMETER;
  enable_all_domains(0, handle);
  instance->callback_ = nullptr;
  instance->subscribed_ = false;
  return CUPTI_SUCCESS;
}

CUptiResult Guest::enable_callback(std::uint32_t enable, CUpti_SubscriberHandle handle,
                                   CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  return instance->is_guest_handle(handle) ? instance->set_wanted({domain, id}, enable != 0)
                                           : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult Guest::enable_domain(std::uint32_t enable, CUpti_SubscriberHandle handle,
                                 CUpti_CallbackDomain domain) {
  if (!instance->is_guest_handle(handle) || !fits({domain, 0})) return CUPTI_ERROR_INVALID_PARAMETER;
  // The callbacks are set one by one. Disabling the whole domain would disable ours too, and CUPTI ignores a
  // second request to enable a domain unless it was disabled in between.
  bool any_exists = enable == 0;
  for (CUpti_CallbackId id = 1; id < max_callback_ids; ++id) {
    if (enable != 0 || instance->wanted_[domain][id]) {
      any_exists |= instance->set_wanted({domain, id}, enable != 0) == CUPTI_SUCCESS;
    }
  }
  return any_exists ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult Guest::enable_all_domains(std::uint32_t enable, CUpti_SubscriberHandle handle) {
  if (!instance->is_guest_handle(handle)) return CUPTI_ERROR_INVALID_PARAMETER;
  for (std::size_t domain = CUPTI_CB_DOMAIN_DRIVER_API; domain < max_callback_domains; ++domain) {
    enable_domain(enable, handle, static_cast<CUpti_CallbackDomain>(domain));
  }
  return CUPTI_SUCCESS;
}

CUptiResult Guest::callback_state(std::uint32_t* enabled, CUpti_SubscriberHandle handle,
                                  CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  if (enabled == nullptr || !instance->is_guest_handle(handle) || !fits({domain, id}))
    return CUPTI_ERROR_INVALID_PARAMETER;
  *enabled = instance->wanted_[domain][id] ? 1 : 0;
  return CUPTI_SUCCESS;
}

// A null handle asks about all subscribers, of which the program knows only its own.
CUptiResult Guest::enabled_callbacks(CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain,
                                     CUpti_CallbackId* ids, const std::uint32_t* room, std::uint32_t* count) {
  if ((handle != nullptr && !instance->is_guest_handle(handle)) || !fits({domain, 0}) || count == nullptr ||
      (ids != nullptr && room == nullptr))
    return CUPTI_ERROR_INVALID_PARAMETER;
  *count = 0;
  for (CUpti_CallbackId id = 1; id < max_callback_ids; ++id) {
    if (!instance->wanted_[domain][id]) continue;
    if (ids != nullptr && *count < *room) ids[*count] = id;
    ++*count;
  }
  return CUPTI_SUCCESS;
}

CUptiResult Guest::register_buffers(CUpti_BuffersCallbackRequestFunc request,
                                    CUpti_BuffersCallbackCompleteFunc complete) {
  yield_quietly(instance->activity_);
  return instance->cupti_.register_buffers(request, complete);
}

CUptiResult Guest::register_clock(CUpti_TimestampCallbackFunc clock) {
  yield_quietly(instance->activity_);
  return instance->cupti_.register_clock(clock);
}

CUptiResult Guest::enable_activity(CUpti_ActivityKind kind) {
  yield_quietly(instance->activity_);
  const CUptiResult result = instance->cupti_.enable_activity(kind);
  if (result == CUPTI_SUCCESS && kind < max_activity_kinds) instance->activity_kinds_[kind] = true;
  return result;
}

CUptiResult Guest::disable_activity(CUpti_ActivityKind kind) {
  yield_quietly(instance->activity_);
  if (kind < max_activity_kinds) instance->activity_kinds_[kind] = false;
  return instance->cupti_.disable_activity(kind);
}

CUptiResult Guest::register_buffers_v2(CUpti_SubscriberHandle handle, void* request, void* complete) {
  if (instance->cupti_.register_buffers_v2 == nullptr) return CUPTI_ERROR_NOT_SUPPORTED;
  yield_quietly(instance->activity_);
  return instance->cupti_.register_buffers_v2(handle, request, complete);
}

template <Cupti::SwitchActivity Cupti::*function, bool enables>
CUptiResult Guest::switch_activity_v2(CUpti_SubscriberHandle handle, CUpti_ActivityKind kind,
                                      void* configuration) {
  if (instance->cupti_.*function == nullptr) return CUPTI_ERROR_NOT_SUPPORTED;
  yield_quietly(instance->activity_);
  const CUptiResult result = (instance->cupti_.*function)(handle, kind, configuration);
  if (result == CUPTI_SUCCESS && kind < max_activity_kinds) instance->subscribed_kinds_[kind] = enables;
  return result;
}

CUptiResult Guest::finalize() {
  for (std::size_t kind = 0; kind < max_activity_kinds; ++kind) {
    if (instance->activity_kinds_[kind]) disable_activity(static_cast<CUpti_ActivityKind>(kind));
    if (instance->subscribed_kinds_[kind].exchange(false))
      instance->cupti_.disable_activity_v2(instance->handle_, static_cast<CUpti_ActivityKind>(kind), nullptr);
  }
  unsubscribe(instance->handle_);
  return CUPTI_SUCCESS;
}

}  // namespace memtally
