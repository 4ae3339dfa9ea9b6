#include "inject/capture/direct/direct_capture.hpp"

namespace memtally {

DirectCapture::DirectCapture(Recorder& recorder, HandleTable& handles)
    : recorder_(recorder), handles_(handles) {
  const std::vector<Decoder> decoders = all_decoders(recorder.use_scanner != nullptr);
  for (const std::string_view symbol : wrapped_symbols()) {
    const auto decoder = std::ranges::find(decoders, symbol, &Decoder::name);
    rows_.push_back({decoder != decoders.end() ? *decoder : Decoder{symbol}, hooks_for(symbol)});
  }
  recorder.emitter.push(event::HasFeature{Feature::direct_capture});
  if (recorder.driver.function_name == nullptr)
    recorder.emitter.add_notice(
        "kernels have no names, since direct capture needs a driver for CUDA 12.3 or later for those");
  Recorder::current = &recorder;
  handle_wrapped_calls(*this);
}

DirectCapture::Hooks DirectCapture::hooks_for(std::string_view name) {
  using Self = DirectCapture;
  static constexpr auto all = std::to_array<Hooks>({
      {"cuDevicePrimaryCtxRetain", nullptr, &Self::primary_retained},
      {"cuDevicePrimaryCtxRelease", nullptr, &Self::primary_released},
      {"cuDevicePrimaryCtxRelease_v2", nullptr, &Self::primary_released},
      {"cuDevicePrimaryCtxReset", &Self::primary_resetting},
      {"cuDevicePrimaryCtxReset_v2", &Self::primary_resetting},
      {"cuCtxCreate_v2", nullptr, &Self::context_created},
      {"cuCtxCreate_v3", nullptr, &Self::context_created},
      {"cuCtxCreate_v4", nullptr, &Self::context_created},
      {"cuCtxDestroy_v2", &Self::context_destroying},
      {"cuGreenCtxCreate", nullptr, &Self::green_context_created},
      {"cuGreenCtxDestroy", &Self::green_context_destroying},
      {"cuCtxSetLimit", nullptr, &Self::limit_set},
      {"cuStreamDestroy_v2", &Self::stream_destroying},
      {"cuModuleUnload", &Self::module_unloading},
      {"cuLibraryUnload", &Self::module_unloading},
      {"cuModuleGetFunction", nullptr, &Self::function_found},
      {"cuKernelGetFunction", nullptr, &Self::function_found},
      {"cuLibraryGetKernel", nullptr, &Self::kernel_found},
  });
  const auto* found = std::ranges::find(all, name, &Hooks::name);
  return found != all.end() ? *found : Hooks{};
}

CUresult DirectCapture::handle(const WrappedCall& wrapped) {
  CUresult result = CUDA_SUCCESS;
  CapturedCall captured{.arguments = wrapped.words.data(), .result = &result, .is_in_words = true};
  // The query fails only once the driver has shut down, when no call has an effect any more.
  if (is_forked_child() || recorder_.driver.current_context(&captured.context) != CUDA_SUCCESS)
    return wrapped.pass_on();
  if (captured.context != nullptr && captured.context != latest_context_.load(std::memory_order_acquire) &&
      !live_contexts_.find({address_of(captured.context)}))
    recorder_.emitter.guarded([&] { adopt_current(captured.context); });

  Row& row = rows_[wrapped.symbol];
  row.decoder.enter(recorder_, captured);
  if (row.hooks.before != nullptr) run(row.hooks.before, row, captured);
  result = wrapped.pass_on();
  if (row.hooks.after != nullptr && result == CUDA_SUCCESS) run(row.hooks.after, row, captured);
  row.decoder.leave(recorder_, captured);
  return result;
}

void DirectCapture::run(Hook hook, Row& row, const CapturedCall& captured) {
  recorder_.emitter.guarded(
      [&] { (this->*hook)(Call(recorder_, row.decoder.name, row.decoder.name_id, captured)); });
}

void DirectCapture::missed(std::string_view name) {
  recorder_.emitter.add_gap("the program asked for a form of " + std::string(name) +
                            " that this memtally does not know, so calls of it are missing");
}

/// Takes note of a context that came into being by a way that is not wrapped, as one does that the runtime
/// has from the driver's private interface. That is a primary context, whose handle can be current while it
/// does not exist.
void DirectCapture::adopt_current(CUcontext context) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [device, primary] : primary_contexts_) {
    if (primary == context && !is_primary_active(device)) return;
  }
  CUdevice device = 0;
  if (recorder_.driver.current_device(&device) != CUDA_SUCCESS || !is_primary_active(device)) return;
  primary_contexts_.try_emplace(device, context);
  begin_context(context, device);
}

