#include "inject/cuda/call.hpp"

#include "inject/allocators/pytorch.hpp"
#include "schema/process.hpp"

namespace memtally {

CUstream Call::spelled_out(CUstream stream) const {
  return stream == nullptr && name_.ends_with("_ptsz") ? CU_STREAM_PER_THREAD : stream;
}

Place Call::place(CUstream stream) const {
  return succeeded() ? recorder_.devices.of_stream(data_.context, spelled_out(stream)) : place();
}

bool Call::is_captured(CUstream stream) const {
  stream = spelled_out(stream);
  if (stream == nullptr || stream == CU_STREAM_LEGACY) return false;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return recorder_.driver.is_capturing(stream, &status) == CUDA_SUCCESS &&
         status != CU_STREAM_CAPTURE_STATUS_NONE;
}

void Call::granted(const Request& request, std::uint64_t key, StackId stack) const {
  // A request for nothing succeeds with a null pointer.
  if (key == 0) return;
  event::Allocation allocation{.time = time(),
                               .key = key,
                               .bytes = request.bytes,
                               .thread = thread_id(),
                               .stack = stack,
                               .api = recorder_.names.id(name_),
                               .detail = took_,
                               .stream = request.place.stream,
                               .context = request.place.context,
                               .pool = request.pool,
                               .device = request.place.device,
                               .kind = request.kind,
                               .space = request.space};
  allocation.flags = request.flags & 0xFU;
  recorder_.ring.push(allocation);
  if (request.pool != 0 || (request.flags & event::Allocation::graph_owned) != 0)
    book_if_tensor(recorder_, allocation);
}

void Call::object_made(MemoryKind kind, const void* handle) const {
  // A library belongs to no context, and may be loaded before there is one.
  const bool is_library = name_.starts_with("cuLibrary");
  const Request request{.kind = kind,
                        .bytes = 1,
                        .place = place(),
                        .space = Space::object,
                        .flags = is_library ? std::uint8_t{0} : event::Allocation::ends_with_context};
  const StackId site = recorder_.stacks.capture();
  uses().owner_made(address_of(handle), is_library ? 0 : request.place.context, site);
  if (request.place.device != no_device) granted(request, address_of(handle), site);
}

StackId Call::object_going(const void* handle) const {
  const StackId site = uses().site_of(address_of(handle));
  uses().owner_going(address_of(handle));
  recorder_.ring.push(event::FreeBegun{.time = now(),
                                       .key = address_of(handle),
                                       .thread = thread_id(),
                                       .space = Space::object,
                                       .immediate = 1});
  return site;
}

void Call::refused(const Request& request) const {
  // This is how the runtime finds out that a thread needs a context. It makes one and asks again.
  if (result() == CUDA_ERROR_INVALID_CONTEXT) return;
  refused(event::Failure{.bytes = request.bytes, .device = request.place.device, .kind = request.kind});
}

void Call::refused(event::Failure failure) const {
  const char* error = nullptr;
  recorder_.driver.error_name(result(), &error);
  failure.stack = recorder_.stacks.capture();
  failure.api = recorder_.names.id(name_);
  failure.error = recorder_.names.id(error);
  recorder_.refused(failure, ran_out_of_memory());
}

void Call::refused_object(std::string_view name, DeviceId device) const {
  if (ran_out_of_memory())
    refused(event::Failure{.name = recorder_.names.id(name), .device = device, .purpose = Purpose::context});
}

Overheads::Outcome Call::outcome(bool runs) const {
  if (ran_out_of_memory()) return Overheads::Outcome::refused;
  return succeeded() && runs ? Overheads::Outcome::ran : Overheads::Outcome::other;
}

void Call::launched(event::Launch launch, const Place& where) const {
  launch.time = now();
  launch.thread = thread_id();
  launch.stream = where.stream;
  launch.context = where.context;
  launch.device = where.device;
  launch.correlation = data_.correlationId;
  recorder_.ring.push(launch);
}

void Call::send_free_begun(Space space, std::uint64_t key, std::uint64_t length) const {
  // cudaFree(0) is how programs start CUDA.
  if (key == 0) return;
  const StackId stack = recorder_.stacks.capture_caller();
  recorder_.ring.push(event::FreeBegun{
      .time = time(), .key = key, .length = length, .thread = thread_id(), .stack = stack, .space = space});
}

void Call::settle_free(bool freed) const {
  recorder_.ring.push(event::FreeEnded{.time = time(), .thread = thread_id(), .succeeded = freed ? 1U : 0U});
}

}  // namespace memtally
