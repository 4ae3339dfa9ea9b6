#include "inject/capture/cupti/subscriber.hpp"

#include <array>

#include "inject/capture/cupti/versions.hpp"
#include "schema/error.hpp"
#include "schema/process.hpp"

namespace memtally {
namespace {

constexpr std::array<CUpti_CallbackId, 6> resource_callbacks{
    CUPTI_CBID_RESOURCE_CONTEXT_CREATED,        CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
    CUPTI_CBID_RESOURCE_MODULE_LOADED,          CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED,
    CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING, CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING};

// CUPTI shuts itself down after one.
constexpr CallbackKey fatal_error{later::state_domain, later::fatal_error};

const CUpti_ModuleResourceData& module_of(const CUpti_ResourceData& data) {
  return *static_cast<const CUpti_ModuleResourceData*>(data.resourceDescriptor);
}

}  // namespace

Subscriber::Subscriber(Recorder& recorder, bool kernel_times) : recorder_(recorder) {
  const Cupti& cupti = recorder.cupti;
  const CUptiResult result = cupti.subscribe(&handle_, on_callback, this);
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
    throw Error(
        "another tool (a profiler, a debugger or compute-sanitizer) was using CUPTI first. Run without it");
  }
  if (result != CUPTI_SUCCESS) {
    throw Error(cupti.path + " (version " + std::to_string(cupti.version) +
                ") does not work with this driver (CUDA " + cuda_version_text(recorder.driver.version) +
                "): " + cupti.explain(result) + ". Set MEMTALLY_CUPTI to one that matches it");
  }
  try {
    enable_callbacks();
    if (kernel_times) recorder.activity.start();
    guest_.emplace(cupti, handle_, enabled_, recorder.activity);
  } catch (...) {
    cupti.unsubscribe(handle_);
    throw;
  }
  Recorder::current = &recorder;
  ready_ = true;
}

void Subscriber::enable_callbacks() {
  for (const auto table : {pointer_calls(), array_calls(), pool_calls(), handle_calls(), context_calls()})
    enable(table, true);
  for (const auto table : {module_calls(), launch_calls(), graph_calls(), object_calls(), query_calls()})
    enable(table, false);
  for (const CUpti_CallbackId id : resource_callbacks) enable({CUPTI_CB_DOMAIN_RESOURCE, id}, true);
  enable(fatal_error, false);
}

void Subscriber::enable(std::span<const CallDecoder> table, bool moves_memory) {
  for (const CallDecoder& decoder : table) {
    decoders_.resize(std::max<std::size_t>(decoders_.size(), decoder.id + 1));
    decoders_[decoder.id] = {&decoder, moves_memory};
    enable({CUPTI_CB_DOMAIN_DRIVER_API, decoder.id}, decoder.in_every_cupti);
  }
}

void Subscriber::enable(CallbackKey key, bool needed) {
  const CUptiResult result = recorder_.cupti.enable_callback(1, handle_, key.domain, key.id);
  if (result == CUPTI_SUCCESS) {
    enabled_.push_back(key);
  } else if (needed) {
    throw Error("CUPTI refuses callback " + std::to_string(key.id) + ": " + recorder_.cupti.explain(result));
  }
}

void Subscriber::check_subscription() {
  std::uint32_t enabled = 0;
  if (recorder_.stopped) return;
  recorder_.cupti.callback_state(&enabled, handle_, enabled_.front().domain, enabled_.front().id);
  if (enabled == 0) recorder_.stop("another tool in the program shut CUPTI down");
}

// Once the exit handlers of CUPTI 12.1 have run, it crashes any thread whose call it still follows. Nothing
// but such calls is lost by leaving: the handlers that run after this one find the driver gone.
void Subscriber::leave_if_fragile() {
  if (recorder_.cupti.version >= cupti_12_2) return;
  recorder_.activity.stop();
  recorder_.cupti.unsubscribe(handle_);
}

void Subscriber::on_callback(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  auto& subscriber = *static_cast<Subscriber*>(self);
  if (!subscriber.ready_ || Recorder::is_recording) return;
  if (domain == CUPTI_CB_DOMAIN_DRIVER_API) {
    subscriber.decode_call(id, *static_cast<const CUpti_CallbackData*>(data));
  } else {
    subscriber.recorder_.record([&] { subscriber.decode_other({domain, id}, data); });
  }
  subscriber.guest_->forward({domain, id}, data);
}

void Subscriber::decode_call(CUpti_CallbackId id, const CUpti_CallbackData& data) {
  const Entry entry = id < decoders_.size() ? decoders_[id] : Entry{};
  if (entry.decoder == nullptr) return;
  Call call(recorder_, data, entry.decoder->name);
  if (data.callbackSite == CUPTI_API_ENTER) {
    // The meter and the clock can neither fail nor wait, so most entries go without the guards of record().
    if (entry.moves_memory) recorder_.meter.call_began();
    if (entry.decoder->at_entry != nullptr) recorder_.record([&] { entry.decoder->at_entry(call); });
    if (entry.moves_memory) call.start_clock();
    return;
  }
  recorder_.record([&] {
    if (entry.moves_memory) call.stop_clock();
    if (entry.decoder->at_exit != nullptr) entry.decoder->at_exit(call);
    if (entry.moves_memory) recorder_.meter.call_ended();
  });
}

void Subscriber::decode_other(CallbackKey key, const void* data) {
  if (key.domain == CUPTI_CB_DOMAIN_RESOURCE)
    decode_resource(key.id, *static_cast<const CUpti_ResourceData*>(data));
  if (key == fatal_error) recorder_.stop("CUPTI reported a fatal error");
}

void Subscriber::decode_resource(CUpti_CallbackId id, const CUpti_ResourceData& data) {
  Devices& devices = recorder_.devices;
  if (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED) {
    devices.forget_context(data.context);
    recorder_.pools.forget_current();
    recorder_.overheads.context_created(devices.of_context(data.context));
  } else if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) {
    // The driver frees all that the context owns without a word.
    recorder_.ring.push(event::ContextEnded{.time = now(),
                                            .context = devices.of_context(data.context).context,
                                            .stack = recorder_.stacks.capture_caller()});
    recorder_.overheads.context_ending(devices.of_context(data.context));
    recorder_.graphs.context_ending(devices.of_context(data.context).context);
  } else if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED) {
    decode_module(devices.of_context(data.context), module_of(data));
  } else if (id == CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING) {
    recorder_.statics.module_unloading(module_of(data).moduleId, devices.of_context(data.context));
    recorder_.overheads.module_unloading(module_of(data).moduleId);
  } else if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED) {
    Graphs::node_created(static_cast<const CUpti_GraphData*>(data.resourceDescriptor)->node);
  } else if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING) {
    recorder_.graphs.node_destroyed(static_cast<const CUpti_GraphData*>(data.resourceDescriptor)->node);
  }
}

void Subscriber::decode_module(const Place& place, const CUpti_ModuleResourceData& module) {
  const auto image = read_module_image({module.pCubin, module.pCubin != nullptr ? module.cubinSize : 0});
  if (image) {
    recorder_.statics.module_loaded(module.moduleId, place, image->variables);
  } else {
    recorder_.names.note("the image of some module cannot be read, so its static variables are not recorded");
  }
  recorder_.overheads.module_loaded(place, module.moduleId, image && image->calls_malloc);
}

}  // namespace memtally
