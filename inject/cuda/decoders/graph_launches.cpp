// Graphs. Their allocation nodes take memory at each launch, and not when they are captured.
#include <array>

#include "inject/cuda/decoders/decoder.hpp"

namespace memtally {
namespace {

constexpr const char* instantiated_graphs = "instantiated graphs";

FirstUses::Key graph_key(CUgraphExec exec) { return {address_of(exec), 0}; }

void report_unreadable_graph(const Call& call) {
  call.recorder().emitter.add_gap("a graph could not be read, so its allocations are missing");
}

void end_measuring_graph(const Call& call, bool runs_kernel) {
  call.footprint().end_run(call.name(), call.outcome(runs_kernel), PartKind::graph, instantiated_graphs);
}

void record_if_graph_refused(const Call& call, std::uint64_t bytes = event::Failure::unknown) {
  if (call.ran_out_of_memory())
    call.record_refusal(
        event::Failure{.bytes = bytes, .device = call.scope().device, .purpose = Purpose::graph});
}

/// Records what the pool of graphs has reserved on each GPU where the graph allocates.
void refresh_graph_pools(const Call& call, const GraphPlan& plan) {
  std::optional<DeviceId> last;
  for (const GraphPlan::Step& step : plan.steps) {
    if (step.frees || std::exchange(last, step.location.device) == step.location.device) continue;
    call.recorder().pools.follow_graphs(step.location.device);
    call.recorder().pools.refresh(step.location.device);
  }
}

void begin_instantiate(const Call& call) { call.footprint().begin_run(call.scope(), 0); }

void end_instantiate(const Call& call, std::uint64_t flags) {
  if (call.succeeded()) {
    const auto [exec, graph] = call.arguments<CUgraphExec*, CUgraph>();
    Graphs& graphs = call.recorder().graphs;
    if (!graphs.instantiated(*exec, graph, flags, call.scope().context)) report_unreadable_graph(call);
    refresh_graph_pools(call, *graphs.plan_of(*exec));
    call.record_object(MemoryKind::graph, *exec);
  }
  end_measuring_graph(call, false);
  record_if_graph_refused(call);
}

void instantiate(const Call& call) { end_instantiate(call, 0); }

void instantiate_with_flags(const Call& call) {
  end_instantiate(call, call.argument<CUgraphExec*, CUgraph, unsigned long long>());
}

void instantiate_with_params(const Call& call) {
  const auto* params = call.argument<CUgraphExec*, CUgraph, const CUDA_GRAPH_INSTANTIATE_PARAMS*>();
  end_instantiate(call, call.succeeded() ? params->flags : 0);
}

void update_graph(const Call& call) {
  const auto [exec, graph] = call.arguments<CUgraphExec, CUgraph>();
  if (call.succeeded() && !call.recorder().graphs.updated(exec, graph)) report_unreadable_graph(call);
  record_if_graph_refused(call);
}

void add_memory_node(const Call& call) {
  if (call.succeeded())
    call.recorder().graphs.node_added(*call.argument<CUgraphNode*>(), call.recorder().stacks.capture());
}

/// `Between` are the types of the parameters between the graph and the node's CUgraphNodeParams, a struct
/// that starts with the node's type.
template <class... Between>
void add_node_of_any_type(const Call& call) {
  if (!call.succeeded()) return;
  const CUgraphNodeType type = *call.argument<CUgraphNode*, CUgraph, Between..., const CUgraphNodeType*>();
  if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC || type == CU_GRAPH_NODE_TYPE_MEM_FREE) add_memory_node(call);
}

/// The graph is forgotten at the entry, because by the exit another thread may have been given its handle.
void begin_destroy_graph(const Call& call) {
  CUgraphExec exec = call.argument<CUgraphExec>();
  call.recorder().graphs.destroyed(exec);
  call.footprint().begin(call.scope(), call.record_end_of_object(exec));
}

void end_destroy_graph(const Call& call) { call.footprint().end(PartKind::graph, instantiated_graphs); }

void record_free_by_graph(const Call& call, CUdeviceptr address, StackId stack) {
  call.recorder().emitter.push(
      event::FreeBegun{.time = now(), .key = address, .thread = thread_id(), .stack = stack, .immediate = 1});
}

/// Records the allocations and frees of one launch.
void record_plan(const Call& call, const GraphPlan& plan, const CallScope& scope) {
  refresh_graph_pools(call, plan);
  const StackId launcher = call.recorder().stacks.capture();
  for (const GraphPlan::Step& step : plan.steps) {
    if (plan.frees_on_launch && !step.frees) record_free_by_graph(call, step.address, launcher);
  }
  for (const GraphPlan::Step& step : plan.steps) {
    const StackId stack = step.stack != 0 ? step.stack : launcher;
    if (step.frees) {
      record_free_by_graph(call, step.address, stack);
    } else {
      const Request request{.bytes = step.bytes, .scope = scope, .flags = event::Allocation::graph_owned};
      call.record_block(request.at(step.location), step.address, stack);
    }
  }
}

/// An upload takes the memory that the first launch would otherwise take, so both are measured until the
/// graph has run once.
void begin_use_of_graph(const Call& call) {
  CUgraphExec exec = call.argument<CUgraphExec>();
  if (call.uses().use_of(graph_key(exec)) != FirstUses::Use::done)
    call.footprint().begin_run(call.scope(), call.uses().site_of(address_of(exec)));
}

void end_use_of_graph(const Call& call, bool runs) {
  CUgraphExec exec = call.argument<CUgraphExec>();
  if (call.footprint().is_measuring()) {
    end_measuring_graph(call, runs);
    if (call.succeeded() && runs) call.uses().note(graph_key(exec), FirstUses::Use::done);
  }
  if (!call.ran_out_of_memory()) return;
  std::uint64_t bytes = 0;
  for (const auto plan = call.recorder().graphs.plan_of(exec); const GraphPlan::Step& step : plan->steps)
    bytes += step.bytes;
  record_if_graph_refused(call, bytes != 0 ? bytes : event::Failure::unknown);
}

void upload_graph(const Call& call) { end_use_of_graph(call, false); }

void launch_graph(const Call& call) {
  end_use_of_graph(call, true);
  if (!call.succeeded()) return;
  const auto [exec, stream] = call.arguments<CUgraphExec, CUstream>();
  const CallScope scope = call.scope(stream);
  if (const std::uint32_t number = call.recorder().graphs.number_if_without_memory(exec); number != 0) {
    call.record_launch({.graph = number}, scope);
    return;
  }
  const auto plan = call.recorder().graphs.plan_of(exec);
  call.record_launch({.graph = plan->number}, scope);
  if (!plan->steps.empty()) record_plan(call, *plan, scope);
}

}  // namespace

