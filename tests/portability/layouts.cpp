// Compares what the library assumes about CUDA and CUPTI with the headers that this is compiled against.
// cuda_versions.sh names their current kernel record in KERNEL_RECORD.
#include <cupti.h>

#include <cstdio>

#include "inject/capture/cupti/records.hpp"
#include "inject/capture/cupti/versions.hpp"
#include "inject/cuda/later_cuda.hpp"

#ifndef KERNEL_RECORD
#define KERNEL_RECORD CUpti_ActivityKernel9
#endif

namespace {

namespace later = memtally::later;

static_assert(CUPTI_CB_DOMAIN_SIZE <= memtally::max_callback_domains);
static_assert(CUPTI_DRIVER_TRACE_CBID_SIZE <= memtally::max_callback_ids);
static_assert(CUPTI_ACTIVITY_KIND_COUNT <= memtally::max_activity_kinds);
#if CUDA_VERSION >= 12030
static_assert(offsetof(CUgraphNodeParams, type) == 0);
static_assert(sizeof(later::GraphEdgeData) == sizeof(CUgraphEdgeData));
#endif
#if CUDA_VERSION >= 12050
static_assert(memtally::cupti_state_domain == CUPTI_CB_DOMAIN_STATE &&
              memtally::cupti_fatal_error == CUPTI_CBID_STATE_FATAL_ERROR);
#endif
#if CUDA_VERSION >= 13000
static_assert(later::managed_allocation == CU_MEM_ALLOCATION_TYPE_MANAGED);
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
