// A stand-in for XLA's plugin. Its allocator has the real one's names, and is hidden as that is.
#include <cuda.h>

#include <cstdint>
#include <map>
#include <set>

// NOLINTBEGIN(readability-identifier-naming,performance-no-int-to-ptr): these are XLA's names and types.
namespace tsl {

struct AllocationAttributes {};

/// It cuts blocks from the smallest gap that is large enough. A gap of less than twice the request is handed
/// out whole.
class BFCAllocator {
 public:
  BFCAllocator(std::size_t capacity, bool is_on_host) : capacity_(capacity), is_on_host_(is_on_host) {}
  virtual ~BFCAllocator() = default;
  virtual void* AllocateRaw(std::size_t alignment, std::size_t bytes, const AllocationAttributes& attributes);
  virtual void DeallocateRaw(void* block);
#ifndef OTHER_LAYOUT
  virtual
#endif
      std::size_t
      AllocatedSize(const void* block) const;

 private:
  std::size_t capacity_;
  bool is_on_host_;
  CUdeviceptr start_ = 0;
  std::map<CUdeviceptr, std::size_t> blocks_;
};

void* BFCAllocator::AllocateRaw(std::size_t /*alignment*/, std::size_t bytes,
                                const AllocationAttributes& /*attributes*/) {
  if (start_ == 0 && (is_on_host_ ? cuMemAllocHost(reinterpret_cast<void**>(&start_), capacity_)
                                  : cuMemAlloc(&start_, capacity_)) != CUDA_SUCCESS)
    return nullptr;
  bytes = (bytes + 255) / 256 * 256;
  std::set<std::pair<std::size_t, CUdeviceptr>> gaps;
  CUdeviceptr end = start_;
  for (const auto& [address, size] : blocks_) {
    gaps.emplace(address - end, end);
    end = address + size;
  }
  gaps.emplace(start_ + capacity_ - end, end);
  const auto gap = gaps.lower_bound({bytes, 0});
  if (gap == gaps.end()) return nullptr;
  blocks_[gap->second] = gap->first < 2 * bytes ? gap->first : bytes;
  return reinterpret_cast<void*>(gap->second);
}

void BFCAllocator::DeallocateRaw(void* block) { blocks_.erase(reinterpret_cast<CUdeviceptr>(block)); }

std::size_t BFCAllocator::AllocatedSize(const void* block) const {
  return blocks_.at(reinterpret_cast<CUdeviceptr>(block));
}

}  // namespace tsl
// NOLINTEND(readability-identifier-naming,performance-no-int-to-ptr)

#pragma GCC visibility push(default)

/// The real plugin also creates the context before its first block.
extern "C" tsl::BFCAllocator* new_arena(std::size_t capacity, bool is_on_host) {
  CUcontext context = nullptr;
  if (cuInit(0) != CUDA_SUCCESS || cuDevicePrimaryCtxRetain(&context, 0) != CUDA_SUCCESS ||
      cuCtxSetCurrent(context) != CUDA_SUCCESS)
    return nullptr;
  return new tsl::BFCAllocator(capacity, is_on_host);
}

extern "C" void* take_array(tsl::BFCAllocator* arena, std::size_t bytes) {
  return arena->AllocateRaw(64, bytes, {});
}

extern "C" void return_array(tsl::BFCAllocator* arena, void* block) { arena->DeallocateRaw(block); }

#pragma GCC visibility pop
