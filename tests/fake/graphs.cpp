// The fake driver's graphs and stream capture.
#include <algorithm>
#include <span>

#include "tests/fake/driver.hpp"

#undef cuGraphGetEdges

using namespace fake;

struct CUgraphExec_st {
  std::vector<CUgraphNode_st> nodes;
  bool frees_on_launch;
};

namespace {

CUstream real_stream(CUstream stream) {
  thread_local CUstream_st own;
  if (stream == CU_STREAM_PER_THREAD) return &own;
  return stream == CU_STREAM_LEGACY ? nullptr : stream;
}

std::vector<CUgraphNode_st> flattened(CUgraph graph) {
  std::vector<CUgraphNode_st> nodes;
  for (CUgraphNode node : graph->nodes) {
    for (CUgraphNode each : node->child != nullptr ? node->child->nodes : std::vector{node})
      nodes.push_back(*each);
  }
  return nodes;
}

void launch(CUgraphExec exec, CUstream stream) {
  needed_context();
  for (const CUgraphNode_st& node : exec->nodes) {
    if (node.type != CU_GRAPH_NODE_TYPE_MEM_ALLOC || !state().allocations.contains(node.memory.dptr))
      continue;
    require(exec->frees_on_launch);
    remove_allocation(node.memory.dptr, {Sort::graph});
  }
  for (CUgraphNode_st node : exec->nodes) {
    const CUDA_MEM_ALLOC_NODE_PARAMS& memory = node.memory;
    node.config.hStream = stream;
    if (node.type == CU_GRAPH_NODE_TYPE_KERNEL) run_kernel(node.function, node.config);
    if (node.type == CU_GRAPH_NODE_TYPE_MEM_FREE) remove_allocation(memory.dptr, {Sort::graph});
    if (node.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
      add_allocation({Sort::graph, memory.bytesize, memory.poolProps.location.id}, memory.dptr);
    }
  }
}

CUgraphExec instantiate(CUgraph graph, std::uint64_t flags) {
  std::vector<CUgraphNode_st> nodes = flattened(graph);
  for (const CUgraphNode_st& node : nodes) {
    if (node.function != nullptr) prepare_to_run(node.function);
  }
  // About 2 KiB a node, which the context keeps.
  charge_context(needed_context(), nodes.size() / 900 * page);
  return new CUgraphExec_st{std::move(nodes), (flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH) != 0};
}

// The real announcement leaves the node's type at 0 too.
#if CUDA_VERSION >= 13000
CUgraphNode add_any_node(CUgraph graph, std::span<const CUgraphNode> after, CUgraphNodeParams& params) {
  CUgraphNode_st node{params.type, {after.begin(), after.end()}};
  if (params.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
    params.alloc.dptr = reserve_address(params.alloc.bytesize);
    node.memory = {params.alloc.poolProps, nullptr, 0, params.alloc.bytesize, params.alloc.dptr};
  } else {
    require(params.type == CU_GRAPH_NODE_TYPE_GRAPH &&
            params.graph.ownership == CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE);
    node.child = params.graph.graph;
  }
  return add_node(graph, std::move(node));
}
#endif

CUresult begin_capture(CUstream stream) {
  return plain_call([&] {
    real_stream(stream)->capture = new CUgraph_st;
    real_stream(stream)->capture_id = ++state().last_id;
  });
}

CUresult end_capture(CUstream stream, CUgraph* graph) {
  return plain_call([&] { *graph = std::exchange(real_stream(stream)->capture, nullptr); });
}

}  // namespace

CUstream fake::capturing_stream(CUstream stream) {
  stream = real_stream(stream);
  return stream != nullptr && stream->capture != nullptr ? stream : nullptr;
}

CUgraphNode fake::add_node(CUgraph graph, CUgraphNode_st node) {
  return graph->nodes.emplace_back(new CUgraphNode_st(std::move(node)));
}

CUgraphNode fake::capture_node(CUstream stream, CUgraphNode_st node) {
  if (!stream->capture->nodes.empty()) node.dependencies = {stream->capture->nodes.back()};
  return add_node(stream->capture, std::move(node));
}

CUdeviceptr fake::reserve_address(std::uint64_t bytes) {
  static CUdeviceptr next = 0x1000'0000'0000;
  return std::exchange(next, next + (bytes + 511) / 512 * 512);
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode /*mode*/) { return begin_capture(stream); }

extern "C" CUresult cuStreamBeginCapture_v2_ptsz(CUstream stream, CUstreamCaptureMode /*mode*/) {
  return begin_capture(per_thread(stream));
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) { return end_capture(stream, graph); }

extern "C" CUresult cuStreamEndCapture_ptsz(CUstream stream, CUgraph* graph) {
  return end_capture(per_thread(stream), graph);
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  return tool_call(__func__, [&] {
    *status =
        capturing_stream(stream) != nullptr ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
  });
}

OTHER_FORM(cuStreamGetCaptureInfo, CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id) {
  *id = stream->capture_id;
  return cuStreamIsCapturing(stream, status);
}

OTHER_FORM(cuStreamGetCaptureInfo_v2, CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* /*id*/,
           CUgraph* /*graph*/, const CUgraphNode** last_nodes, std::size_t* count) {
  return tool_call("cuStreamGetCaptureInfo_v2", [&] {
    const std::vector<CUgraphNode>& nodes = real_stream(stream)->capture->nodes;
    *status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
    *count = nodes.empty() ? 0 : 1;
    *last_nodes = nodes.data() + nodes.size() - *count;
  });
}

CUresult cuGraphCreate(CUgraph* graph, unsigned /*flags*/) {
  return plain_call([&] { *graph = new CUgraph_st; });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return plain_call([&] {
    for (CUgraphNode node : graph->nodes) delete node;
    delete graph;
  });
}

CUresult cuGraphAddMemAllocNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count,
                                CUDA_MEM_ALLOC_NODE_PARAMS* request) {
  return traced(CALL(cuGraphAddMemAllocNode, node, graph, after, count, request), [&] {
    request->dptr = reserve_address(request->bytesize);
    *node = add_node(graph, {CU_GRAPH_NODE_TYPE_MEM_ALLOC, {after, after + count}, *request});
  });
}

CUresult cuGraphAddMemFreeNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count,
                               CUdeviceptr pointer) {
  return traced(CALL(cuGraphAddMemFreeNode, node, graph, after, count, pointer), [&] {
    *node =
        add_node(graph, {CU_GRAPH_NODE_TYPE_MEM_FREE, {after, after + count}, {{}, nullptr, 0, 0, pointer}});
  });
}

#if CUDA_VERSION >= 13000
CUresult cuGraphAddNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                        const CUgraphEdgeData* data, size_t count, CUgraphNodeParams* params) {
  return traced(CALL(cuGraphAddNode_v2, node, graph, after, data, count, params), [&] {
    *node = add_any_node(graph, {after, count}, *params);
  });
}

OTHER_FORM(cuGraphAddNode, CUgraphNode* node, CUgraph graph, const CUgraphNode* after, size_t count,
           CUgraphNodeParams* params) {
  return traced(CALL(cuGraphAddNode, node, graph, after, count, params), [&] {
    *node = add_any_node(graph, {after, count}, *params);
  });
}
#endif

CUresult cuGraphInstantiateWithFlags(CUgraphExec* exec, CUgraph graph, unsigned long long flags) {
  return traced(CALL(cuGraphInstantiateWithFlags, exec, graph, flags),
                [&] { *exec = instantiate(graph, flags); });
}

CUresult cuGraphInstantiateWithParams(CUgraphExec* exec, CUgraph graph,
                                      CUDA_GRAPH_INSTANTIATE_PARAMS* params) {
  return traced(CALL(cuGraphInstantiateWithParams, exec, graph, params),
                [&] { *exec = instantiate(graph, params->flags); });
}

OTHER_FORM(cuGraphInstantiateWithParams_ptsz, CUgraphExec* exec, CUgraph graph,
           CUDA_GRAPH_INSTANTIATE_PARAMS* params) {
  return traced(CALL(cuGraphInstantiateWithParams_ptsz, exec, graph, params),
                [&] { *exec = instantiate(graph, params->flags); });
}

OTHER_FORM(cuGraphInstantiate, CUgraphExec* exec, CUgraph graph, CUgraphNode* fault, char* log, size_t room) {
  return traced(CALL(cuGraphInstantiate, exec, graph, fault, log, room),
                [&] { *exec = instantiate(graph, 0); });
}

OTHER_FORM(cuGraphInstantiate_v2, CUgraphExec* exec, CUgraph graph, CUgraphNode* fault, char* log,
           size_t room) {
  return traced(CALL(cuGraphInstantiate_v2, exec, graph, fault, log, room),
                [&] { *exec = instantiate(graph, 0); });
}

CUresult cuGraphUpload(CUgraphExec exec, CUstream stream) {
  return traced(CALL(cuGraphUpload, exec, stream), [] {});
}

OTHER_FORM(cuGraphUpload_ptsz, CUgraphExec exec, CUstream stream) {
  return traced(CALL(cuGraphUpload_ptsz, exec, stream), [] {});
}

OTHER_FORM(cuGraphExecUpdate, CUgraphExec exec, CUgraph graph, CUgraphNode* fault,
           CUgraphExecUpdateResult* result) {
  return traced(CALL(cuGraphExecUpdate, exec, graph, fault, result), [&] { exec->nodes = flattened(graph); });
}

CUresult cuGraphExecUpdate(CUgraphExec exec, CUgraph graph, CUgraphExecUpdateResultInfo* result) {
  return traced(CALL(cuGraphExecUpdate_v2, exec, graph, result), [&] { exec->nodes = flattened(graph); });
}

CUresult cuGraphExecDestroy(CUgraphExec exec) {
  return traced(CALL(cuGraphExecDestroy, exec), [&] { delete exec; });
}

CUresult cuGraphLaunch(CUgraphExec exec, CUstream stream) {
  return traced(CALL(cuGraphLaunch, exec, stream), [&] { launch(exec, stream); });
}

extern "C" CUresult cuGraphLaunch_ptsz(CUgraphExec exec, CUstream stream) {
  return traced(CALL(cuGraphLaunch_ptsz, exec, stream), [&] { launch(exec, per_thread(stream)); });
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
  return tool_call(__func__, [&] {
    *count = graph->nodes.size();
    // No order is promised.
    if (nodes != nullptr) std::ranges::reverse_copy(graph->nodes, nodes);
  });
}

extern "C" CUresult cuGraphGetEdges(CUgraph graph, CUgraphNode* from, CUgraphNode* to, size_t* count) {
  return tool_call(__func__, [&] {
    *count = 0;
    for (CUgraphNode node : graph->nodes) {
      for (CUgraphNode earlier : node->dependencies) {
        if (from != nullptr) from[*count] = earlier;
        if (to != nullptr) to[*count] = node;
        ++*count;
      }
    }
  });
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) {
  return tool_call(__func__, [&] { *type = node->type; });
}

CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph* graph) {
  return tool_call(__func__, [&] { *graph = node->child; });
}

CUresult cuGraphMemAllocNodeGetParams(CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS* request) {
  return tool_call(__func__, [&] { *request = node->memory; });
}

CUresult cuGraphMemFreeNodeGetParams(CUgraphNode node, CUdeviceptr* pointer) {
  return tool_call(__func__, [&] { *pointer = node->memory.dptr; });
}