std::span<const Decoder> graph_decoders() {
  static constexpr auto rows = std::to_array<Decoder>({
      {"cuGraphAddMemAllocNode", nullptr, add_memory_node},
      {"cuGraphAddMemFreeNode", nullptr, add_memory_node},
      {"cuGraphAddNode", nullptr, add_node_of_any_type<const CUgraphNode*, std::size_t>, Decoder::newer},
      {"cuGraphAddNode_v2", nullptr, add_node_of_any_type<const CUgraphNode*, const void*, std::size_t>,
       Decoder::newer},
      {"cuGraphInstantiate", begin_instantiate, instantiate},
      {"cuGraphInstantiate_v2", begin_instantiate, instantiate},
      {"cuGraphInstantiateWithFlags", begin_instantiate, instantiate_with_flags},
      {"cuGraphInstantiateWithParams", begin_instantiate, instantiate_with_params},
      {"cuGraphInstantiateWithParams_ptsz", begin_instantiate, instantiate_with_params},
      {"cuGraphExecUpdate", nullptr, update_graph},
      {"cuGraphExecUpdate_v2", nullptr, update_graph},
      {"cuGraphExecDestroy", begin_destroy_graph, end_destroy_graph},
      {"cuGraphLaunch", begin_use_of_graph, launch_graph},
      {"cuGraphLaunch_ptsz", begin_use_of_graph, launch_graph},
      {"cuGraphUpload", begin_use_of_graph, upload_graph},
      {"cuGraphUpload_ptsz", begin_use_of_graph, upload_graph},
  });
  return rows;
}

}  // namespace memtally
