// A program with a pool of its own. The driver sees one block of 1 GiB. Through NVTX's memory extension, the
// pool tells memtally what it hands out, which shows that a quarter would do.
#include <nvtx3/nvToolsExtMem.h>

#include "common.hpp"

namespace {

/// Every structure of the extension starts with its version and its size.
template <class Structure>
Structure versioned() {
  Structure structure{};
  structure.extCompatID = NVTX_EXT_COMPATID_MEM;
  structure.structSize = sizeof structure;
  return structure;
}

/// Hands out blocks one behind the other, and takes them back in the opposite order.
class StackPool {
 public:
  StackPool(const char* name, std::size_t bytes) {
    check(cuMemAlloc(&base_, bytes));
    top_ = base_;
    const nvtxMemVirtualRangeDesc_t range{bytes, as_pointer(base_)};
    auto heap = versioned<nvtxMemHeapDesc_t>();
    heap.usage = NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR;
    heap.type = NVTX_MEM_TYPE_VIRTUAL_ADDRESS;
    heap.typeSpecificDescSize = sizeof range;
    heap.typeSpecificDesc = &range;
    heap.messageType = NVTX_MESSAGE_TYPE_ASCII;
    heap.message.ascii = name;
    heap_ = nvtxMemHeapRegister(domain_, &heap);
  }
  StackPool(const StackPool&) = delete;
  StackPool& operator=(const StackPool&) = delete;
  ~StackPool() {
    nvtxMemHeapUnregister(domain_, heap_);
    check(cuMemFree(base_));
  }

  CUdeviceptr take(std::size_t bytes) {
    const nvtxMemVirtualRangeDesc_t range{bytes, as_pointer(top_)};
    auto batch = versioned<nvtxMemRegionsRegisterBatch_t>();
    batch.regionType = NVTX_MEM_TYPE_VIRTUAL_ADDRESS;
    batch.heap = heap_;
    batch.regionCount = 1;
    batch.regionDescElementSize = sizeof range;
    batch.regionDescElements = &range;
    nvtxMemRegionsRegister(domain_, &batch);
    top_ += bytes;
    return top_ - bytes;
  }

  void give_back(CUdeviceptr block) {
    const nvtxMemRegionRef_t region{as_pointer(block)};
    auto batch = versioned<nvtxMemRegionsUnregisterBatch_t>();
    batch.refType = NVTX_MEM_REGION_REF_TYPE_POINTER;
    batch.refCount = 1;
    batch.refElementSize = sizeof region;
    batch.refElements = &region;
    nvtxMemRegionsUnregister(domain_, &batch);
    top_ = block;
  }

 private:
  static const void* as_pointer(CUdeviceptr address) {
    return reinterpret_cast<const void*>(address);  // NOLINT(performance-no-int-to-ptr)
  }

  nvtxDomainHandle_t domain_ = nvtxDomainCreateA("pool");
  nvtxMemHeapHandle_t heap_ = nullptr;
  CUdeviceptr base_ = 0;
  CUdeviceptr top_ = 0;
};

void step(StackPool& pool, std::size_t scratch_bytes) {
  nvtxRangePushA("step");
  const CUdeviceptr scratch = pool.take(scratch_bytes);
  check(cuCtxSynchronize());
  pool.give_back(scratch);
  nvtxRangePop();
}

}  // namespace

int main() {
  start_cuda();
  StackPool pool("workspace", 1024 * mib);
  nvtxRangePushA("load");
  const CUdeviceptr mesh = pool.take(192 * mib);
  nvtxRangePop();
  for (std::size_t i = 1; i <= 4; ++i) step(pool, i * 16 * mib);
  pool.give_back(mesh);
}
