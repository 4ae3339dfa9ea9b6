// A caching allocator that talks to the driver and the profiler in the order that PyTorch's does.
#include <cuda.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include "tests/fake/torch_profiler.hpp"

namespace {

constexpr std::size_t smallest_segment = std::size_t{2} << 20U;

std::mutex mutex;
std::map<CUdeviceptr, std::size_t> segments;
std::map<CUdeviceptr, std::size_t> blocks;
std::size_t reserved = 0;
std::size_t limit = SIZE_MAX;

/// The user's function that a MemPool gets its segments from, while one is in use. Those are never released.
using TakeSegment = CUdeviceptr (*)(std::size_t bytes, int device, void* stream);
TakeSegment take_pool_segment = nullptr;
std::set<CUdeviceptr> pool_segments;

/// The first gap that is large enough.
CUdeviceptr find_room(std::size_t bytes) {
  for (const auto& [start, size] : segments) {
    if (pool_segments.contains(start) != (take_pool_segment != nullptr)) continue;
    CUdeviceptr gap = start;
    for (auto block = blocks.lower_bound(start);
         block != blocks.lower_bound(start + size) && block->first - gap < bytes; ++block)
      gap = block->first + block->second;
    if (start + size - gap >= bytes) return gap;
  }
  return 0;
}

CUdeviceptr add_segment(std::size_t bytes) {
  CUdeviceptr start = 0;
  bytes = std::max(bytes, smallest_segment);
  if (reserved + bytes > limit) return 0;
  if (take_pool_segment != nullptr) {
    start = take_pool_segment(bytes, 0, nullptr);
    if (start == 0) return 0;
    pool_segments.insert(start);
  } else if (cuMemAlloc(&start, bytes) != CUDA_SUCCESS) {
    return 0;
  }
  reserved += segments[start] = bytes;
  return start;
}

void release_empty_segments() {
  std::erase_if(segments, [](const auto& segment) {
    if (pool_segments.contains(segment.first)) return false;
    if (blocks.lower_bound(segment.first) != blocks.lower_bound(segment.first + segment.second)) return false;
    reserved -= segment.second;
    return cuMemFree(segment.first) == CUDA_SUCCESS;
  });
}

void report([[maybe_unused]] CUdeviceptr block, [[maybe_unused]] std::int64_t change) {
#ifndef WITHOUT_HOOK
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  block != 0 ? c10::reportMemoryUsageToProfiler(reinterpret_cast<void*>(block), change, 0, reserved, {})
             : c10::reportOutOfMemoryToProfiler(change, 0, reserved, {});
#endif
}

}  // namespace

/// 0 when it is out of memory.
extern "C" CUdeviceptr take_block(std::size_t bytes) {
  const std::scoped_lock lock(mutex);
#ifndef WITHOUT_HOOK
  c10::CachingAllocator::AcceleratorAllocatorConfig::roundup_power2_divisions(bytes);
#endif
  CUdeviceptr block = find_room(bytes);
  if (block == 0) block = add_segment(bytes);
  if (block == 0) {
    release_empty_segments();
    block = add_segment(bytes);
  }
  std::size_t free = 0;
  std::size_t total = 0;
  block != 0 ? void(blocks[block] = bytes) : void(cuMemGetInfo(&free, &total));
  report(block, static_cast<std::int64_t>(bytes));
  return block;
}

extern "C" void return_block(CUdeviceptr block) {
  const std::scoped_lock lock(mutex);
  report(block, -static_cast<std::int64_t>(blocks.extract(block).mapped()));
}

extern "C" void empty_cache() {
  const std::scoped_lock lock(mutex);
  release_empty_segments();
}

extern "C" void set_limit(std::size_t bytes) { limit = bytes; }

extern "C" void use_pool(TakeSegment take) { take_pool_segment = take; }

extern "C" std::size_t reserved_bytes() { return reserved; }

namespace at::cuda {
/// The first call takes a workspace that is never freed.
// NOLINTNEXTLINE(readability-identifier-naming): PyTorch's name.
[[gnu::noinline]] CUdeviceptr getCurrentCUDABlasHandle(std::size_t workspace_bytes) {
  static const CUdeviceptr workspace = take_block(workspace_bytes);
  return workspace;
}
}  // namespace at::cuda

extern "C" void use_blas(std::size_t workspace_bytes) { at::cuda::getCurrentCUDABlasHandle(workspace_bytes); }
