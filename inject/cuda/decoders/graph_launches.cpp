// Graphs. Their allocation nodes take memory at each launch, and not when they are captured.
#include <array>
#include <utility>

#include "inject/cuda/call.hpp"
#include "inject/host/threads.hpp"
#include "schema/process.hpp"

namespace memtally {
namespace {

void note_if_unread(const Call& call, bool was_read) {
  if (!was_read) call.recorder().names.note_gap("a graph could not be read, so its allocations are missing");
}

LookupTable::Key key_of(CUgraphExec exec) { return {address_of(exec), 0}; }

void begin_graph_call(const Call& call) { call.overheads().begin_run(call.place()); }

void end_graph_call(const Call& call, bool runs) {
  call.overheads().end_run(call.name(), call.outcome(runs), PartKind::graph, "instantiated graphs");
}

void note_refusal(const Call& call, std::uint64_t bytes = event::Failure::unknown) {
  if (!call.ran_out_of_memory()) return;
  call.refused(event::Failure{.bytes = bytes, .device = call.place().device, .purpose = Purpose::graph});
}

void follow_reserves(const Call& call, const GraphPlan& plan) {
  std::optional<DeviceId> last;
  for (const GraphPlan::Step& step : plan.steps) {
    if (step.frees || std::exchange(last, step.residence.device) == step.residence.device) continue;
    call.recorder().pools.follow_graphs(step.residence.device);
    call.recorder().pools.refresh(step.residence.device);
  }
}

template <class Params>
void read_graph(const Call& call) {
  const auto& params = call.params<Params>();
  std::uint64_t flags = 0;
  if constexpr (requires { params.flags; }) flags = params.flags;
  if constexpr (requires { params.instantiateParams; }) flags = params.instantiateParams->flags;
  note_if_unread(call, call.recorder().graphs.instantiated(*params.phGraphExec, params.hGraph, flags,
                                                           call.place().context));
  follow_reserves(call, *call.recorder().graphs.plan_of(*params.phGraphExec));
  call.object_made(MemoryKind::graph, *params.phGraphExec);
}

template <class Params>
void instantiate(const Call& call) {
  if (call.succeeded()) read_graph<Params>(call);
  end_graph_call(call, false);
  note_refusal(call);
}

template <class Params>
void update(const Call& call) {
  const auto& params = call.params<Params>();
  if (call.succeeded())
    note_if_unread(call, call.recorder().graphs.updated(params.hGraphExec, params.hGraph));
  note_refusal(call);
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
void begin_destroy(const Call& call) {
  call.recorder().graphs.destroyed(call.params<cuGraphExecDestroy_params>().hGraphExec);
  call.overheads().begin(call.place(),
                         call.object_going(call.params<cuGraphExecDestroy_params>().hGraphExec));
}

void end_destroy(const Call& call) { call.overheads().end(PartKind::graph, "instantiated graphs"); }

void free_now(const Call& call, CUdeviceptr address, StackId stack) {
  call.recorder().ring.push(
      event::FreeBegun{.time = now(), .key = address, .thread = thread_id(), .stack = stack, .immediate = 1});
}

void follow_plan(const Call& call, const GraphPlan& plan, const Place& place) {
  follow_reserves(call, plan);
  const StackId launcher = call.recorder().stacks.capture();
  for (const GraphPlan::Step& step : plan.steps) {
    if (plan.frees_on_launch && !step.frees) free_now(call, step.address, launcher);
  }
  for (const GraphPlan::Step& step : plan.steps) {
    const StackId stack = step.stack != 0 ? step.stack : launcher;
    if (step.frees) {
      free_now(call, step.address, stack);
    } else {
      call.granted(Request{.bytes = step.bytes, .place = place, .flags = event::Allocation::graph_owned}.in(
                       step.residence),
                   step.address, stack);
    }
  }
}

/// An upload has the parameters of a launch, and takes the memory of the first one.
void begin_first_use(const Call& call) {
  CUgraphExec exec = call.params<cuGraphLaunch_params>().hGraph;
  if (call.uses().use_of(key_of(exec)) != FirstUses::Use::done)
    call.overheads().begin_run(call.place(), call.uses().site_of(address_of(exec)));
}

void end_first_use(const Call& call, bool runs) {
  CUgraphExec exec = call.params<cuGraphLaunch_params>().hGraph;
  if (Overheads::is_measuring()) {
    end_graph_call(call, runs);
    if (call.succeeded() && runs) call.uses().note(key_of(exec), FirstUses::Use::done);
  }
  if (!call.ran_out_of_memory()) return;
  std::uint64_t bytes = 0;
  for (const auto plan = call.recorder().graphs.plan_of(exec); const GraphPlan::Step& step : plan->steps)
    bytes += step.bytes;
  note_refusal(call, bytes != 0 ? bytes : event::Failure::unknown);
}

void upload(const Call& call) { end_first_use(call, false); }

void launch(const Call& call) {
  end_first_use(call, true);
  if (!call.succeeded()) return;
  const auto& params = call.params<cuGraphLaunch_params>();
  const Place place = call.place(params.hStream);
  if (const std::uint32_t number = call.recorder().graphs.plain_number(params.hGraph); number != 0)
    return call.launched({.graph = number}, place);
  const auto plan = call.recorder().graphs.plan_of(params.hGraph);
  call.launched({.graph = plan->number}, place);
  if (!plan->steps.empty()) follow_plan(call, *plan, place);
}

constexpr std::array graph_table{
    MEMTALLY_CALL(cuGraphAddMemAllocNode, nullptr, add_node<cuGraphAddMemAllocNode_params>),
    MEMTALLY_CALL(cuGraphAddMemFreeNode, nullptr, add_node<cuGraphAddMemFreeNode_params>),
    MEMTALLY_LATER_CALL(cuGraphAddNode, nullptr, add_node<later::cuGraphAddNode_params>),
    MEMTALLY_LATER_CALL(cuGraphAddNode_v2, nullptr, add_node<later::cuGraphAddNode_v2_params>),
    MEMTALLY_CALL(cuGraphInstantiate, begin_graph_call, instantiate<cuGraphInstantiate_params>),
    MEMTALLY_CALL(cuGraphInstantiate_v2, begin_graph_call, instantiate<cuGraphInstantiate_v2_params>),
    MEMTALLY_CALL(cuGraphInstantiateWithFlags, begin_graph_call,
                  instantiate<cuGraphInstantiateWithFlags_params>),
    MEMTALLY_CALL(cuGraphInstantiateWithParams, begin_graph_call,
                  instantiate<cuGraphInstantiateWithParams_params>),
    MEMTALLY_CALL(cuGraphInstantiateWithParams_ptsz, begin_graph_call,
                  instantiate<cuGraphInstantiateWithParams_params>),
    MEMTALLY_CALL(cuGraphExecUpdate, nullptr, update<cuGraphExecUpdate_params>),
    MEMTALLY_CALL(cuGraphExecUpdate_v2, nullptr, update<cuGraphExecUpdate_v2_params>),
    MEMTALLY_CALL(cuGraphExecDestroy, begin_destroy, end_destroy),
    MEMTALLY_CALL(cuGraphLaunch, begin_first_use, launch),
    MEMTALLY_CALL(cuGraphLaunch_ptsz, begin_first_use, launch),
    MEMTALLY_CALL(cuGraphUpload, begin_first_use, upload),
    MEMTALLY_CALL(cuGraphUpload_ptsz, begin_first_use, upload),
};

}  // namespace

std::span<const CallDecoder> graph_calls() { return graph_table; }

}  // namespace memtally
