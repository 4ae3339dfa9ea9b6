#include "inject/cupti/subscriber.hpp"

#include <array>

#include "schema/error.hpp"
#include "schema/process.hpp"

namespace memtally {
namespace {

constexpr std::array<CUpti_CallbackId, 5> resource_callbacks{
    CUPTI_CBID_RESOURCE_CONTEXT_CREATED, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
    CUPTI_CBID_RESOURCE_MODULE_LOADED, CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED,
    CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING};

// CUPTI_CBID_STATE_FATAL_ERROR, which early CUDA 12 lacks. CUPTI shuts itself down after one.
constexpr CallbackKey fatal_error{static_cast<CUpti_CallbackDomain>(6), 1};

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
    recorder.activity.start(kernel_times);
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
  for (const auto table : {module_calls(), launch_calls(), graph_calls(), pytorch_calls()})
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

void Subscriber::on_callback(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  auto& subscriber = *static_cast<Subscriber*>(self);
  if (!subscriber.ready_ || Recorder::is_recording) return;
  if (domain != CUPTI_CB_DOMAIN_DRIVER_API ||
      subscriber.needs_decoding(id, *static_cast<const CUpti_CallbackData*>(data)))
    subscriber.recorder_.record([&] { subscriber.decode(domain, id, data); });
  subscriber.guest_->forward({domain, id}, data);
}

/// What is left to do at many entries can neither fail nor wait, and so goes without the guards of record().
bool Subscriber::needs_decoding(CUpti_CallbackId id, const CUpti_CallbackData& data) {
  const auto [decoder, moves_memory] = id < decoders_.size() ? decoders_[id] : Entry{};
  if (decoder == nullptr) return false;
  if (data.callbackSite != CUPTI_API_ENTER || decoder->at_entry != nullptr) return true;
  if (moves_memory) {
    recorder_.meter.call_began();
    Call(recorder_, data, decoder->name).start_clock();
  }
  return false;
}

void Subscriber::decode(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (domain == CUPTI_CB_DOMAIN_DRIVER_API) decode_call(id, *static_cast<const CUpti_CallbackData*>(data));
  if (domain == CUPTI_CB_DOMAIN_RESOURCE) decode_resource(id, *static_cast<const CUpti_ResourceData*>(data));
  if (CallbackKey{domain, id} == fatal_error) recorder_.stop("CUPTI reported a fatal error");
}

void Subscriber::decode_call(CUpti_CallbackId id, const CUpti_CallbackData& data) {
  const auto [decoder, moves_memory] = decoders_[id];
  const bool is_entry = data.callbackSite == CUPTI_API_ENTER;
  if (moves_memory && is_entry) recorder_.meter.call_began();
  Call call(recorder_, data, decoder->name);
  if (moves_memory && !is_entry) call.stop_clock();
  if (const CallDecoder::Decode step = is_entry ? decoder->at_entry : decoder->at_exit) step(call);
  if (moves_memory) is_entry ? call.start_clock() : recorder_.meter.call_ended();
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
  } else if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED) {
    const CUpti_ModuleResourceData& module = module_of(data);
    recorder_.activity.module_loaded(module.moduleId, data.context);
    recorder_.overheads.module_loaded(devices.of_context(data.context), module.moduleId,
                                      {module.pCubin, module.pCubin != nullptr ? module.cubinSize : 0});
  } else if (id == CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING) {
    recorder_.activity.module_unloading(module_of(data).moduleId, data.context);
    recorder_.overheads.module_unloading(module_of(data).moduleId);
  } else if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED) {
    Graphs::node_created(static_cast<const CUpti_GraphData*>(data.resourceDescriptor)->node);
  }
}

}  // namespace memtally
