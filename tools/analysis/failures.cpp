#include "tools/analysis/failures.hpp"

namespace memtally {
namespace {

// The driver grants whole pages and keeps a little back, so it refuses somewhat less than it calls free.
constexpr std::uint64_t slack = std::uint64_t{64} << 20U;

bool is_out_of_memory(const FailureRecord& failure) { return failure.error == "CUDA_ERROR_OUT_OF_MEMORY"; }

}  // namespace

Cause cause_of(const FailureRecord& failure, std::uint64_t capacity) {
  if (failure.kind == MemoryKind::pinned) return is_out_of_memory(failure) ? Cause::host : Cause::unknown;
  if (failure.kind == MemoryKind::managed) return Cause::unknown;
  if (capacity != 0 && failure.bytes > capacity) return Cause::too_large;
  if (!is_out_of_memory(failure) || !failure.device_free_bytes) return Cause::unknown;
  if (failure.bytes + slack > *failure.device_free_bytes) return Cause::device_full;
  // The card had room, so what refused was the pool's own maximum size.
  return failure.api.find("Async") != std::string::npos ? Cause::limit : Cause::unknown;
}

bool was_fatal(const FailureRecord& last_failure, const ProcessRecord& process, Time last_allocation) {
  const bool ended_badly = process.ended == Ended::cut_short || process.exit_status.value_or(0) != 0;
  return ended_badly && is_out_of_memory(last_failure) && last_allocation <= last_failure.time;
}

}  // namespace memtally
