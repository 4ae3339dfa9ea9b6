// The older, newer and rarer forms of the calls that memtally follows.
#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <fstream>
#include <vector>

#include "tests/programs/scenario.hpp"

namespace {

CUgraph graph_that_takes(std::size_t bytes, bool frees) {
  CUstream stream = new_stream();
  return capture(stream, [&] {
    CUdeviceptr pointer = 0;
    OK(cuMemAllocAsync(&pointer, bytes, stream));
    if (frees) OK(cuMemFreeAsync(pointer, stream));
  });
}

void run_twice(CUgraphExec exec) {
  for (int i = 0; i < 2; ++i) OK(cuGraphLaunch(exec, nullptr));
  OK(cuCtxSynchronize());
}

/// A location in the second half of a GPU, as CUDA 13.4 writes it.
CUmemLocation in_locality_domain(int device) {
  const std::array fields{6, device + 256};
  CUmemLocation location{};
  std::memcpy(&location, fields.data(), sizeof location);
  return location;
}

}  // namespace

SCENARIO(every_instantiation) {
  start_cuda();
  CUgraphExec exec = nullptr;
  CUgraphNode fault = nullptr;
  for (const char* call : {"cuGraphInstantiate", "cuGraphInstantiate_v2"}) {
    OK(call_driver(call, &exec, graph_that_takes(mib, true), &fault, static_cast<char*>(nullptr),
                   std::size_t{0}));
    run_twice(exec);
  }
  CUgraphExecUpdateResult result{};
  OK(call_driver("cuGraphExecUpdate", exec, graph_that_takes(2 * mib, true), &fault, &result));
  run_twice(exec);
  for (const char* call : {"cuGraphInstantiateWithParams", "cuGraphInstantiateWithParams_ptsz"}) {
    CUDA_GRAPH_INSTANTIATE_PARAMS params{};
    params.flags = CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    OK(call_driver(call, &exec, graph_that_takes(3 * mib, false), &params));
    run_twice(exec);
  }
}

SCENARIO(older_launches) {
  start_cuda();
  CUfunction kernel = load_kernel("idle");
  OK(call_driver("cuFuncSetBlockShape", kernel, 1, 1, 1));
  OK(call_driver("cuLaunch", kernel));
  OK(call_driver("cuLaunchGrid", kernel, 2, 3));
  OK(call_driver("cuLaunchGridAsync", kernel, 4, 5, new_stream()));
  OK(cuCtxSynchronize());
}

SCENARIO(launch_on_two_gpus) {
  std::vector<CUDA_LAUNCH_PARAMS> launches;
  for (const unsigned device : {0U, 1U}) {
    start_cuda(static_cast<CUdevice>(device));
    launches.push_back({load_kernel("idle"), 7 + device, 1, 1, 32, 1, 1, 0, new_stream(), nullptr});
  }
  OK(call_driver("cuLaunchCooperativeKernelMultiDevice", launches.data(), 2U, 0U));
}

// Each context holds one block, and ends in another way.
SCENARIO(every_context) {
  OK(cuInit(0));
  CUcontext context = nullptr;
  OK(call_driver("cuCtxCreate_v2", &context, 0U, CUdevice{0}));
  allocate(mib);
  OK(cuCtxDestroy(context));
  OK(call_driver("cuCtxCreate_v3", &context, static_cast<CUexecAffinityParam*>(nullptr), 0, 0U, CUdevice{0}));
  allocate(mib);
  OK(cuCtxDestroy(context));
  for (const char* call :
       {"cuDevicePrimaryCtxRelease", "cuDevicePrimaryCtxRelease_v2", "cuDevicePrimaryCtxReset"}) {
    start_cuda();
    allocate(mib);
    OK(call_driver(call, CUdevice{0}));
  }
}

SCENARIO(many_streams) {
  start_cuda();
  std::array<CUstream, 200> streams{};
  for (CUstream& stream : streams) OK(cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, 0));
  for (CUstream stream : streams) OK(cuStreamDestroy(stream));
}

SCENARIO(older_imports) {
  start_cuda();
  std::vector<char> host(mib);
  OK(call_driver("cuMemHostRegister", host.data(), host.size(), 0U));
  OK(cuMemHostUnregister(host.data()));

  CUipcMemHandle handle{};
  CUdeviceptr pointer = 0;
  OK(cuIpcGetMemHandle(&handle, allocate(2 * mib)));
  OK(call_driver("cuIpcOpenMemHandle", &pointer, handle, 0U));
  OK(cuIpcCloseMemHandle(pointer));
  CUDA_EXTERNAL_MEMORY_BUFFER_DESC buffer{};
  buffer.size = mib;
  OK(cuExternalMemoryGetMappedBuffer(&pointer, nullptr, &buffer));
  OK(cuMemFree(pointer));
}

// The owner frees a block of 64 MiB that its child has open. The child closes it a little later.
SCENARIO(free_what_is_imported) {
  start_cuda();
  const CUdeviceptr block = allocate(64 * mib);
  CUipcMemHandle handle{};
  OK(cuIpcGetMemHandle(&handle, block));
  std::ofstream("handle").write(reinterpret_cast<const char*>(&handle), sizeof handle);
  const pid_t child = fork();
  if (child == 0) become({"outlast_the_owner"});
  wait_for_file("opened");
  OK(cuMemFree(block));
  std::ofstream("freed").put('\n');
  reap(child);
}

