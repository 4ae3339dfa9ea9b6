#include "inject/cuda/devices.hpp"

#include "inject/host/addresses.hpp"
#include "schema/base/text.hpp"

namespace memtally {

DeviceId Devices::by_ordinal(std::int64_t ordinal) {
  if (ordinal < 0 || ordinal >= static_cast<std::int64_t>(described_.size())) return no_device;
  // Threads that race here each send a description, and the writer keeps the first.
  std::atomic<bool>& described = described_[static_cast<std::size_t>(ordinal)];
  if (!described && describe(static_cast<int>(ordinal))) described = true;
  return described ? static_cast<DeviceId>(ordinal) : no_device;
}

std::string Devices::uuid_of(int ordinal) const {
  CUuuid uuid{};
  if (driver_.device_uuid(&uuid, ordinal) != CUDA_SUCCESS) return "";
  return gpu_uuid(hexadecimal({uuid.bytes, sizeof uuid.bytes}));
}

bool Devices::describe(int ordinal) {
  const std::string uuid = uuid_of(ordinal);
  std::array<char, 256> name{};
  std::size_t capacity = 0;
  if (uuid.empty()) return false;
  driver_.device_name(name.data(), static_cast<int>(name.size() - 1), ordinal);
  driver_.device_capacity(&capacity, ordinal);
  const event::Device device{.capacity = capacity,
                             .uuid = emitter_.intern(uuid),
                             .name = emitter_.intern(name.data()),
                             .id = static_cast<DeviceId>(ordinal)};
  return device.uuid != 0 && emitter_.push(device);
}

CallScope Devices::scope_of(CUcontext context) {
  if (context == nullptr) return {};
  const LookupTable::Key key{address_of(context)};
  if (const auto known = contexts_.find(key))
    return {.context = static_cast<std::uint32_t>(*known >> 32U), .device = static_cast<DeviceId>(*known)};

  CallScope scope;
  if (const auto ordinal = ids_.device_of(context)) scope.device = by_ordinal(*ordinal);
  const auto id = ids_.id_of(context);
  scope.context = id.value_or(0);
  if (id && scope.device != no_device) {
    const std::scoped_lock lock(mutex_);
    contexts_.set(key, std::uint64_t{scope.context} << 32U | scope.device);
  }
  return scope;
}

CallScope Devices::scope_of(CUcontext current, CUstream stream) {
  struct CachedStream {
    CUcontext current;
    CUstream stream;
    std::uint64_t generation;
    CallScope scope;
  };
  // Few threads alternate between more streams than this, and a miss costs only two queries.
  constexpr std::size_t cached_streams = 4;
  thread_local std::array<CachedStream, cached_streams> cache{};
  thread_local std::size_t next = 0;
  const std::uint64_t generation = stream_generation_.load(std::memory_order_relaxed);
  for (const CachedStream& cached : cache) {
    if (cached.stream == stream && cached.current == current && cached.generation == generation)
      return cached.scope;
  }
  const CallScope scope = look_up_stream(current, stream);
  if (scope.stream != 0 && scope.device != no_device)
    cache[next++ % cache.size()] = {current, stream, generation, scope};
  return scope;
}

CallScope Devices::look_up_stream(CUcontext current, CUstream stream) {
  CUcontext context = current;
  const bool is_default = stream == nullptr || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
  if (!is_default && driver_.stream_context(stream, &context) != CUDA_SUCCESS) context = current;
  CallScope scope = scope_of(context);
  scope.stream = ids_.id_of(context, stream).value_or(0);
  return scope;
}

void Devices::stream_created(CUstream stream, std::uint32_t id) {
  const std::scoped_lock lock(mutex_);
  streams_.set({address_of(stream)}, id);
}

void Devices::stream_ending(CUstream stream) {
  const std::scoped_lock lock(mutex_);
  streams_.erase({address_of(stream)});
}

event::BlockStream Devices::block_stream(CUstream stream) const {
  const auto id = stream != nullptr ? streams_.find({address_of(stream)}) : std::nullopt;
  if (!id) return {};
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  cuuint64_t capture = 0;
  if (driver_.capture_info != nullptr) driver_.capture_info(stream, &status, &capture);
  // The driver may number a capture 0, which here means none.
  return {static_cast<std::uint32_t>(*id),
          status == CU_STREAM_CAPTURE_STATUS_ACTIVE ? static_cast<std::uint32_t>(capture + 1) : 0};
}

void Devices::forget_context(CUcontext context) {
  forget_streams();
  const std::scoped_lock lock(mutex_);
  contexts_.erase({address_of(context)});
}

}  // namespace memtally
