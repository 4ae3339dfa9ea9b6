#include "inject/cuda/graphs.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "inject/cuda/later_cuda.hpp"

namespace memtally {

void Graphs::node_captured(CUstream stream, StackId stack) {
  // A captured call does not return its node, but the stream's next node would depend on that one alone.
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  const CUgraphNode* last_nodes = nullptr;
  std::size_t count = 0;
  if (driver_.capture_nodes != nullptr &&
      driver_.capture_nodes(stream, &status, nullptr, nullptr, &last_nodes, &count) == CUDA_SUCCESS &&
      count == 1)
    node_added(*last_nodes, stack);
}

void Graphs::node_added(CUgraphNode node, StackId stack) {
  const std::scoped_lock lock(mutex_);
  stacks_[node] = stack;
}

StackId Graphs::stack_of(CUgraphNode node) {
  const std::scoped_lock lock(mutex_);
  const auto found = stacks_.find(node);
  return found != stacks_.end() ? found->second : 0;
}

bool Graphs::instantiated(CUgraphExec exec, CUgraph graph, std::uint64_t flags, std::uint32_t context) {
  const bool frees_on_launch = (flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH) != 0;
  return make_plan(exec, graph,
                   {.number = ++last_number_, .context = context, .frees_on_launch = frees_on_launch});
}

bool Graphs::updated(CUgraphExec exec, CUgraph graph) {
  const auto before = plan_of(exec);
  // An update keeps the graph's shape, so one without memory nodes stays so.
  return before->steps.empty() || make_plan(exec, graph,
                                            {.number = before->number,
                                             .context = before->context,
                                             .frees_on_launch = before->frees_on_launch});
}

void Graphs::destroyed(CUgraphExec exec) {
  const std::scoped_lock lock(mutex_);
  plans_.erase(exec);
  numbers_without_memory_.erase({address_of(exec)});
}

void Graphs::context_ending(std::uint32_t context) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(plans_, [&](const auto& entry) {
    const bool ends = entry.second->context == context;
    if (ends) numbers_without_memory_.erase({address_of(entry.first)});
    return ends;
  });
}

std::shared_ptr<const GraphPlan> Graphs::plan_of(CUgraphExec exec) {
  const std::scoped_lock lock(mutex_);
  auto& plan = plans_[exec];
  if (!plan) plan = std::make_shared<GraphPlan>(GraphPlan{.number = ++last_number_});
  return plan;
}

bool Graphs::make_plan(CUgraphExec exec, CUgraph graph, GraphPlan plan) {
  const bool whole = add_steps(graph, plan.steps);
  const std::scoped_lock lock(mutex_);
  numbers_without_memory_.set({address_of(exec)}, plan.steps.empty() ? plan.number : 0);
  plans_[exec] = std::make_shared<GraphPlan>(std::move(plan));
  return whole;
}

// Branches may run side by side, so a free is put off for as long as any other node is ready.
// NOLINTNEXTLINE(misc-no-recursion): as deep as the program nests its graphs.
bool Graphs::add_steps(CUgraph graph, std::vector<GraphPlan::Step>& steps) {
  std::size_t count = 0;
  if (driver_.graph_nodes(graph, nullptr, &count) != CUDA_SUCCESS) return false;
  std::vector<CUgraphNode> handles(count);
  if (count != 0 && driver_.graph_nodes(graph, handles.data(), &count) != CUDA_SUCCESS) return false;

  std::vector<Node> nodes;
  bool may_move_memory = false;
  for (CUgraphNode handle : handles) {
    Node& node = nodes.emplace_back(Node{handle});
    if (driver_.node_type(handle, &node.type) != CUDA_SUCCESS) return false;
    may_move_memory |= node.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC ||
                       node.type == CU_GRAPH_NODE_TYPE_MEM_FREE || node.type == CU_GRAPH_NODE_TYPE_GRAPH;
  }
  if (!may_move_memory) return true;
  if (!link(graph, nodes)) return false;

  std::set<std::pair<bool, std::size_t>> ready;
  const auto offer = [&](std::size_t index) {
    if (nodes[index].unfinished_dependencies == 0)
      ready.emplace(nodes[index].type == CU_GRAPH_NODE_TYPE_MEM_FREE, index);
  };
  for (std::size_t index = 0; index < nodes.size(); ++index) offer(index);
  while (!ready.empty()) {
    const Node& node = nodes[ready.extract(ready.begin()).value().second];
    if (!add_step(node, steps)) return false;
    for (const std::size_t dependent : node.dependents) {
      --nodes[dependent].unfinished_dependencies;
      offer(dependent);
    }
  }
  return true;
}

// NOLINTNEXTLINE(misc-no-recursion)
bool Graphs::add_step(const Node& node, std::vector<GraphPlan::Step>& steps) {
  if (node.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
    CUDA_MEM_ALLOC_NODE_PARAMS request{};
    if (driver_.allocation_node(node.handle, &request) != CUDA_SUCCESS) return false;
    steps.push_back(
        {.address = request.dptr,
         .bytes = request.bytesize,
         .location = location_of(devices_, request.poolProps.allocType, request.poolProps.location),
         .stack = stack_of(node.handle)});
  } else if (node.type == CU_GRAPH_NODE_TYPE_MEM_FREE) {
    CUdeviceptr address = 0;
    if (driver_.free_node(node.handle, &address) != CUDA_SUCCESS) return false;
    steps.push_back({.address = address, .frees = true, .stack = stack_of(node.handle)});
  } else if (node.type == CU_GRAPH_NODE_TYPE_GRAPH) {
    CUgraph child = nullptr;
    return driver_.child_graph(node.handle, &child) == CUDA_SUCCESS && add_steps(child, steps);
  }
  return true;
}

bool Graphs::link(CUgraph graph, std::vector<Node>& nodes) const {
  const auto edges = [&](CUgraphNode* from, CUgraphNode* to, void* data, std::size_t* count) {
    return (driver_.graph_edges_with_data != nullptr
                ? driver_.graph_edges_with_data(graph, from, to, data, count)
                : driver_.graph_edges(graph, from, to, count)) == CUDA_SUCCESS;
  };
  std::size_t count = 0;
  if (!edges(nullptr, nullptr, nullptr, &count)) return false;
  std::vector<CUgraphNode> from(count);
  std::vector<CUgraphNode> to(count);
  std::vector<later::GraphEdgeData> data(count);
  if (count != 0 && !edges(from.data(), to.data(), data.data(), &count)) return false;

  std::unordered_map<CUgraphNode, std::size_t> index;
  for (std::size_t i = 0; i < nodes.size(); ++i) index[nodes[i].handle] = i;
  for (std::size_t i = 0; i < count; ++i) {
    nodes[index.at(from[i])].dependents.push_back(index.at(to[i]));
    ++nodes[index.at(to[i])].unfinished_dependencies;
  }
  return true;
}

}  // namespace memtally
