// Programs whose growth is not a matter of plain blocks.
#include <unistd.h>

#include <cstring>
#include <fstream>

#include "tests/programs/scenario.hpp"

SCENARIO(handles_pile_up) {
  start_cuda();
  CUfunction kernel = load_kernel("idle");
  for (int step = 0; step < 200; ++step) {
    CUstream stream = nullptr;
    CUevent kept = nullptr;
    CUevent tidied = nullptr;
    OK(cuStreamCreate(&stream, 0)), MARK_LINE("stream");
    OK(cuEventCreate(&kept, 0)), MARK_LINE("event");
    OK(cuEventCreate(&tidied, 0));
    launch(kernel, stream);
    OK(cuEventDestroy(tidied));
  }
}

// No stack leaks more than one block.
SCENARIO(leak_from_many_stacks) {
  start_cuda();
  CUfunction kernel = load_kernel("idle");
  for (unsigned step = 0; step < 120; ++step) {
    CUdeviceptr block = 0;
    if (step % 2 == 0) from_stack(step, [&] { OK(cuMemAlloc(&block, mib)), MARK_LINE("lost"); });
    launch(kernel, nullptr);
  }
}

SCENARIO(ask_for_more_each_step) {
  start_cuda();
  CUfunction kernel = load_kernel("idle");
  for (std::size_t step = 1; step <= 60; ++step) {
    CUdeviceptr block = 0;
    OK(cuMemAlloc(&block, step * mib)), MARK_LINE("larger");
    launch(kernel, nullptr);
    OK(cuMemFree(block));
    launch(kernel, nullptr);
  }
}

// It frees its early peak, then leaks a fortieth of the card in each step. It tidies up once it is refused.
SCENARIO(leak_until_refused) {
  start_cuda();
  CUfunction kernel = load_kernel("idle");
  std::size_t free = 0;
  std::size_t total = 0;
  OK(cuMemGetInfo(&free, &total));
  const std::size_t piece = free / (80 * mib) * 2 * mib;
  OK(cuMemFree(allocate(free - 64 * mib)));
  usleep(200'000);
  std::vector<CUdeviceptr> kept;
  for (CUdeviceptr block = 0; (MARK_LINE("kept"), cuMemAlloc(&block, piece)) == CUDA_SUCCESS;) {
    kept.push_back(block);
    launch(kernel, nullptr);
  }
  for (const CUdeviceptr block : kept) OK(cuMemFree(block));
  std::exit(1);
}

// The owner frees a block while another process has it mapped.
SCENARIO(lend_and_free) {
  start_cuda();
  CUdeviceptr block = 0;
  CUipcMemHandle handle{};
  OK(cuMemAlloc(&block, 6 * mib)), MARK_LINE("lent");
  OK(cuIpcGetMemHandle(&handle, block));
  std::ofstream("handle.new").write(handle.reserved, sizeof handle);
  insist(std::rename("handle.new", "handle") == 0, "rename");
  wait_for_file("mapped");
  OK(cuMemFree(block));
  std::ofstream("freed").put('\n');
}

SCENARIO(borrow) {
  start_cuda();
  wait_for_file("handle");
  CUipcMemHandle handle{};
  std::ifstream("handle").read(handle.reserved, sizeof handle);
  CUdeviceptr block = 0;
  OK(cuIpcOpenMemHandle(&block, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
  std::ofstream("mapped").put('\n');
  wait_for_file("freed");
  OK(cuIpcCloseMemHandle(block));
}

SCENARIO(count_gpus) {
  int count = 0;
  OK(cuInit(0));
  OK(cuDeviceGetCount(&count));
}

// NCCL asks in this way whether memory can be shared between hosts. The value is CU_MEM_HANDLE_TYPE_FABRIC.
SCENARIO(probe_for_fabric) {
  start_cuda();
  CUmemAllocationProp properties = handle_properties();
  const unsigned fabric = 8;
  std::memcpy(&properties.requestedHandleTypes, &fabric, sizeof fabric);
  CUmemGenericAllocationHandle handle = 0;
  if (cuMemCreate(&handle, 2 * mib, &properties, 0) == CUDA_SUCCESS) OK(cuMemRelease(handle));
  allocate(mib);
}

// Only the fake driver has this call.
SCENARIO(grow_unseen) {
  start_cuda();
  CUfunction kernel = load_kernel("idle");
  for (int step = 0; step < 40; ++step) {
    reinterpret_cast<void (*)(std::uint64_t)>(symbol_named("fake_take_unseen"))(16 * mib);
    launch(kernel, nullptr);
    usleep(60'000);
  }
}
