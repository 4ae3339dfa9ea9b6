// Programs that name their phases and their pools, through NVIDIA's own headers.
#include <nvtx3/nvToolsExtMem.h>

#include <array>
#include <thread>

#include "tests/programs/scenario.hpp"

SCENARIO(ranges) {
  nvtxRangePushA("before CUDA, and closed");
  insist(nvtxRangePop() == 0, "a pop gives the depth");
  nvtxRangePushA("whole run");
  CUcontext context = start_cuda();
  const CUdeviceptr first = allocate(8 * mib);

  for (std::size_t i = 1; i <= 3; ++i) {
    insist(nvtxRangePushW(L"étape") == 1, "a push gives the depth");
    OK(cuMemFree(allocate(i * 10 * mib)));
    allocate(mib);
    nvtxRangePop();
  }

  // It starts on one thread and ends on another.
  nvtxDomainHandle_t domain = nvtxDomainCreateA("solver");
  nvtxEventAttributes_t attributes{};
  attributes.version = NVTX_VERSION;
  attributes.size = sizeof attributes;
  attributes.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  attributes.message.registered = nvtxDomainRegisterStringA(domain, "tidy\x1b[2J");
  const nvtxRangeId_t range = nvtxDomainRangeStartEx(domain, &attributes);
  std::thread([&] {
    OK(cuCtxSetCurrent(context));
    OK(cuMemFree(first));
    insist(nvtxRangePop() < 0, "another thread's range cannot be popped");
    nvtxDomainRangeEnd(domain, range);
  }).join();
  allocate(2 * mib);
}

SCENARIO(many_ranges) {
  start_cuda();
  for (int i = 0; i < 10'050; ++i) nvtxRangeEnd(nvtxRangeStartA(("step " + std::to_string(i)).c_str()));
}

SCENARIO(ranges_without_cuda) {
  nvtxRangePushA("alone");
  nvtxRangePop();
}

namespace {

nvtxMemVirtualRangeDesc_t extent(CUdeviceptr start, std::size_t bytes) {
  return {bytes, reinterpret_cast<const void*>(start)};  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

SCENARIO(heap_in_batches) {
  start_cuda();
  const CUdeviceptr base = allocate(64 * mib);
  const auto whole = extent(base, 64 * mib);
  const nvtxMemHeapDesc_t description{NVTX_EXT_COMPATID_MEM,
                                      sizeof description,
                                      0,
                                      NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR,
                                      NVTX_MEM_TYPE_VIRTUAL_ADDRESS,
                                      sizeof whole,
                                      &whole,
                                      0,
                                      NVTX_MESSAGE_UNKNOWN,
                                      {}};
  nvtxMemHeapHandle_t heap = nvtxMemHeapRegister(nullptr, &description);

  // The last lies on the host.
  const std::array regions{extent(base, mib), extent(base + 8 * mib, 2 * mib),
                           nvtxMemVirtualRangeDesc_t{sizeof whole, &whole}};
  std::array<nvtxMemRegionHandle_t, 3> handles{};
  const nvtxMemRegionsRegisterBatch_t batch{
      NVTX_EXT_COMPATID_MEM, sizeof batch,  NVTX_MEM_TYPE_VIRTUAL_ADDRESS, heap, regions.size(), sizeof whole,
      regions.data(),        handles.data()};
  nvtxMemRegionsRegister(nullptr, &batch);

  const auto larger = extent(base, 5 * mib);
  const nvtxMemRegionsResizeBatch_t resize{
      NVTX_EXT_COMPATID_MEM, sizeof resize, NVTX_MEM_TYPE_VIRTUAL_ADDRESS, 1, sizeof larger, &larger};
  nvtxMemRegionsResize(nullptr, &resize);

  nvtxMemRegionRef_t second{};
  second.handle = handles[1];
  const nvtxMemRegionsUnregisterBatch_t gone{
      NVTX_EXT_COMPATID_MEM, sizeof gone, NVTX_MEM_REGION_REF_TYPE_HANDLE, 1, sizeof second, &second};
  nvtxMemRegionsUnregister(nullptr, &gone);
  if (!arguments.empty()) nvtxMemHeapReset(nullptr, heap);
}
