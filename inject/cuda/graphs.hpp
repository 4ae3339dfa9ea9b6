#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "inject/cuda/pools.hpp"
#include "inject/host/modules.hpp"

namespace memtally {

/// What each launch of an instantiated graph does to memory.
struct GraphPlan {
  struct Step {
    CUdeviceptr address = 0;
    std::uint64_t bytes = 0;
    bool frees = false;
    MemoryLocation location{};
    StackId stack = 0;  ///< Where the node was captured or added.
  };

  std::uint32_t number = 0;
  std::uint32_t context = 0;
  bool frees_on_launch = false;
  std::vector<Step> steps{};
};

/// Reads graphs' memory nodes when they are instantiated, since a graph may be destroyed before it is
/// launched.
class Graphs {
 public:
  Graphs(const Driver& driver, Devices& devices) : driver_(driver), devices_(devices) {}

  /// These note the stack of a memory node that this thread has just captured, or added directly.
  void node_captured(CUstream stream, StackId stack);
  void node_added(CUgraphNode node, StackId stack);

  /// These two return false if the graph could not be read.
  bool instantiated(CUgraphExec exec, CUgraph graph, std::uint64_t flags, std::uint32_t context);
  bool updated(CUgraphExec exec, CUgraph graph);
  void destroyed(CUgraphExec exec);
  void context_ending(std::uint32_t context);
  /// Returns the number of a graph that is known to have no memory nodes, and otherwise 0. It takes no lock.
  [[nodiscard]] std::uint32_t number_if_without_memory(CUgraphExec exec) const {
    return static_cast<std::uint32_t>(numbers_without_memory_.find({address_of(exec)}).value_or(0));
  }
  /// The result is never null. A graph that is not known gets an empty plan.
  std::shared_ptr<const GraphPlan> plan_of(CUgraphExec exec);

 private:
  struct Node {
    CUgraphNode handle = nullptr;
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    std::size_t unfinished_dependencies = 0;
    std::vector<std::size_t> dependents{};
  };

  bool make_plan(CUgraphExec exec, CUgraph graph, GraphPlan plan);
  bool add_steps(CUgraph graph, std::vector<GraphPlan::Step>& steps);
  bool add_step(const Node& node, std::vector<GraphPlan::Step>& steps);
  bool link(CUgraph graph, std::vector<Node>& nodes) const;
  StackId stack_of(CUgraphNode node);

  const Driver& driver_;
  Devices& devices_;
  std::mutex mutex_;
  /// The entry of a destroyed node stays until another memory node gets its handle.
  std::unordered_map<CUgraphNode, StackId> stacks_;
  std::unordered_map<CUgraphExec, std::shared_ptr<const GraphPlan>> plans_;
  LookupTable numbers_without_memory_;
  std::atomic<std::uint32_t> last_number_{0};
};

}  // namespace memtally
