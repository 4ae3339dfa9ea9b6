#include "inject/capture/direct/handle_table.hpp"

#include "inject/host/addresses.hpp"

namespace memtally {

void HandleTable::add_context(CUcontext context, CUdevice device) {
  const std::scoped_lock lock(mutex_);
  contexts_.set({address_of(context)},
                std::uint64_t{++last_context_} << 32U | static_cast<std::uint32_t>(device));
}

void HandleTable::remove_context(CUcontext context) {
  const std::scoped_lock lock(mutex_);
  streams_.erase({0, id_of(context).value_or(0)});
  contexts_.erase({address_of(context)});
}

void HandleTable::remove_stream(CUstream stream) {
  const std::scoped_lock lock(mutex_);
  streams_.erase({address_of(stream)});
}

void HandleTable::add_kernel(const void* handle, bool is_of_library) {
  const std::scoped_lock lock(mutex_);
  if (is_of_library) {
    library_kernels_.set({address_of(handle)}, 1);
  } else {
    library_kernels_.erase({address_of(handle)});
  }
}

std::optional<std::uint32_t> HandleTable::device_of(CUcontext context) const {
  const auto known = contexts_.find({address_of(context)});
  return known ? std::optional(static_cast<std::uint32_t>(*known)) : std::nullopt;
}

std::optional<std::uint32_t> HandleTable::id_of(CUcontext context) const {
  const auto known = contexts_.find({address_of(context)});
  return known ? std::optional(static_cast<std::uint32_t>(*known >> 32U)) : std::nullopt;
}

std::optional<std::uint32_t> HandleTable::id_of(CUcontext context, CUstream stream) const {
  const std::scoped_lock lock(mutex_);
  if (stream == CU_STREAM_PER_THREAD) {
    thread_local const std::uint32_t own_stream = ++last_stream_;
    return own_stream;
  }
  const bool is_default = stream == nullptr || stream == CU_STREAM_LEGACY;
  const auto key =
      is_default ? LookupTable::Key{0, id_of(context).value_or(0)} : LookupTable::Key{address_of(stream)};
  if (const auto known = streams_.find(key)) return static_cast<std::uint32_t>(*known);
  streams_.set(key, ++last_stream_);
  return last_stream_;
}

// The likely query comes first, because a tool such as compute-sanitizer reports each call that fails.
const char* HandleTable::name_of(CUfunction kernel) const {
  const bool is_of_library = library_kernels_.find({address_of(kernel)}).has_value();
  const char* name = nullptr;
  for (const bool asks_library : {is_of_library, !is_of_library}) {
    const Driver::NameQuery query = asks_library ? driver_.kernel_name : driver_.function_name;
    if (query != nullptr && query(&name, kernel) == CUDA_SUCCESS) return name;
  }
  return nullptr;
}

}  // namespace memtally