SCENARIO(outlast_the_owner) {
  start_cuda();
  CUipcMemHandle handle{};
  CUdeviceptr block = 0;
  std::ifstream("handle").read(reinterpret_cast<char*>(&handle), sizeof handle);
  OK(cuIpcOpenMemHandle(&block, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
  std::ofstream("opened").put('\n');
  wait_for_file("freed");
  // The processes of the fake driver do not see each other's blocks, so it has to be told.
  if (void* orphan = dlsym(RTLD_DEFAULT, "fake_orphan_import"))
    reinterpret_cast<void (*)(CUdeviceptr)>(orphan)(block);
  OK(cuIpcCloseMemHandle(block));
}

SCENARIO(locality_domains) {
  start_cuda(1);
  CUmemAllocationProp properties = handle_properties();
  properties.location = in_locality_domain(1);
  CUmemGenericAllocationHandle handle = 0;
  OK(cuMemCreate(&handle, 4 * mib, &properties, 0));

  CUmemPoolProps of_pool = pool_properties();
  of_pool.location = in_locality_domain(1);
  CUmemoryPool pool = nullptr;
  CUdeviceptr pointer = 0;
  OK(cuMemPoolCreate(&pool, &of_pool));
  OK(cuMemAllocFromPoolAsync(&pointer, mib, pool, nullptr));
}

#if CUDA_VERSION >= 13000
namespace {

CUresult create_green_context(CUgreenCtx& green) {
  CUdevResource processors{};
  CUdevResourceDesc description = nullptr;
  OK(cuDeviceGetDevResource(0, &processors, CU_DEV_RESOURCE_TYPE_SM));
  OK(cuDevResourceGenerateDesc(&description, &processors, 1));
  return cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM);
}

}  // namespace

SCENARIO(nodes_of_any_type) {
  start_cuda();
  CUgraph graph = nullptr;
  CUgraphNode node = nullptr;
  CUgraphExec exec = nullptr;
  CUgraphNodeParams params{};
  params.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC;
  params.alloc.poolProps = pool_properties();
  params.alloc.bytesize = mib;
  const CUgraphNode* none = nullptr;
  OK(cuGraphCreate(&graph, 0));
  OK(cuGraphAddNode(&node, graph, none, nullptr, 0, &params)), MARK_LINE("newer");
  params.alloc.bytesize = 2 * mib;
  OK(call_driver("cuGraphAddNode", &node, graph, none, std::size_t{0}, &params)), MARK_LINE("older");
  OK(cuGraphInstantiateWithFlags(&exec, graph, 0));
  OK(cuGraphLaunch(exec, nullptr));
}

SCENARIO(pool_for_a_location) {
  start_cuda();
  CUmemPoolProps properties = pool_properties();
  CUmemoryPool pool = nullptr;
  CUdeviceptr pointer = 0;
  OK(cuMemPoolCreate(&pool, &properties));
  OK(cuMemAllocAsync(&pointer, mib, nullptr));
  OK(cuMemSetMemPool(&properties.location, properties.allocType, pool));
  OK(cuMemAllocAsync(&pointer, 2 * mib, nullptr));
}

SCENARIO(green_context) {
  start_cuda();
  CUgreenCtx green = nullptr;
  OK(create_green_context(green));
  OK(cuGreenCtxDestroy(green));
}

// The GPU is filled to the last page. Then a green context is refused, and sooner or later an event.
SCENARIO(no_room_for_small_things) {
  start_cuda();
  CUdeviceptr pointer = 0;
  for (std::size_t bytes = 16384 * mib; bytes >= 2 * mib;) {
    if (cuMemAlloc(&pointer, bytes) != CUDA_SUCCESS) bytes /= 2;
  }
  CUgreenCtx green = nullptr;
  EXPECT(create_green_context(green), CUDA_ERROR_OUT_OF_MEMORY);
  CUevent event = nullptr;
  for (int made = 0; cuEventCreate(&event, CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING) == CUDA_SUCCESS;
       ++made)
    insist(made < 100'000, "an event is refused");
}

// Only for the fake driver, which refuses whatever it is told to.
SCENARIO(refuse_rare_calls) {
  start_cuda();
  CUgraphExec exec = nullptr;
  CUgreenCtx green = nullptr;
  CUstream stream = nullptr;
  OK(cuGraphInstantiateWithFlags(&exec, graph_that_takes(mib, true), 0));
  OK(create_green_context(green));
  const auto refuse = [](const char* call, auto... parameters) {
    reinterpret_cast<void (*)()>(symbol_named("fake_refuse_next_call"))();
    expect_result(call_driver(call, parameters...), CUDA_ERROR_OUT_OF_MEMORY, call);
  };
  for (const char* call : {"cuGraphUpload", "cuGraphUpload_ptsz"}) refuse(call, exec, stream);
  refuse("cuGreenCtxStreamCreate", &stream, green, 0U, 0);
  refuse("cuIpcOpenMemHandle_v2", static_cast<CUdeviceptr*>(nullptr), CUipcMemHandle{}, 0U);
  refuse("cuIpcOpenEventHandle", static_cast<CUevent*>(nullptr), CUipcEventHandle{});
  for (const char* call : {"cuMulticastCreate", "cuMulticastAddDevice", "cuMulticastBindMem",
                           "cuMulticastBindMem_v2", "cuMulticastBindAddr", "cuMulticastBindAddr_v2"})
    refuse(call);
}
#endif
