#include "inject/capture/cupti/subscriber.hpp"

#include <array>
#include <map>

#include "inject/capture/cupti/versions.hpp"
#include "schema/base/error.hpp"
#include "schema/base/signal_block.hpp"

namespace memtally {
namespace {

constexpr std::array resource_callbacks{
    CUPTI_CBID_RESOURCE_CONTEXT_CREATED, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
    CUPTI_CBID_RESOURCE_MODULE_LOADED, CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING};

/// CUPTI shuts itself down after this callback.
constexpr CallbackKey fatal_error{cupti_state_domain, cupti_fatal_error};

std::map<std::string_view, CUpti_CallbackId> callback_ids_by_name(const Cupti& cupti) {
  std::map<std::string_view, CUpti_CallbackId> ids;
  for (CUpti_CallbackId id = 1; id < max_callback_ids; ++id) {
    const char* name = nullptr;
    if (cupti.callback_name(CUPTI_CB_DOMAIN_DRIVER_API, id, &name) == CUPTI_SUCCESS && name != nullptr)
      ids.emplace(name, id);
  }
  return ids;
}

}  // namespace

Subscriber::Subscriber(const Cupti& cupti, Recorder& recorder, Activity::Wanted activities)
    : cupti_(cupti), recorder_(recorder) {
  // CUPTI starts a thread of its own here.
  const auto block = SignalBlock::of_all();
  const CUptiResult result = cupti.subscribe(&handle_, on_callback, this);
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
    throw Error(
        "another tool (a profiler, a debugger or compute-sanitizer) was using CUPTI first. Run without it, "
        "or use memtally run --capture direct");
  }
  if (result != CUPTI_SUCCESS) {
    throw Error(cupti.path + " (version " + std::to_string(cupti.version) +
                ") does not work with this driver (CUDA " + cuda_version_text(recorder.driver.version) +
                "): " + cupti.explain(result) +
                ". Set MEMTALLY_CUPTI to one that matches it, or use memtally run --capture direct");
  }
  try {
    enable_driver_calls();
    for (const CUpti_CallbackId id : resource_callbacks) enable({CUPTI_CB_DOMAIN_RESOURCE, id}, true);
    enable(fatal_error, false);
    activity_.start(activities);
    guest_.emplace(cupti, handle_, enabled_, activity_);
  } catch (...) {
    cupti.unsubscribe(handle_);
    throw;
  }
  Recorder::current = &recorder;
  is_ready_ = true;
}

void Subscriber::enable_driver_calls() {
  const auto ids = callback_ids_by_name(cupti_);
  for (const Decoder& decoder : all_decoders(recorder_.use_scanner != nullptr)) {
    const auto id = ids.find(decoder.name);
    if (id == ids.end() && decoder.is_newer) continue;
    if (id == ids.end()) throw Error(cupti_.path + " does not know " + std::string(decoder.name));
    decoders_.resize(std::max<std::size_t>(decoders_.size(), id->second + 1));
    decoders_[id->second] = decoder;
    enable({CUPTI_CB_DOMAIN_DRIVER_API, id->second}, !decoder.is_newer);
  }
}

void Subscriber::enable(CallbackKey key, bool is_needed) {
  const CUptiResult result = cupti_.enable_callback(1, handle_, key.domain, key.id);
  if (result == CUPTI_SUCCESS) {
    enabled_.push_back(key);
  } else if (is_needed) {
    throw Error("CUPTI refuses callback " + std::to_string(key.id) + ": " + cupti_.explain(result));
  }
}

void Subscriber::check_subscription() {
  if (recorder_.emitter.is_stopped()) return;
  std::uint32_t enabled = 0;
  cupti_.callback_state(&enabled, handle_, enabled_.front().domain, enabled_.front().id);
  if (enabled == 0) recorder_.emitter.stop("another tool in the program shut CUPTI down");
}

void Subscriber::poll() {
  check_subscription();
  activity_.flush();
}

void Subscriber::prepare_for_exit() {
  activity_.flush(true);
  if (cupti_.version >= cupti_12_2) return;
  // Once the exit handlers of CUPTI 12.1 have run, it crashes any thread whose call it still follows.
  // Unsubscribing loses only such calls, since the exit handlers that run after this one find the driver
  // gone.
  activity_.stop();
  cupti_.unsubscribe(handle_);
}

void Subscriber::on_callback(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  auto& subscriber = *static_cast<Subscriber*>(self);
  if (!subscriber.is_ready_ || Emitter::is_in_guarded_work()) return;
  Emitter& emitter = subscriber.recorder_.emitter;
  if (domain == CUPTI_CB_DOMAIN_DRIVER_API) {
    subscriber.decode_call(id, *static_cast<const CUpti_CallbackData*>(data));
  } else if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
    emitter.guarded([&] { subscriber.decode_resource(id, *static_cast<const CUpti_ResourceData*>(data)); });
  } else if (CallbackKey{domain, id} == fatal_error) {
    emitter.guarded([&] { emitter.stop("CUPTI reported a fatal error"); });
  }
  subscriber.guest_->forward({domain, id}, data);
}

void Subscriber::decode_call(CUpti_CallbackId id, const CUpti_CallbackData& data) {
  if (id >= decoders_.size() || decoders_[id].name.empty()) return;
  const CapturedCall call{.arguments = data.functionParams,
                          .result = static_cast<const CUresult*>(data.functionReturnValue),
                          .context = data.context,
                          .kernel_name = data.symbolName,
                          .correlation = data.correlationId};
  if (data.callbackSite == CUPTI_API_ENTER) {
    if (activity_.awaits_counters()) recorder_.emitter.guarded([&] { activity_.start_counters(); });
    decoders_[id].enter(recorder_, call);
  } else {
    decoders_[id].leave(recorder_, call);
  }
}

void Subscriber::decode_resource(CUpti_CallbackId id, const CUpti_ResourceData& data) {
  const auto* module = static_cast<const CUpti_ModuleResourceData*>(data.resourceDescriptor);
  if (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED) {
    recorder_.context_created(data.context);
  } else if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) {
    recorder_.context_ending(data.context);
  } else if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED) {
    recorder_.module_loaded(data.context, module->moduleId,
                            {module->pCubin, module->pCubin != nullptr ? module->cubinSize : 0});
  } else if (id == CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING) {
    recorder_.module_unloading(data.context, module->moduleId);
  }
}

}  // namespace memtally
