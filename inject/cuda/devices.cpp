#include "inject/cuda/devices.hpp"

#include "inject/host/addresses.hpp"
#include "schema/text.hpp"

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
                             .uuid = names_.id(uuid),
                             .name = names_.id(name.data()),
                             .id = static_cast<DeviceId>(ordinal)};
  return device.uuid != 0 && ring_.push(device);
}

Place Devices::of_context(CUcontext context) {
  if (context == nullptr) return {};
  const LookupTable::Key key{address_of(context)};
  if (const auto known = contexts_.find(key))
    return {.context = static_cast<std::uint32_t>(*known >> 32U), .device = static_cast<DeviceId>(*known)};
  Place place;
  std::uint32_t ordinal = 0;
  if (cupti_.device_id(context, &ordinal) == CUPTI_SUCCESS) place.device = by_ordinal(ordinal);
  if (cupti_.context_id(context, &place.context) == CUPTI_SUCCESS && place.device != no_device) {
    const std::scoped_lock lock(mutex_);
    contexts_.set(key, std::uint64_t{place.context} << 32U | place.device);
  }
  return place;
}

Place Devices::of_stream(CUcontext current, CUstream stream) {
  struct Known {
    CUcontext current;
    CUstream stream;
    std::uint64_t epoch;
    Place place;
  };
  thread_local std::array<Known, 4> recent{};
  thread_local std::size_t next = 0;
  const std::uint64_t epoch = epoch_.load(std::memory_order_relaxed);
  for (const Known& known : recent) {
    if (known.stream == stream && known.current == current && known.epoch == epoch) return known.place;
  }
  const Place place = ask_about_stream(current, stream);
  if (place.stream != 0 && place.device != no_device)
    recent[next++ % recent.size()] = {current, stream, epoch, place};
  return place;
}

Place Devices::ask_about_stream(CUcontext current, CUstream stream) {
  CUcontext context = current;
  const bool is_default = stream == nullptr || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
  if (!is_default && driver_.stream_context(stream, &context) != CUDA_SUCCESS) context = current;
  Place place = of_context(context);
  if (cupti_.stream_id(context, stream, stream == CU_STREAM_PER_THREAD ? 1 : 0, &place.stream) !=
      CUPTI_SUCCESS) {
    place.stream = 0;
  }
  return place;
}

void Devices::forget_context(CUcontext context) {
  forget_streams();
  const std::scoped_lock lock(mutex_);
  contexts_.erase({address_of(context)});
}

}  // namespace memtally
