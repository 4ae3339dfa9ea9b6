// Holds what the library assumes of CUDA's structs to the headers that this is compiled against.
// cuda_versions.sh names their current kernel record in KERNEL_RECORD.
#include <cstddef>
#include <cstdio>

#include "inject/cuda/later_cuda.hpp"
#include "inject/capture/cupti/records.hpp"

#ifndef KERNEL_RECORD
#define KERNEL_RECORD CUpti_ActivityKernel9
#endif

// NOLINTBEGIN(bugprone-sizeof-expression): some fields are pointers, and it is their size that is meant.
#define SAME_PLACE(One, one, Other, other)                      \
  static_assert(offsetof(One, one) == offsetof(Other, other) && \
                sizeof(decltype(One::one)) == sizeof(decltype(Other::other)))
// NOLINTEND(bugprone-sizeof-expression)
#define SAME_FIELD(One, Other, field) SAME_PLACE(One, field, Other, field)

namespace {

namespace later = memtally::later;

// These calls are decoded with the parameters of another.
template <class One, class Other>
struct AllocateAlike {
  SAME_FIELD(One, Other, dptr);
  SAME_FIELD(One, Other, bytesize);
  SAME_FIELD(One, Other, hStream);
};
template struct AllocateAlike<cuMemAllocAsync_params, cuMemAllocAsync_ptsz_params>;
template struct AllocateAlike<cuMemAllocFromPoolAsync_params, cuMemAllocFromPoolAsync_ptsz_params>;
SAME_FIELD(cuMemAllocFromPoolAsync_params, cuMemAllocFromPoolAsync_ptsz_params, pool);
SAME_FIELD(cuMemFreeAsync_params, cuMemFreeAsync_ptsz_params, dptr);
SAME_FIELD(cuMemFreeAsync_params, cuMemFreeAsync_ptsz_params, hStream);
SAME_FIELD(cuMemHostRegister_v2_params, cuMemHostRegister_params, p);
SAME_FIELD(cuMemHostRegister_v2_params, cuMemHostRegister_params, bytesize);
SAME_FIELD(cuIpcOpenMemHandle_v2_params, cuIpcOpenMemHandle_params, pdptr);

template <class One, class Other>
struct LaunchAlike {
  SAME_FIELD(One, Other, f);
  SAME_FIELD(One, Other, gridDimX);
  SAME_FIELD(One, Other, gridDimY);
  SAME_FIELD(One, Other, gridDimZ);
  SAME_FIELD(One, Other, blockDimX);
  SAME_FIELD(One, Other, blockDimY);
  SAME_FIELD(One, Other, blockDimZ);
  SAME_FIELD(One, Other, sharedMemBytes);
  SAME_FIELD(One, Other, hStream);
};
template struct LaunchAlike<cuLaunchKernel_params, cuLaunchKernel_ptsz_params>;
template struct LaunchAlike<cuLaunchCooperativeKernel_params, cuLaunchCooperativeKernel_ptsz_params>;
SAME_FIELD(cuLaunchKernelEx_params, cuLaunchKernelEx_ptsz_params, config);
SAME_FIELD(cuLaunchKernelEx_params, cuLaunchKernelEx_ptsz_params, f);

SAME_PLACE(cuGraphLaunch_params, hGraph, cuGraphLaunch_ptsz_params, hGraphExec);
SAME_FIELD(cuGraphLaunch_params, cuGraphLaunch_ptsz_params, hStream);
SAME_FIELD(cuGraphLaunch_params, cuGraphUpload_params, hGraph);
SAME_PLACE(cuGraphLaunch_params, hGraph, cuGraphUpload_ptsz_params, hGraphExec);
SAME_FIELD(cuGraphInstantiateWithParams_params, cuGraphInstantiateWithParams_ptsz_params, phGraphExec);
SAME_FIELD(cuGraphInstantiateWithParams_params, cuGraphInstantiateWithParams_ptsz_params, hGraph);
SAME_FIELD(cuGraphInstantiateWithParams_params, cuGraphInstantiateWithParams_ptsz_params, instantiateParams);

// These are spelled out in later_cuda.hpp.
#define SAME_ID(name) static_assert(later::name##_params::id == CUPTI_DRIVER_TRACE_CBID_##name)
#if CUDA_VERSION >= 12010
SAME_ID(cuMulticastCreate);
SAME_ID(cuMulticastAddDevice);
SAME_ID(cuMulticastBindMem);
SAME_ID(cuMulticastBindAddr);
#endif
#if CUDA_VERSION >= 12020
SAME_ID(cuGraphAddNode);
SAME_FIELD(later::cuGraphAddNode_params, cuGraphAddNode_params, phGraphNode);
SAME_PLACE(later::cuGraphAddNode_params, nodeParams, cuGraphAddNode_params, nodeParams);
SAME_FIELD(later::GraphNodeParams, CUgraphNodeParams, type);
#endif
#if CUDA_VERSION >= 12030
SAME_ID(cuGraphAddNode_v2);
SAME_FIELD(later::cuGraphAddNode_v2_params, cuGraphAddNode_v2_params, phGraphNode);
SAME_FIELD(later::cuGraphAddNode_v2_params, cuGraphAddNode_v2_params, nodeParams);
static_assert(sizeof(later::GraphEdgeData) == sizeof(CUgraphEdgeData));
#endif
#if CUDA_VERSION >= 12050
SAME_ID(cuGreenCtxCreate);
SAME_FIELD(later::cuGreenCtxCreate_params, cuGreenCtxCreate_params, dev);
SAME_ID(cuGreenCtxDestroy);
SAME_ID(cuGreenCtxStreamCreate);
SAME_ID(cuCtxCreate_v4);
SAME_FIELD(later::cuCtxCreate_v4_params, cuCtxCreate_v4_params, dev);
static_assert(later::state_domain == CUPTI_CB_DOMAIN_STATE &&
              later::fatal_error == CUPTI_CBID_STATE_FATAL_ERROR);
#endif
#if CUDA_VERSION >= 13000
SAME_ID(cuMemSetMemPool);
static_assert(later::managed_allocation == CU_MEM_ALLOCATION_TYPE_MANAGED);
#endif
#if CUDA_VERSION >= 13020
SAME_ID(cuMulticastBindMem_v2);
SAME_ID(cuMulticastBindAddr_v2);
#endif
#if CUDA_VERSION >= 13040
static_assert(later::locality_domain == CU_MEM_LOCATION_TYPE_DEVICE_LOCALITY_DOMAIN);
#endif

bool reads_kernels() {
  KERNEL_RECORD record{};
  record.start = 1;
  record.end = 2;
  record.gridX = 3;
  record.gridY = 4;
  record.gridZ = 5;
  record.blockX = 6;
  record.blockY = 7;
  record.blockZ = 8;
  record.deviceId = 9;
  record.contextId = 10;
  record.streamId = 11;
  record.correlationId = 12;
  record.name = "relax";
  return memtally::read_kernel_record(reinterpret_cast<const CUpti_Activity&>(record)) ==
         memtally::KernelRecord{1, 2, {3, 4, 5}, {6, 7, 8}, 9, 10, 11, 12, record.name};
}

}  // namespace

int main() {
  const bool is_known = memtally::knows_records_of(CUPTI_API_VERSION);
  if (is_known && reads_kernels()) return 0;
  std::printf("The records of CUPTI %d are %s.\n", CUPTI_API_VERSION, is_known ? "misread" : "unknown");
  return 1;
}
