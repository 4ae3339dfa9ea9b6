// Programs for --uses, --migrations and invalid frees.
#include <dlfcn.h>

#include <array>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "tests/programs/scenario.hpp"

namespace {

void write_to(CUfunction kernel, CUdeviceptr block, CUstream stream = nullptr, std::uint64_t bytes = 8) {
  std::array<void*, 2> parameters{&bytes, &block};
  OK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, parameters.data(), nullptr));
}

/// Passes the arguments in one buffer, as Triton's launcher may.
void write_through_buffer(CUfunction kernel, CUdeviceptr block) {
  std::array<std::uint64_t, 2> buffer{8, block};
  std::size_t size = sizeof buffer;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  std::array<void*, 5> extra{CU_LAUNCH_PARAM_BUFFER_POINTER, buffer.data(), CU_LAUNCH_PARAM_BUFFER_SIZE,
                             &size, CU_LAUNCH_PARAM_END};
  OK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra.data()));
}

}  // namespace

SCENARIO(planted_waste) {
  start_cuda();
  CUfunction kernel = load_kernel("write");
  const CUdeviceptr never = (MARK_LINE("never_used"), allocate(3 * mib + 512));
  const CUdeviceptr early = (MARK_LINE("taken_early"), allocate(5 * mib + 256));
  const CUdeviceptr late = (MARK_LINE("freed_late"), allocate(7 * mib + 8));
  OK(cuMemsetD8(late, 0, 64));
  const CUdeviceptr busy = allocate(16 * mib);
  for (int step = 0; step < 30; ++step) write_to(kernel, busy + mib);
  OK(cuCtxSynchronize());
  OK(cuMemFree(busy));
  write_through_buffer(kernel, early);
  OK(cuCtxSynchronize());
  for (const CUdeviceptr block : {never, early, late}) OK(cuMemFree(block));
}

/// Each block is used, and each in another way.
SCENARIO(roundabout_uses) {
  start_cuda();
  CUfunction ignore = load_kernel("ignore");
  CUfunction kernel = load_kernel("write");
  CUstream stream = new_stream();
  const CUdeviceptr pointed_to = (MARK_LINE("not_seen"), allocate(2 * mib));
  const CUdeviceptr table = allocate(mib);
  const CUdeviceptr in_graph = allocate(4 * mib);
  const CUdeviceptr copied = allocate(8 * mib);
  const CUdeviceptr filled = allocate(16 * mib);
  const CUdeviceptr from_one = allocate(mib);
  OK(cuMemcpyHtoD(table, &pointed_to, sizeof pointed_to));
  CUgraphExec graph = nullptr;
  OK(cuGraphInstantiateWithFlags(&graph, capture(stream, [&] { write_to(kernel, in_graph, stream); }), 0));
  for (int step = 0; step < 30; ++step) {
    OK(cuMemsetD32Async(filled, 0, 16, stream));
    OK(cuMemcpyDtoDAsync(copied, table, 8, stream));
    OK(cuGraphLaunch(graph, stream));
    write_to(ignore, from_one - 8, stream);
  }
  OK(cuCtxSynchronize());
}

/// The argument says how the kernels reach a block of 8 MiB. Another block, of 3 MiB, is never used.
SCENARIO(hard_to_see_use) {
  start_cuda();
  const std::string& way = arguments.at(0);
  CUfunction kernel = way == "library_kernel" ? load_library_kernel("ignore") : load_kernel("ignore");
  CUstream stream = new_stream();
  allocate(3 * mib);
  CUdeviceptr argument = 0;
  CUgraphExec graph = nullptr;
  if (way == "graph_memory") {
    const auto work = [&] {
      CUdeviceptr block = 0;
      OK(cuMemAllocAsync(&block, 8 * mib, stream));
      write_to(kernel, block, stream);
      OK(cuMemFreeAsync(block, stream));
    };
    OK(cuGraphInstantiateWithFlags(&graph, capture(stream, work), 0));
  } else if (way == "second_mapping") {
    OK(cuMemAddressReserve(&argument, 16 * mib, 0, 0, 0));
    for (const std::size_t offset : {0 * mib, 8 * mib})
      OK(cuMemMap(argument + offset, 8 * mib, 0, new_handle(8 * mib), 0));
  } else if (way == "managed_table") {
    write_to(kernel, allocate(8 * mib));
    OK(cuMemAllocManaged(&argument, 4 * kib, CU_MEM_ATTACH_GLOBAL));
  } else if (way == "packed_table" || way == "table_of_pinned_tables") {
    argument = allocate(4 * kib);
    CUdeviceptr stored = allocate(8 * mib);
    if (way != "packed_table") OK(cuMemAllocHost(reinterpret_cast<void**>(&stored), 4 * kib));
    std::array<char, 12> table{};
    std::memcpy(&table[4], &stored, sizeof stored);
    OK(cuMemcpyHtoD(argument, table.data(), table.size()));
  } else {
    constexpr std::size_t bytes = 8 * mib - 512;
    argument = allocate(bytes) + (way == "end_pointer" ? bytes : 0);
  }
  for (int step = 0; step < 30; ++step) {
    if (graph != nullptr) OK(cuGraphLaunch(graph, stream));
    write_to(kernel, argument, stream);
  }
  OK(cuCtxSynchronize());
}

/// The program is refused the output of its next kernel, or with the argument "killed" is killed before that
/// kernel.
SCENARIO(cut_short_before_use) {
  start_cuda();
  CUfunction kernel = load_kernel("write");
  const CUdeviceptr early = allocate(5 * mib);
  const CUdeviceptr input = allocate(3 * mib);
  const CUdeviceptr busy = allocate(mib);
  for (int step = 0; step < 30; ++step) write_to(kernel, busy);
  write_to(kernel, early);
  if (arguments.at(0) == "killed") std::raise(SIGKILL);
  CUdeviceptr output = 0;
  EXPECT(cuMemAlloc(&output, mib * mib), CUDA_ERROR_OUT_OF_MEMORY);
  OK(cuMemFree(input));
  std::exit(1);
}

