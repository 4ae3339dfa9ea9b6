// Graphs. Their allocation nodes take memory at each launch, and not when they are captured.
#include <array>

#include "inject/calls/call.hpp"
#include "inject/host/threads.hpp"
#include "schema/process.hpp"

namespace memtally {
namespace {

void note_if_unread(const Call& call, bool was_read) {
  if (!was_read) call.recorder().names.note_gap("a graph could not be read, so its allocations are missing");
}

template <class Params>
void instantiate(const Call& call) {
  if (!call.succeeded()) return;
  const auto& params = call.params<Params>();
  std::uint64_t flags = 0;
  if constexpr (requires { params.flags; }) flags = params.flags;
  if constexpr (requires { params.instantiateParams; }) flags = params.instantiateParams->flags;
  note_if_unread(call, call.recorder().graphs.instantiated(*params.phGraphExec, params.hGraph, flags));
}

template <class Params>
void update(const Call& call) {
  const auto& params = call.params<Params>();
  if (call.succeeded())
    note_if_unread(call, call.recorder().graphs.updated(params.hGraphExec, params.hGraph));
}

template <class Params>
void add_node(const Call& call) {
  if (!call.succeeded()) return;
  const auto& params = call.params<Params>();
  if constexpr (requires { params.nodeParams->type; }) {
    const CUgraphNodeType type = params.nodeParams->type;
    if (type != CU_GRAPH_NODE_TYPE_MEM_ALLOC && type != CU_GRAPH_NODE_TYPE_MEM_FREE) return;
  }
  call.recorder().graphs.node_added(*params.phGraphNode, call.recorder().stacks.capture());
}

// At the entry, since by the exit another thread may have been given the handle.
void destroy(const Call& call) {
  call.recorder().graphs.destroyed(call.params<cuGraphExecDestroy_params>().hGraphExec);
}

void free_now(const Call& call, CUdeviceptr address, StackId stack) {
  call.recorder().ring.push(
      event::FreeBegun{.time = now(), .key = address, .thread = thread_id(), .stack = stack, .immediate = 1});
}

void follow_plan(const Call& call, const GraphPlan& plan, const Place& place) {
  const StackId launcher = call.recorder().stacks.capture();
  for (const GraphPlan::Step& step : plan.steps) {
    if (plan.frees_on_launch && !step.frees) free_now(call, step.address, launcher);
  }
  for (const GraphPlan::Step& step : plan.steps) {
    const StackId stack = step.stack != 0 ? step.stack : launcher;
    if (step.frees) {
      free_now(call, step.address, stack);
    } else {
      call.granted(Request{.bytes = step.bytes, .place = place}.in(step.residence), step.address, stack);
    }
  }
}

void launch(const Call& call) {
  const auto& params = call.params<cuGraphLaunch_params>();
  if (!call.succeeded() && call.result() != CUDA_ERROR_OUT_OF_MEMORY) return;
  const auto plan = call.recorder().graphs.plan_of(params.hGraph);
  const Place place = call.place(params.hStream);
  if (!call.succeeded()) {
    std::uint64_t bytes = 0;
    for (const GraphPlan::Step& step : plan->steps) bytes += step.bytes;
    return call.refused({.bytes = bytes, .place = place});
  }
  call.launched({.graph = plan->number}, place);
  if (!plan->steps.empty()) follow_plan(call, *plan, place);
}

constexpr std::array table {
  MEMTALLY_CALL(cuGraphAddMemAllocNode, nullptr, add_node<cuGraphAddMemAllocNode_params>),
      MEMTALLY_CALL(cuGraphAddMemFreeNode, nullptr, add_node<cuGraphAddMemFreeNode_params>),
#if CUDA_VERSION >= 12030
      MEMTALLY_LATER_CALL(cuGraphAddNode, nullptr, add_node<cuGraphAddNode_params>),
      MEMTALLY_LATER_CALL(cuGraphAddNode_v2, nullptr, add_node<cuGraphAddNode_v2_params>),
#endif
      MEMTALLY_CALL(cuGraphInstantiate, nullptr, instantiate<cuGraphInstantiate_params>),
      MEMTALLY_CALL(cuGraphInstantiate_v2, nullptr, instantiate<cuGraphInstantiate_v2_params>),
      MEMTALLY_CALL(cuGraphInstantiateWithFlags, nullptr, instantiate<cuGraphInstantiateWithFlags_params>),
      MEMTALLY_CALL(cuGraphInstantiateWithParams, nullptr, instantiate<cuGraphInstantiateWithParams_params>),
      MEMTALLY_CALL(cuGraphInstantiateWithParams_ptsz, nullptr,
                    instantiate<cuGraphInstantiateWithParams_params>),
      MEMTALLY_CALL(cuGraphExecUpdate, nullptr, update<cuGraphExecUpdate_params>),
      MEMTALLY_CALL(cuGraphExecUpdate_v2, nullptr, update<cuGraphExecUpdate_v2_params>),
      MEMTALLY_CALL(cuGraphExecDestroy, destroy, nullptr), MEMTALLY_CALL(cuGraphLaunch, nullptr, launch),
      MEMTALLY_CALL(cuGraphLaunch_ptsz, nullptr, launch),
};

}  // namespace

std::span<const CallDecoder> graph_calls() { return table; }

}  // namespace memtally
