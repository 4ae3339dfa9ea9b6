#pragma once

#include <array>
#include <atomic>
#include <vector>

#include "inject/capture/cupti/activity.hpp"
#include "inject/capture/cupti/cupti.hpp"
#include "inject/capture/cupti/versions.hpp"

namespace memtally {

struct CallbackKey {
  CUpti_CallbackDomain domain;
  CUpti_CallbackId id;

  bool operator==(const CallbackKey&) const = default;
};

/// Lets a profiler inside the program (the guest), such as torch.profiler, share CUPTI, which takes only one
/// subscriber.
///
/// The guest is given our own handle, so every call that takes one works, also those that are newer than this
/// library. The calls that would disturb our subscription are redirected here. The guest gets the callbacks
/// that it enables, through us; it cannot disable ours; and its cuptiUnsubscribe and cuptiFinalize only undo
/// what it did itself. The activity buffers become its own as soon as it asks for them. There is at most one
/// Guest, and it is never destroyed.
class Guest {
 public:
  Guest(const Cupti& cupti, CUpti_SubscriberHandle handle, const std::vector<CallbackKey>& ours,
        Activity& activity);

  void forward(CallbackKey key, const void* data) const;
  /// Disables those of our callbacks that the guest has not enabled too.
  void release_ours();

 private:
  // The guest's calls of CUPTI's functions are redirected to these.
  static CUptiResult subscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback, void* data);
  static CUptiResult unsubscribe(CUpti_SubscriberHandle handle);
  static CUptiResult enable_callback(std::uint32_t enable, CUpti_SubscriberHandle handle,
                                     CUpti_CallbackDomain domain, CUpti_CallbackId id);
  static CUptiResult enable_domain(std::uint32_t enable, CUpti_SubscriberHandle handle,
                                   CUpti_CallbackDomain domain);
  static CUptiResult enable_all_domains(std::uint32_t enable, CUpti_SubscriberHandle handle);
  static CUptiResult callback_state(std::uint32_t* enabled, CUpti_SubscriberHandle handle,
                                    CUpti_CallbackDomain domain, CUpti_CallbackId id);
  static CUptiResult enabled_callbacks(CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain,
                                       CUpti_CallbackId* ids, const std::uint32_t* room,
                                       std::uint32_t* count);
  static CUptiResult register_buffers(CUpti_BuffersCallbackRequestFunc request,
                                      CUpti_BuffersCallbackCompleteFunc complete);
  static CUptiResult register_clock(CUpti_TimestampCallbackFunc clock);
  static CUptiResult enable_activity(CUpti_ActivityKind kind);
  static CUptiResult disable_activity(CUpti_ActivityKind kind);
  static CUptiResult register_buffers_v2(CUpti_SubscriberHandle handle, void* request, void* complete);
  template <Cupti::SwitchActivity Cupti::*function, bool enables>
  static CUptiResult switch_activity_v2(CUpti_SubscriberHandle handle, CUpti_ActivityKind kind,
                                        void* configuration);
  static CUptiResult finalize();

  static bool fits(CallbackKey key) { return key.domain < max_callback_domains && key.id < max_callback_ids; }
  [[nodiscard]] bool is_guest_handle(CUpti_SubscriberHandle handle) const;
  CUptiResult set_wanted(CallbackKey key, bool wanted);

  const Cupti& cupti_;
  CUpti_SubscriberHandle handle_;
  const std::vector<CallbackKey>& ours_;
  Activity& activity_;

  std::atomic<bool> has_released_ours_{false};
  std::atomic<bool> subscribed_{false};
  std::atomic<CUpti_CallbackFunc> callback_{nullptr};
  std::atomic<void*> callback_data_{nullptr};
  std::array<std::array<std::atomic<bool>, max_callback_ids>, max_callback_domains> wanted_{};
  std::array<std::atomic<bool>, max_activity_kinds> activity_kinds_{};
  /// The kinds of activity that the guest enabled through its handle.
  std::array<std::atomic<bool>, max_activity_kinds> subscribed_kinds_{};
};

}  // namespace memtally