/// Uses each block by one of the calls that the fake driver lacks. One more block is never used.
SCENARIO(rarer_uses) {
  CUcontext context = start_cuda();
  CUfunction kernel = load_kernel("write");
  CUstream stream = new_stream();
  std::array<CUdeviceptr, 10> blocks{};
  for (CUdeviceptr& block : blocks) block = allocate(mib);
  allocate(3 * mib);
  const std::size_t width = 64;
  OK(call_driver("cuMemsetD2D16Async", blocks[0], width, short{0}, width / 2, width, stream));
  OK(call_driver("cuMemcpyPeerAsync", blocks[1], context, blocks[2], context, width, stream));
  OK(call_driver("cuMemcpyAsync", blocks[3], blocks[4], width, stream));
  CUDA_MEMCPY2D copy{};
  copy.srcMemoryType = copy.dstMemoryType = CU_MEMORYTYPE_DEVICE;
  copy.srcDevice = blocks[5];
  copy.dstDevice = blocks[6];
  copy.srcPitch = copy.dstPitch = copy.WidthInBytes = copy.Height = width;
  OK(call_driver("cuMemcpy2DAsync_v2", &copy, stream));
  const std::array<CUdeviceptr, 4> table{0, 0, 0, allocate(mib)};
  copy.srcMemoryType = CU_MEMORYTYPE_HOST;
  copy.srcHost = table.data();
  copy.srcPitch = copy.WidthInBytes = sizeof table / 2;
  copy.Height = 2;
  OK(call_driver("cuMemcpy2D_v2", &copy));

  CUgraph graph = nullptr;
  CUgraphNode node = nullptr;
  const CUgraphNode* no_dependencies = nullptr;
  OK(cuGraphCreate(&graph, 0));
  std::uint64_t bytes = 8;
  std::array<void*, 2> parameters{&bytes, &blocks[7]};
  const CUDA_KERNEL_NODE_PARAMS_v2 launch{kernel,  1,       1,      1, 1, 1, 1, 0, parameters.data(),
                                          nullptr, nullptr, nullptr};
  OK(call_driver("cuGraphAddKernelNode_v2", &node, graph, no_dependencies, std::size_t{0}, &launch));
  parameters[1] = &blocks[8];
  OK(call_driver("cuGraphKernelNodeSetParams_v2", node, &launch));
  const CUDA_MEMSET_NODE_PARAMS fill{blocks[9], 0, 0, 4, width, 1};
  OK(call_driver("cuGraphAddMemsetNode", &node, graph, no_dependencies, std::size_t{0}, &fill, context));
  OK(cuCtxSynchronize());
}

SCENARIO(managed_in_turn) {
  start_cuda();
  CUfunction kernel = load_kernel("write");
  const auto touch_on_host = [](CUdeviceptr block, std::size_t bytes) {
    if (dlsym(RTLD_DEFAULT, "fake_touch_on_host") != nullptr)
      return OK(call_driver("fake_touch_on_host", block));
    std::memset(reinterpret_cast<void*>(block), 1, bytes);  // NOLINT(performance-no-int-to-ptr)
  };
  CUdeviceptr shared = 0;
  CUdeviceptr input = 0;
  OK(cuMemAllocManaged(&shared, 8 * mib, CU_MEM_ATTACH_GLOBAL)), MARK_LINE("shared");
  OK(cuMemAllocManaged(&input, 2 * mib, CU_MEM_ATTACH_GLOBAL));
  touch_on_host(input, 2 * mib);
  for (int round = 0; round < 3; ++round) {
    touch_on_host(shared, 8 * mib);
    write_to(kernel, shared, nullptr, 8 * mib);
    write_to(kernel, input, nullptr, 2 * mib);
    OK(cuCtxSynchronize());
  }
  OK(cuMemFree(shared));
}

/// Each argument adds one more double free.
SCENARIO(invalid_frees) {
  start_cuda();
  int gpus = 0;
  OK(cuDeviceGetCount(&gpus));
  const CUdeviceptr kept = allocate(2 * mib);
  const CUdeviceptr twice = (MARK_LINE("allocation"), allocate(4 * mib));
  OK(cuMemFree(twice)), MARK_LINE("first_free");
  for (std::size_t tries = 0; tries < 3 + arguments.size(); ++tries)
    EXPECT(cuMemFree(twice), CUDA_ERROR_INVALID_VALUE), MARK_LINE("double_free");
  EXPECT(cuMemFree(4096), CUDA_ERROR_INVALID_VALUE), MARK_LINE("never_handed_out");
  EXPECT(cuMemFree(kept + 512), CUDA_ERROR_INVALID_VALUE), MARK_LINE("inside_block");
  OK(cuMemFree(0));
  OK(cuMemFree(kept));
}

SCENARIO(wrong_free) {
  start_cuda();
  void* pinned = nullptr;
  OK(cuMemAllocHost(&pinned, mib));
  EXPECT(cuMemFree(reinterpret_cast<CUdeviceptr>(pinned)), CUDA_ERROR_INVALID_VALUE);
  CUdeviceptr range = 0;
  OK(cuMemAddressReserve(&range, 2 * mib, 0, 0, 0));
  OK(cuMemMap(range, 2 * mib, 0, new_handle(2 * mib), 0));
  EXPECT(cuMemFree(range), CUDA_ERROR_INVALID_VALUE);
}
