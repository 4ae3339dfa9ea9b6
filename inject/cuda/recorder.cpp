#include "inject/cuda/recorder.hpp"

#include <utility>

#include "schema/base/process.hpp"

namespace memtally {

void Recorder::refused(event::Failure failure, bool out_of_memory) {
  failure.time = now();
  failure.thread = thread_id();
  if (out_of_memory && failure.device != no_device && failure.kind != MemoryKind::pinned)
    footprint->sample_at_refusal(failure);
  // An allocator inside the program may ask the driver several times before it gives up on a block. Its own
  // refusal reports how many of those attempts there were.
  if (failure.purpose == Purpose::block) {
    failure.driver_refusals = std::exchange(driver_refusals, 0);
  } else {
    ++driver_refusals;
  }
  emitter.push(failure);
}

void Recorder::follow_uses() {
  if (driver.function_parameter == nullptr || driver.kernel_parameter == nullptr)
    return emitter.add_notice("uses are not recorded, since that needs a driver for CUDA 12.4 or later");
  use_scanner = std::make_unique<UseScanner>(driver, emitter);
  emitter.push(event::HasFeature{Feature::uses});
}

void Recorder::context_created(CUcontext context) {
  devices.forget_context(context);
  pools.forget_current();
  footprint->context_created(devices.scope_of(context));
}

void Recorder::context_ending(CUcontext context) {
  const CallScope scope = devices.scope_of(context);
  // The driver frees all that the context owns, and reports none of those frees.
  emitter.push(
      event::ContextEnded{.time = now(), .context = scope.context, .stack = stacks.capture_caller()});
  uses.context_ending(scope.context);
  graphs.context_ending(scope.context);
  if (use_scanner) use_scanner->forget_kernels();
  footprint->context_ending(scope);
}

void Recorder::module_loaded(CUcontext context, std::uint32_t id, std::string_view cubin) {
  const CallScope scope = devices.scope_of(context);
  modules.loaded(id, scope, cubin);
  footprint->module_loaded(scope, id);
}

void Recorder::module_unloading(CUcontext context, std::uint32_t id) {
  modules.unloading(id, devices.scope_of(context));
  footprint->module_unloading(id);
  if (use_scanner) use_scanner->forget_kernels();
}

}  // namespace memtally
