// Programs for the questions: what grows, what changed, what happened when.
#include <nvtx3/nvToolsExt.h>

#include <array>
#include <chrono>
#include <fstream>
#include <thread>

#include "tests/programs/scenario.hpp"

namespace {

void pause_for(int milliseconds) { std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds)); }

CUfunction kernel_named(const std::string& name) {
  const std::string ptx =
      ".version 7.0\n.target sm_50\n.address_size 64\n.visible .entry " + name + "() { ret; }\n";
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  OK(cuModuleLoadData(&module, ptx.c_str()));
  OK(cuModuleGetFunction(&kernel, module, name.c_str()));
  return kernel;
}

}  // namespace

// All but two lines are healthy. The argument is the pause in each pass, in milliseconds.
SCENARIO(leak) {
  start_cuda();
  CUfunction kernel = load_kernel("idle");
  for (int layer = 0; layer < 48; ++layer) allocate(2 * mib);
  std::vector<CUdeviceptr> history;
  for (int pass = 0; pass < 100; ++pass) {
    CUdeviceptr block = 0;
    if (pass == 0) {
      for (int tensor = 0; tensor < 96; ++tensor) allocate(mib);  // An optimizer's state.
    }
    if (pass < 50) allocate(64 * kib);  // A cache.
    if (pass == 70) allocate(64 * mib);
    if (arguments.size() < 2) {
      OK(cuMemAlloc(&block, 4 * kib)), MARK_LINE("lost");
      OK(cuMemAlloc(&history.emplace_back(), 256 * kib)), MARK_LINE("hoarded");
    }
    block = allocate(static_cast<std::size_t>(1 + pass % 5) * mib);
    launch(kernel, nullptr);
    OK(cuMemFree(block));
    pause_for(std::stoi(arguments.at(0)));
  }
  for (const CUdeviceptr block : history) OK(cuMemFree(block));
}

SCENARIO(leak_in_a_range) {
  start_cuda();
  nvtxRangePushA("serve");
  leak({"0"});
  nvtxRangePop();
}

SCENARIO(leak_and_wait) {
  leak({"0"});
  std::ofstream("ready").put('\n');
  wait_for_file("go");
}

SCENARIO(objects_pile_up) {
  start_cuda();
  CUfunction kernel = load_kernel("idle");
  CUstream stream = new_stream();
  CUgraph graph = capture(stream, [&] { launch(kernel, stream); });
  for (int pass = 0; pass < 40; ++pass) {
    CUgraphExec kept = nullptr;
    CUgraphExec tidied = nullptr;
    OK(cuGraphInstantiate(&kept, graph, 0)), MARK_LINE("graph");
    OK(cuGraphInstantiate(&tidied, graph, 0));
    OK(cuGraphExecDestroy(tidied));
    load_module();
    OK(cuModuleUnload(load_module()));
  }
}

// 8 MiB all along, with a spike of 100 MiB in the first act and two of 20 MiB in the second.
SCENARIO(acts) {
  start_cuda();
  const std::array kernels{kernel_named("prepare"), kernel_named(arguments.empty() ? "solve" : arguments[0])};
  allocate(8 * mib);
  const auto spike = [&](const char* name, std::size_t bytes) {
    nvtxRangePushA(name);
    launch(kernels[0], nullptr);
    const CUdeviceptr block = allocate(bytes);
    launch(kernels[1], nullptr);
    pause_for(20);
    OK(cuMemFree(block));
    nvtxRangePop();
    pause_for(20);
  };
  spike(arguments.empty() ? "first" : arguments[0].c_str(), 100 * mib);
  spike("second", 20 * mib);
  OK(cuMemFree(allocate(50 * mib)));
  CUdeviceptr refused = 0;
  EXPECT(cuMemAlloc(&refused, mib << 20U), CUDA_ERROR_OUT_OF_MEMORY);
  spike("second", 20 * mib);
}

// Both GPUs launch in turn, before and after the first one's peak.
SCENARIO(gpus_in_turn) {
  std::vector<std::pair<CUcontext, CUfunction>> gpus;
  for (const CUdevice device : {0, 1}) {
    CUcontext context = start_cuda(device);
    gpus.emplace_back(context, load_kernel("idle"));
  }
  for (int pass = 0; pass < 8; ++pass) {
    for (const auto& [context, kernel] : gpus) {
      OK(cuCtxSetCurrent(context));
      if (pass == 4) allocate(mib);
      launch(kernel, nullptr);
    }
  }
}

SCENARIO(range_after_a_spike) {
  start_cuda();
  pause_for(300);
  OK(cuMemFree(allocate(1000 * mib)));
  nvtxRangePushA("small");
  allocate(16 * mib);
  nvtxRangePop();
}

// So many rounds, from so many stacks, with one spike of 1 GiB that lasts for a single call.
SCENARIO(busy) {
  start_cuda();
  const auto rounds = static_cast<unsigned>(std::stoul(arguments.at(0)));
  std::vector<CUdeviceptr> blocks(std::stoul(arguments.at(1)));
  for (unsigned round = 0; round < rounds; ++round) {
    const auto slot = static_cast<unsigned>(std::size_t{round} * 7919 % blocks.size());
    if (blocks[slot] != 0) OK(cuMemFree(blocks[slot]));
    from_stack(slot, [&] { blocks[slot] = allocate((1 + round % 13) * kib); });
    if (round == rounds / 3) OK(cuMemFree(allocate(1024 * mib)));
  }
}

SCENARIO(watched) {
  start_cuda();
  allocate(32 * mib);
  OK(cuMemFree(allocate(64 * mib)));
  std::ofstream("ready").put('\n');
  wait_for_file("go");
  allocate(8 * mib);
}

/// Like JAX, it creates an event in each step. And like Python, it takes a while to exit.
SCENARIO(leak_and_linger) {
  start_cuda();
  CUfunction kernel = load_kernel("idle");
  for (int step = 0; step < 20; ++step) {
    allocate(4 * mib);
    launch(kernel, nullptr);
    CUevent done = nullptr;
    OK(cuEventCreate(&done, 0));
  }
  std::this_thread::sleep_for(std::chrono::seconds(1));
}
