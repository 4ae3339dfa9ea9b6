#include "inject/cuda/call.hpp"

namespace memtally {

FootprintHooks::Outcome Call::outcome(bool runs_kernel) const {
  using Outcome = FootprintHooks::Outcome;
  if (ran_out_of_memory()) return Outcome::out_of_memory;
  return succeeded() && runs_kernel ? Outcome::kernel_ran : Outcome::other;
}

CUstream Call::explicit_stream(CUstream stream) const {
  return stream == nullptr && name_.ends_with("_ptsz") ? CU_STREAM_PER_THREAD : stream;
}

TextId Call::interned_name() const {
  const std::atomic_ref id(name_id_);
  if (id.load(std::memory_order_acquire) == 0) id = intern(name_);
  return id.load(std::memory_order_acquire);
}

const char* Call::kernel_name(CUfunction kernel) const {
  // After any other result, the handle may be invalid.
  const bool may_ask = captured_.kernel_name == nullptr && (succeeded() || ran_out_of_memory());
  return may_ask ? recorder_.ids.name_of(kernel) : captured_.kernel_name;
}

CallScope Call::scope(CUstream stream) const {
  return succeeded() ? recorder_.devices.scope_of(captured_.context, explicit_stream(stream)) : scope();
}

bool Call::is_capturing(CUstream stream) const {
  stream = explicit_stream(stream);
  if (stream == nullptr || stream == CU_STREAM_LEGACY) return false;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return recorder_.driver.is_capturing(stream, &status) == CUDA_SUCCESS &&
         status != CU_STREAM_CAPTURE_STATUS_NONE;
}

void Call::record_block(const Request& request, std::uint64_t key, StackId stack) const {
  // A request for zero bytes succeeds with a null pointer.
  if (key == 0) return;
  event::Allocation allocation{.time = time(),
                               .key = key,
                               .bytes = request.bytes,
                               .thread = thread_id(),
                               .stack = stack,
                               .api = interned_name(),
                               .detail = duration_,
                               .stream = request.scope.stream,
                               .context = request.scope.context,
                               .pool = request.pool,
                               .device = request.scope.device,
                               .kind = request.kind,
                               .space = request.space};
  // The mask tells the compiler that the flags fit their four bits.
  allocation.flags = request.flags & 0xFU;
  recorder_.emitter.push(allocation);
  if (recorder_.use_scanner && request.space == Space::pointer)
    recorder_.use_scanner->note_range(key, request.bytes);
  if (request.pool != 0 || (request.flags & event::Allocation::graph_owned) != 0)
    recorder_.allocators.pool_block_granted(recorder_, allocation);
}

void Call::push_free_begun(Space space, std::uint64_t key, std::uint64_t length) const {
  // Programs call cudaFree(0) to start CUDA. It frees nothing.
  if (key == 0) return;
  const StackId stack = recorder_.stacks.capture_caller();
  recorder_.emitter.push(event::FreeBegun{
      .time = time(), .key = key, .length = length, .thread = thread_id(), .stack = stack, .space = space});
  if (recorder_.needs_freed_sizes.load(std::memory_order_relaxed)) push_freed_size(space, key, length);
}

void Call::push_freed_size(Space space, std::uint64_t key, std::uint64_t length) const {
  // The driver does not tell the size behind a handle, and imported memory is in no layer that is measured.
  if ((space != Space::pointer && space != Space::mapping) || name_.starts_with("cuIpc")) return;
  const Driver& driver = recorder_.driver;
  const MemoryLocation location = location_of(driver, recorder_.devices, key);
  recorder_.emitter.push(
      event::FreedSize{.address = key,
                       .bytes = space == Space::mapping
                                    ? length
                                    : driver.attribute_of<std::size_t>(key, CU_POINTER_ATTRIBUTE_RANGE_SIZE),
                       .thread = thread_id(),
                       .device = location.device,
                       .kind = location.kind});
}

void Call::end_free(bool freed) const {
  recorder_.emitter.push(
      event::FreeEnded{.time = time(), .thread = thread_id(), .succeeded = freed ? 1U : 0U});
}

void Call::record_if_invalid_free() const {
  if (result() != CUDA_ERROR_INVALID_VALUE || argument<CUdeviceptr>() == 0) return;
  recorder_.emitter.push(
      event::InvalidFree{time(), argument<CUdeviceptr>(), recorder_.stacks.capture(), interned_name()});
}

void Call::record_object(MemoryKind kind, const void* handle) const {
  // A library belongs to no context, and may be loaded before there is one.
  const bool is_library = name_.starts_with("cuLibrary");
  const Request request{.kind = kind,
                        .bytes = 1,
                        .scope = scope(),
                        .space = Space::object,
                        .flags = is_library ? std::uint8_t{0} : event::Allocation::ends_with_context};
  const StackId site = recorder_.stacks.capture();
  uses().owner_created(address_of(handle), is_library ? 0 : request.scope.context, site);
  if (request.scope.device != no_device) record_block(request, address_of(handle), site);
}

StackId Call::record_end_of_object(const void* handle) const {
  const StackId site = uses().site_of(address_of(handle));
  uses().owner_ending(address_of(handle));
  record_end_of_handle(handle);
  return site;
}

void Call::record_handle(MemoryKind kind, const void* handle, const CallScope& scope) const {
  if (scope.device == no_device) return;
  record_block({kind, 1, scope, Space::object, event::Allocation::ends_with_context}, address_of(handle),
               recorder_.stacks.capture());
}

void Call::record_end_of_handle(const void* handle) const {
  recorder_.emitter.push(event::FreeBegun{.time = now(),
                                          .key = address_of(handle),
                                          .thread = thread_id(),
                                          .space = Space::object,
                                          .immediate = 1});
}

void Call::record_launch(event::Launch launch, const CallScope& scope) const {
  launch.time = now();
  launch.thread = thread_id();
  launch.stream = scope.stream;
  launch.context = scope.context;
  launch.device = scope.device;
  launch.correlation = captured_.correlation;
  recorder_.emitter.push(launch);
}

void Call::record_refusal(const Request& request) const {
  // This error is how the runtime finds out that a thread needs a context. It then creates one and asks
  // again.
  if (result() == CUDA_ERROR_INVALID_CONTEXT) return;
  record_refusal(
      event::Failure{.bytes = request.bytes, .device = request.scope.device, .kind = request.kind});
}

void Call::record_refusal(event::Failure failure) const {
  const char* error = nullptr;
  recorder_.driver.error_name(result(), &error);
  failure.stack = recorder_.stacks.capture();
  failure.api = interned_name();
  failure.error = intern(error);
  recorder_.refused(failure, ran_out_of_memory());
}

void Call::record_if_refused(std::string_view object, DeviceId device) const {
  if (ran_out_of_memory())
    record_refusal(event::Failure{.name = intern(object), .device = device, .purpose = Purpose::context});
}

}  // namespace memtally