void DirectCapture::begin_context(CUcontext context, CUdevice device) {
  if (live_contexts_.find({address_of(context)})) return;
  if (recorder_.modules.is_loading_eager() && !recorder_.modules.registered_libraries().empty())
    std::call_once(eager_loading_noted_, [&] {
      recorder_.emitter.add_notice(
          "code that is loaded eagerly with a context counts as part of that context, since direct capture "
          "cannot tell the two apart");
    });
  handles_.add_context(context, device);
  recorder_.context_created(context);
  live_contexts_.set({address_of(context)}, 1);
  latest_context_ = context;
}

void DirectCapture::end_context(CUcontext context) {
  if (!live_contexts_.find({address_of(context)})) return;
  recorder_.context_ending(context);
  recorder_.devices.forget_context(context);
  latest_context_ = nullptr;
  live_contexts_.erase({address_of(context)});
  handles_.remove_context(context);
}

bool DirectCapture::is_primary_active(CUdevice device) const {
  unsigned flags = 0;
  int is_active = 0;
  return recorder_.driver.primary_state(device, &flags, &is_active) == CUDA_SUCCESS && is_active != 0;
}

void DirectCapture::primary_retained(const Call& call) {
  const auto [context, device] = call.arguments<CUcontext*, CUdevice>();
  const std::scoped_lock lock(mutex_);
  primary_contexts_[device] = *context;
  begin_context(*context, device);
}

/// Only the last release destroys the context, and which one that is shows only afterwards.
void DirectCapture::primary_released(const Call& call) {
  if (!is_primary_active(call.argument<CUdevice>())) primary_resetting(call);
}

void DirectCapture::primary_resetting(const Call& call) {
  const std::scoped_lock lock(mutex_);
  const auto primary = primary_contexts_.find(call.argument<CUdevice>());
  if (primary != primary_contexts_.end()) end_context(primary->second);
}

/// The new context is current.
void DirectCapture::context_created(const Call& call) {
  CUcontext context = *call.argument<CUcontext*>();
  CUdevice device = 0;
  const std::scoped_lock lock(mutex_);
  std::erase_if(primary_contexts_, [&](const auto& entry) { return entry.second == context; });
  if (recorder_.driver.current_device(&device) == CUDA_SUCCESS) begin_context(context, device);
}

void DirectCapture::context_destroying(const Call& call) {
  CUcontext context = call.argument<CUcontext>();
  const std::scoped_lock lock(mutex_);
  // The driver refuses to destroy a primary context by this call.
  if (std::ranges::none_of(primary_contexts_, [&](const auto& entry) { return entry.second == context; }))
    end_context(context);
}

void DirectCapture::green_context_created(const Call& call) {
  const auto [green, description, device] = call.arguments<void**, const void*, CUdevice>();
  CUcontext context = nullptr;
  if (recorder_.driver.context_of_green(&context, *green) != CUDA_SUCCESS) return;
  const std::scoped_lock lock(mutex_);
  green_contexts_[*green] = context;
  begin_context(context, device);
}

void DirectCapture::green_context_destroying(const Call& call) {
  const std::scoped_lock lock(mutex_);
  if (const auto green = green_contexts_.extract(call.argument<const void*>())) end_context(green.mapped());
}

/// The images of modules are not seen, so only this tells that the program's kernels call malloc.
void DirectCapture::limit_set(const Call& call) {
  if (call.argument<CUlimit>() == CU_LIMIT_MALLOC_HEAP_SIZE) recorder_.modules.note_use_of_malloc();
}

void DirectCapture::stream_destroying(const Call& call) { handles_.remove_stream(call.argument<CUstream>()); }

void DirectCapture::module_unloading(const Call& call) {
  recorder_.module_unloading(call.captured().context, 0);
}

void DirectCapture::function_found(const Call& call) { handles_.add_kernel(*call.argument<void**>(), false); }

void DirectCapture::kernel_found(const Call& call) { handles_.add_kernel(*call.argument<void**>(), true); }

}  // namespace memtally
