// Launches, and memory that graphs own.
#include <thread>

#include "tests/programs/scenario.hpp"

namespace {

CUgraph capture_scratch(CUstream stream, std::size_t bytes) {
  return capture(stream, [&] {
    CUdeviceptr pointer = 0;
    OK(cuMemAllocAsync(&pointer, bytes, stream));
    OK(cuMemFreeAsync(pointer, stream));
  });
}

CUgraphExec instantiate(CUgraph graph, unsigned long long flags = 0) {
  CUgraphExec exec = nullptr;
  OK(cuGraphInstantiateWithFlags(&exec, graph, flags));
  return exec;
}

void run(CUgraphExec exec, CUstream stream, int times = 1) {
  for (int i = 0; i < times; ++i) OK(cuGraphLaunch(exec, stream));
  OK(cuCtxSynchronize());
}

/// The null stream can be captured only where it means the thread's own.
CUstream capturable_stream() {
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
  return nullptr;
#else
  return new_stream();
#endif
}

}  // namespace

SCENARIO(launches) {
  start_cuda();
  CUfunction kernel = load_kernel("idle");
  CUstream stream = capturable_stream();
  OK(cuLaunchKernel(kernel, 100000, 3, 2, 32, 4, 2, 128, stream, nullptr, nullptr));
  const CUlaunchConfig config{7, 1, 1, 64, 1, 1, 0, new_stream(), nullptr, 0};
  OK(cuLaunchKernelEx(&config, kernel, nullptr, nullptr));
  OK(cuLaunchCooperativeKernel(kernel, 2, 1, 1, 16, 1, 1, 0, stream, nullptr));
  EXPECT(cuLaunchKernel(kernel, 1, 1, 1, 5000, 1, 1, 0, stream, nullptr, nullptr), CUDA_ERROR_INVALID_VALUE);
  run(instantiate(capture(stream, [&] { launch(kernel, stream); })), stream, 2);
}

SCENARIO(many_launches) {
  start_cuda();
  CUfunction kernel = load_kernel(arguments.size() > 1 ? arguments[1].c_str() : "idle");
  for (int i = std::stoi(arguments.at(0)); i > 0; --i) launch(kernel, nullptr);
  allocate(mib);
  OK(cuCtxSynchronize());
}

SCENARIO(graph_never_launched) {
  start_cuda();
  instantiate(capture_scratch(capturable_stream(), 50 * mib));
}

SCENARIO(graph) {
  start_cuda();
  CUstream stream = capturable_stream();
  CUgraph captured = capture(stream, [&] {
    CUdeviceptr pointer = 0;
    MARK_LINE("capture"), OK(cuMemAllocAsync(&pointer, 50 * mib, stream));
    OK(cuMemFreeAsync(pointer, stream));
    OK(cuMemAllocAsync(&pointer, 30 * mib, stream));
    OK(cuMemFreeAsync(pointer, stream));
  });
  CUgraphExec exec = instantiate(captured);
  OK(cuGraphDestroy(captured));
  run(exec, stream, 3);
  OK(cuGraphExecDestroy(exec));
}

SCENARIO(graph_blocks_outlive_the_launch) {
  start_cuda();
  CUstream stream = new_stream();
  CUdeviceptr pointer = 0;
  CUgraphExec takes = instantiate(capture(stream, [&] { OK(cuMemAllocAsync(&pointer, 6 * mib, stream)); }));
  run(takes, stream);
  EXPECT(cuGraphLaunch(takes, stream), CUDA_ERROR_INVALID_VALUE);
  OK(cuMemFreeAsync(pointer, stream));
  run(takes, stream);

  // The captured free does nothing until its own graph runs.
  CUgraphExec frees = instantiate(capture(stream, [&] { OK(cuMemFreeAsync(pointer, stream)); }));
  allocate(mib);
  run(frees, stream);
}

SCENARIO(graph_frees_on_launch) {
  start_cuda();
  CUstream stream = new_stream();
  CUdeviceptr pointer = 0;
  CUgraph captured = capture(stream, [&] { OK(cuMemAllocAsync(&pointer, 6 * mib, stream)); });
  run(instantiate(captured, CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH), stream, 3);
}

SCENARIO(graph_branches) {
  start_cuda();
  CUgraph built = nullptr;
  OK(cuGraphCreate(&built, 0));
  for (const std::size_t bytes : {4 * mib, 8 * mib}) {
    CUDA_MEM_ALLOC_NODE_PARAMS request{pool_properties(), nullptr, 0, bytes, 0};
    CUgraphNode takes = nullptr;
    CUgraphNode frees = nullptr;
    OK(cuGraphAddMemAllocNode(&takes, built, nullptr, 0, &request));
    OK(cuGraphAddMemFreeNode(&frees, built, &takes, 1, request.dptr));
  }
  run(instantiate(built), new_stream());
}

SCENARIO(graph_updated) {
  start_cuda();
  CUstream stream = new_stream();
  CUgraphExec exec = instantiate(capture_scratch(stream, 8 * mib));
  run(exec, stream);
  CUgraphExecUpdateResultInfo result{};
  OK(cuGraphExecUpdate(exec, capture_scratch(stream, 16 * mib), &result));
  run(exec, stream);
}

#if CUDA_VERSION >= 13000
SCENARIO(graph_in_a_graph) {
  start_cuda();
  CUstream stream = new_stream();
  CUgraph parent = nullptr;
  OK(cuGraphCreate(&parent, 0));
  CUgraphNodeParams child{};
  child.type = CU_GRAPH_NODE_TYPE_GRAPH;
  child.graph = {capture_scratch(stream, 8 * mib), CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE};
  CUgraphNode node = nullptr;
  OK(cuGraphAddNode(&node, parent, nullptr, nullptr, 0, &child));
  run(instantiate(parent), stream, 2);
}
#endif

SCENARIO(slow_capture) {
  start_cuda();
  CUfunction kernel = load_kernel("touch");
  CUstream stream = new_stream();
  launch(kernel, stream);
  const auto work = [&] {
    CUdeviceptr pointer = 0;
    OK(cuMemAllocAsync(&pointer, 2 * mib, stream));
    launch(kernel, stream);
    std::this_thread::sleep_for(std::chrono::milliseconds(700));
    OK(cuMemFreeAsync(pointer, stream));
  };
  run(instantiate(capture(stream, work)), stream);
}
