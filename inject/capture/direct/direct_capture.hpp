#pragma once

#include <map>
#include <vector>

#include "inject/capture/direct/handle_table.hpp"
#include "inject/capture/direct/wrappers.hpp"
#include "inject/cuda/decoders/decoder.hpp"

namespace memtally {

/// Turns each wrapped call into a call for the decoders.
///
/// CUPTI also tells when the driver creates or destroys a context or a module. Here that is worked out from
/// the calls that cause it.
class DirectCapture final : public CallHandler {
 public:
  /// The driver must have been wrapped. From here on, its calls are recorded.
  DirectCapture(Recorder& recorder, HandleTable& handles);

  CUresult handle(const WrappedCall& wrapped) override;
  void missed(std::string_view name) override;

 private:
  using Hook = void (DirectCapture::*)(const Call&);
  /// `before` runs after the decoder's entry, and `after` before the decoder's exit if the call has
  /// succeeded.
  struct Hooks {
    std::string_view name;
    Hook before = nullptr;
    Hook after = nullptr;
  };
  struct Row {
    Decoder decoder;
    Hooks hooks;
  };

  static Hooks hooks_for(std::string_view name);
  void run(Hook hook, Row& row, const CapturedCall& captured);

  void adopt_current(CUcontext context);
  void begin_context(CUcontext context, CUdevice device);
  void end_context(CUcontext context);
  [[nodiscard]] bool is_primary_active(CUdevice device) const;

  void primary_retained(const Call& call);
  void primary_released(const Call& call);
  void primary_resetting(const Call& call);
  void context_created(const Call& call);
  void context_destroying(const Call& call);
  void green_context_created(const Call& call);
  void green_context_destroying(const Call& call);
  void limit_set(const Call& call);
  void stream_destroying(const Call& call);
  void module_unloading(const Call& call);
  void function_found(const Call& call);
  void kernel_found(const Call& call);

  Recorder& recorder_;
  HandleTable& handles_;
  std::vector<Row> rows_;  ///< In the order of wrapped_symbols().

  /// This is held while a context begins or ends, so that no other thread uses it before it has been
  /// measured.
  std::mutex mutex_;
  LookupTable live_contexts_;
  std::atomic<CUcontext> latest_context_{nullptr};  ///< One of those, which is mostly the only one, or null.
  /// The handle of a primary context stays, even while that is destroyed, and threads may keep it current.
  std::map<CUdevice, CUcontext> primary_contexts_;
  std::map<const void*, CUcontext> green_contexts_;
  std::once_flag eager_loading_noted_;
};

}  // namespace memtally
