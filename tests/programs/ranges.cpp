// Programs that name their phases and their pools, through NVIDIA's own headers.
#include <nvtx3/nvToolsExtMem.h>

#include <array>
#include <thread>
#include <vector>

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

// A library makes up a name for each of its operations, before the program names a range of its own.
SCENARIO(library_with_many_names) {
  start_cuda();
  nvtxDomainHandle_t library = nvtxDomainCreateA("library");
  for (int i = 0; i < 10'050; ++i) {
    const std::string name = "operation " + std::to_string(i);
    nvtxEventAttributes_t range{};
    range.version = NVTX_VERSION;
    range.size = sizeof range;
    range.messageType = NVTX_MESSAGE_TYPE_ASCII;
    range.message.ascii = name.c_str();
    nvtxDomainRangePushEx(library, &range);
    nvtxDomainRangePop(library);
  }
  nvtxRangePushA("own");
  nvtxRangePop();
}

// So many ranges with distinct names are open at once. Each takes 1 KiB as it begins and frees it as it ends,
// and they end in the order in which they began, so that none lies within another.
SCENARIO(open_ranges) {
  start_cuda();
  std::vector<std::pair<nvtxRangeId_t, CUdeviceptr>> requests(std::stoul(arguments.at(0)));
  for (std::size_t i = 0; i < requests.size(); ++i) {
    requests[i].first = nvtxRangeStartA(("request " + std::to_string(i)).c_str());
    requests[i].second = allocate(kib);
  }
  for (const auto& [range, block] : requests) {
    OK(cuMemFree(block));
    nvtxRangeEnd(range);
  }
}

SCENARIO(ranges_without_cuda) {
  nvtxRangePushA("alone");
  nvtxRangePop();
}

namespace {

nvtxMemVirtualRangeDesc_t extent(CUdeviceptr start, std::size_t bytes) {
  return {bytes, reinterpret_cast<const void*>(start)};  // NOLINT(performance-no-int-to-ptr)
}

nvtxMemHeapHandle_t register_heap(CUdeviceptr start, std::size_t bytes) {
  const auto whole = extent(start, bytes);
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
  return nvtxMemHeapRegister(nullptr, &description);
}

nvtxMemRegionHandle_t register_region(nvtxMemHeapHandle_t heap, CUdeviceptr start, std::size_t bytes) {
  const auto region = extent(start, bytes);
  nvtxMemRegionHandle_t handle = nullptr;
  const nvtxMemRegionsRegisterBatch_t batch{NVTX_EXT_COMPATID_MEM,
                                            sizeof batch,
                                            NVTX_MEM_TYPE_VIRTUAL_ADDRESS,
                                            heap,
                                            1,
                                            sizeof region,
                                            &region,
                                            &handle};
  nvtxMemRegionsRegister(nullptr, &batch);
  return handle;
}

void resize_region(CUdeviceptr start, std::size_t bytes) {
  const auto region = extent(start, bytes);
  const nvtxMemRegionsResizeBatch_t batch{
      NVTX_EXT_COMPATID_MEM, sizeof batch, NVTX_MEM_TYPE_VIRTUAL_ADDRESS, 1, sizeof region, &region};
  nvtxMemRegionsResize(nullptr, &batch);
}

void unregister_region(nvtxMemRegionHandle_t handle) {
  nvtxMemRegionRef_t region{};
  region.handle = handle;
  const nvtxMemRegionsUnregisterBatch_t batch{
      NVTX_EXT_COMPATID_MEM, sizeof batch, NVTX_MEM_REGION_REF_TYPE_HANDLE, 1, sizeof region, &region};
  nvtxMemRegionsUnregister(nullptr, &batch);
}

void unregister_region_at(CUdeviceptr start) {
  nvtxMemRegionRef_t region{};
  region.pointer = extent(start, 0).ptr;
  const nvtxMemRegionsUnregisterBatch_t batch{
      NVTX_EXT_COMPATID_MEM, sizeof batch, NVTX_MEM_REGION_REF_TYPE_POINTER, 1, sizeof region, &region};
  nvtxMemRegionsUnregister(nullptr, &batch);
}

}  // namespace

// A pool hands out two blocks of 64 MiB and takes the first back. In between, a chain of so many pools is
// built in the first block, all at its address, and is taken down in the way that the second argument names.
SCENARIO(nested_heaps) {
  start_cuda();
  const CUdeviceptr base = allocate(256 * mib);
  nvtxMemHeapHandle_t outer = register_heap(base, 256 * mib);
  register_region(outer, base, 64 * mib);

  std::vector<std::pair<nvtxMemHeapHandle_t, nvtxMemRegionHandle_t>> chain(std::stoul(arguments.at(0)));
  std::size_t bytes = 64 * mib;
  for (auto& [heap, region] : chain) {
    heap = register_heap(base, bytes);
    bytes /= 4;
    region = register_region(heap, base, bytes);
    register_region(heap, base + 2 * bytes, bytes);
  }
  resize_region(base, bytes / 2);
  resize_region(base + 2 * bytes, bytes / 2);

  const std::string& way = arguments.at(1);
  for (; !chain.empty(); chain.pop_back()) {
    const auto [heap, region] = chain.back();
    if (way == "handle") unregister_region(region);
    if (way == "pointer") unregister_region_at(base);
    if (way == "reset") nvtxMemHeapReset(nullptr, heap);
    if (way == "unregister") nvtxMemHeapUnregister(nullptr, heap);
  }
  register_region(outer, base + 64 * mib, 64 * mib);
  unregister_region_at(base);
}

SCENARIO(heap_in_batches) {
  start_cuda();
  const CUdeviceptr base = allocate(64 * mib);
  const auto whole = extent(base, 64 * mib);
  nvtxMemHeapHandle_t heap = register_heap(base, 64 * mib);

  // The last lies on the host.
  const std::array regions{extent(base, mib), extent(base + 8 * mib, 2 * mib),
                           nvtxMemVirtualRangeDesc_t{sizeof whole, &whole}};
  std::array<nvtxMemRegionHandle_t, 3> handles{};
  const nvtxMemRegionsRegisterBatch_t batch{
      NVTX_EXT_COMPATID_MEM, sizeof batch,  NVTX_MEM_TYPE_VIRTUAL_ADDRESS, heap, regions.size(), sizeof whole,
      regions.data(),        handles.data()};
  nvtxMemRegionsRegister(nullptr, &batch);

  resize_region(base, 5 * mib);
  unregister_region(handles[1]);
  if (!arguments.empty()) nvtxMemHeapReset(nullptr, heap);
}
