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

struct cuMemSetMemPool_params {
  static constexpr CUpti_CallbackId id = 803;
};
// NOLINTEND(readability-identifier-naming)

/// CU_MEM_ALLOCATION_TYPE_MANAGED.
inline constexpr int managed_allocation = 2;

/// The domain and id of CUPTI_CBID_STATE_FATAL_ERROR.
inline constexpr auto state_domain = static_cast<CUpti_CallbackDomain>(6);
inline constexpr CUpti_CallbackId fatal_error = 1;

/// Room for a CUgraphEdgeData.
using GraphEdgeData = unsigned long long;

}  // namespace memtally::later
