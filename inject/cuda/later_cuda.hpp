// What came after CUDA 12.0. It is spelled out, so that the library is the same whichever
// headers it is built against. tests/portability/layouts.cpp holds it to the headers that have it.
#pragma once

#include <cupti.h>

namespace memtally::later {

// NOLINTBEGIN(readability-identifier-naming): CUDA's names, which the decoders share with the earlier forms.
struct GraphNodeParams {
  CUgraphNodeType type;
};

struct cuGraphAddNode_params {
  static constexpr CUpti_CallbackId id = 712;
  CUgraphNode* phGraphNode;
  CUgraph hGraph;
  const CUgraphNode* dependencies;
  size_t numDependencies;
  const GraphNodeParams* nodeParams;
};

struct cuGraphAddNode_v2_params {
  static constexpr CUpti_CallbackId id = 723;
  CUgraphNode* phGraphNode;
  CUgraph hGraph;
  const CUgraphNode* dependencies;
  const void* dependencyData;
  size_t numDependencies;
  const GraphNodeParams* nodeParams;
};

struct cuCtxCreate_v4_params {
  static constexpr CUpti_CallbackId id = 757;
  CUcontext* pctx;
  const void* ctxCreateParams;
  unsigned flags;
  CUdevice dev;
};

struct cuGreenCtxCreate_params {
  static constexpr CUpti_CallbackId id = 743;
  void* phCtx;
  const void* desc;
  CUdevice dev;
  unsigned flags;
};

/// A call whose parameters are not read.
template <CUpti_CallbackId number>
struct Unread {
  static constexpr CUpti_CallbackId id = number;
};

using cuMulticastCreate_params = Unread<706>;
using cuMulticastAddDevice_params = Unread<707>;
using cuMulticastBindMem_params = Unread<708>;
using cuMulticastBindAddr_params = Unread<709>;
using cuGreenCtxDestroy_params = Unread<744>;
using cuGreenCtxStreamCreate_params = Unread<758>;
using cuMemSetMemPool_params = Unread<803>;
using cuMulticastBindMem_v2_params = Unread<820>;
using cuMulticastBindAddr_v2_params = Unread<821>;
// NOLINTEND(readability-identifier-naming)

/// CU_MEM_ALLOCATION_TYPE_MANAGED.
inline constexpr int managed_allocation = 2;

/// CU_MEM_LOCATION_TYPE_DEVICE_LOCALITY_DOMAIN, of CUDA 13.4. The first byte of such a location's `id` is the
/// device, and the second is the part of it.
inline constexpr int locality_domain = 6;

/// The domain and id of CUPTI_CBID_STATE_FATAL_ERROR.
inline constexpr auto state_domain = static_cast<CUpti_CallbackDomain>(6);
inline constexpr CUpti_CallbackId fatal_error = 1;

/// Room for a CUgraphEdgeData.
using GraphEdgeData = unsigned long long;

}  // namespace memtally::later
