// Holds what the library assumes of CUDA's structs to the headers that this is compiled against.
// cuda_versions.sh names their current records in MEMORY_RECORD and KERNEL_RECORD.
#include <cstddef>
#include <cstdio>

#include "inject/cupti/later_cuda.hpp"
#include "inject/cupti/records.hpp"

#ifndef MEMORY_RECORD
#define MEMORY_RECORD CUpti_ActivityMemory3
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
SAME_ID(cuCtxCreate_v4);
SAME_FIELD(later::cuCtxCreate_v4_params, cuCtxCreate_v4_params, dev);
static_assert(later::state_domain == CUPTI_CB_DOMAIN_STATE &&
              later::fatal_error == CUPTI_CBID_STATE_FATAL_ERROR);
#endif
#if CUDA_VERSION >= 13000
SAME_ID(cuMemSetMemPool);
static_assert(later::managed_allocation == CU_MEM_ALLOCATION_TYPE_MANAGED);
#endif

const CUpti_Activity& as_delivered(const void* record) { return *static_cast<const CUpti_Activity*>(record); }

bool reads_memory(const memtally::RecordReader& reader) {
  MEMORY_RECORD record{};
  record.memoryOperationType = CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION;
  record.memoryKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC;
  record.address = 11;
  record.bytes = 12;
  record.timestamp = 13;
  record.deviceId = 14;
  record.name = "table";
  return reader.memory(as_delivered(&record)) == memtally::MemoryRecord{true, 6, 11, 12, 13, 14, record.name};
}

bool reads_kernels(const memtally::RecordReader& reader) {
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
  return reader.kernel(as_delivered(&record)) ==
         memtally::KernelRecord{1, 2, {3, 4, 5}, {6, 7, 8}, 9, 10, 11, 12, record.name};
}

}  // namespace

int main() {
  const memtally::RecordReader* reader = memtally::record_reader_for(CUPTI_API_VERSION);
  if (reader != nullptr && reads_memory(*reader) && reads_kernels(*reader)) return 0;
  std::printf("The records of CUPTI %d are %s.\n", CUPTI_API_VERSION,
              reader != nullptr ? "misread" : "unknown");
  return 1;
}
