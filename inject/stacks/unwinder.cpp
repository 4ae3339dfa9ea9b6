#include "inject/stacks/unwinder.hpp"

#include <unwind.h>

#include "inject/host/addresses.hpp"
#include "inject/host/log.hpp"

namespace memtally {
namespace {

std::span<void*> walk_slowly(std::span<void*> buffer) {
  std::span<void*> rest = buffer;
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* data) {
        auto& room = *static_cast<std::span<void*>*>(data);
        if (room.empty() || _Unwind_GetIP(context) == 0) return _URC_END_OF_STACK;
        room.front() = at_address<void>(_Unwind_GetIP(context));
        room = room.subspan(1);
        return _URC_NO_REASON;
      },
      &rest);
  return buffer.first(buffer.size() - rest.size());
}

}  // namespace

Unwinder::Unwinder() {
  if (backtrace_ == nullptr) log::detail("libunwind cannot be used here, so taking stacks will be slow");
}

std::span<void*> Unwinder::walk(std::span<void*> buffer) const {
  if (backtrace_ == nullptr || is_cache_stale_.load(std::memory_order_relaxed)) return walk_slowly(buffer);
  const int count = backtrace_(buffer.data(), static_cast<int>(buffer.size()));
  return buffer.first(count > 0 ? static_cast<std::size_t>(count) : 0);
}

}  // namespace memtally
