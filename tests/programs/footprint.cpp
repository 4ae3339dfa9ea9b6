// Programs that take memory with no allocation call, and that run out of it.
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <thread>

#include "inject/footprint/nvml_api.hpp"
#include "tests/programs/scenario.hpp"

namespace {

namespace nvml = memtally::nvml;

constexpr std::size_t gib = 1024 * mib;

constexpr const char* greedy_kernels = R"(.version 7.0
.target sm_50
.address_size 64
.extern .func (.param .b64 block) malloc(.param .b64 size);
.visible .global .b8 sink[4];
.visible .entry deep() {
  .local .align 4 .b8 frame[16384];
  .reg .b64 place, index;
  .reg .b32 value;
  mov.u32 value, %tid.x;
  cvt.u64.u32 index, value;
  mov.u64 place, frame;
  add.u64 place, place, index;
  st.local.u8 [place], value;
  ld.local.u8 value, [frame+100];
  st.global.u8 [sink], value;
  ret;
}
.visible .entry hungry() {
  .reg .b64 place;
  .param .b64 size;
  .param .b64 block;
  st.param.b64 [size], 16;
  call.uni (block), malloc, (size);
  ld.param.b64 place, [block];
  st.u32 [place], 1;
  ret;
}
.visible .entry idle() { ret; }
)";

constexpr const char* large_table = R"(.version 7.0
.target sm_50
.address_size 64
.visible .global .b8 table[419430400];
.visible .entry fill() { st.global.u8 [table], 1; ret; }
)";

CUmodule load(const char* ptx) {
  CUmodule module = nullptr;
  OK(cuModuleLoadData(&module, ptx));
  return module;
}

CUfunction kernel_in(CUmodule module, const char* name) {
  CUfunction kernel = nullptr;
  OK(cuModuleGetFunction(&kernel, module, name));
  return kernel;
}

CUresult create_context(CUcontext& context) {
#if CUDA_VERSION >= 13000
  return cuCtxCreate(&context, nullptr, 0, 0);
#else
  return cuCtxCreate(&context, 0, 0);
#endif
}

template <class Function>
Function* function_in(const std::string& library, const char* name) {
  void* function = dlsym(dlopen(library.c_str(), RTLD_NOW), name);
  insist(function != nullptr, name);
  return reinterpret_cast<Function*>(function);
}

CUresult take_through(const std::string& library, std::size_t bytes) {
  const auto folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  return function_in<CUresult(std::size_t)>(folder / library, "take")(bytes);
}

/// Prints what nvidia-smi would show for this process now, in MiB.
void show_footprint(const char* label) {
  const std::string library = "libnvidia-ml.so.1";
  nvml::Device device = nullptr;
  std::array<nvml::Process, 256> processes{};
  auto count = static_cast<unsigned>(processes.size());
  function_in<int()>(library, "nvmlInit_v2")();
  function_in<int(unsigned, nvml::Device*)>(library, "nvmlDeviceGetHandleByIndex_v2")(0, &device);
  function_in<int(nvml::Device, unsigned*, nvml::Process*)>(
      library, "nvmlDeviceGetComputeRunningProcesses_v2")(device, &count, processes.data());
  const auto* const own = std::ranges::find(processes, static_cast<unsigned>(getpid()), &nvml::Process::pid);
  insist(own != processes.end(), "NVML lists this process");
  std::printf("%s %llu\n", label, own->bytes / mib);
}

void leave_idle_in_a_pool(std::size_t bytes) {
  const CUmemPoolProps properties = pool_properties();
  CUmemoryPool pool = nullptr;
  cuuint64_t keep_all = UINT64_MAX;
  CUdeviceptr pointer = 0;
  OK(cuMemPoolCreate(&pool, &properties));
  OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep_all));
  OK(cuMemAllocFromPoolAsync(&pointer, bytes, pool, nullptr));
  OK(cuMemFreeAsync(pointer, nullptr));
}

/// A graph of 20,000 kernels, with a block of 50 MiB that it frees again.
void run_large_graph(CUfunction kernel, CUstream stream) {
  CUgraph graph = capture(stream, [&] {
    CUdeviceptr pointer = 0;
    OK(cuMemAllocAsync(&pointer, 50 * mib, stream));
    for (int i = 0; i < 20000; ++i) launch(kernel, stream);
    OK(cuMemFreeAsync(pointer, stream));
  });
  CUgraphExec exec = nullptr;
  OK(cuGraphInstantiateWithFlags(&exec, graph, 0));
  OK(cuGraphLaunch(exec, stream));
}

void fill_the_card_but(std::size_t bytes) {
  std::size_t free = 0;
  std::size_t total = 0;
  OK(cuMemGetInfo(&free, &total));
  OK(take_through("libfirst.so", free - bytes));
}

void wait_for_samples() { std::this_thread::sleep_for(std::chrono::milliseconds(200)); }

}  // namespace

SCENARIO(bare_context) {
  start_cuda();
  show_footprint("context");
}

SCENARIO(threads_start_together) {
  std::vector<std::jthread> workers(8);
  for (std::jthread& worker : workers) {
    worker = std::jthread([] {
      start_cuda();
      launch(kernel_in(load(greedy_kernels), "deep"), new_stream());
      allocate(mib + 1);
    });
  }
  workers.clear();
  show_footprint("peak");
}

SCENARIO(every_part) {
  start_cuda();
  for (int i = 0; i < 40; ++i) new_stream();
  CUmodule greedy = load(greedy_kernels);
  load(large_table);
  OK(cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, 256 * mib));
  launch(kernel_in(greedy, "idle"), nullptr);
  launch(kernel_in(greedy, "deep"), nullptr);
  MARK_LINE("limit"), OK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 32 * kib));
  launch(kernel_in(greedy, "hungry"), nullptr);

  for (int i = 0; i < 100; ++i) allocate(2 * mib + 1);
  OK(take_through("libfirst.so", 300 * mib));
  const CUDA_ARRAY_DESCRIPTOR shape{4097, 4097, CU_AD_FORMAT_UNSIGNED_INT8, 1};
  CUarray array = nullptr;
  OK(cuArrayCreate(&array, &shape));
  CUdeviceptr managed = 0;
  OK(cuMemAllocManaged(&managed, 4 * mib, CU_MEM_ATTACH_GLOBAL));
  leave_idle_in_a_pool(100 * mib);
  run_large_graph(kernel_in(greedy, "idle"), new_stream());
  OK(cuCtxSynchronize());

  CUcontext second = nullptr;
  OK(create_context(second));
  wait_for_samples();
  show_footprint("peak");
}

// Each takes about 1 GiB and gives it back at once, far sooner than a sample could see.
SCENARIO(one_after_another) {
  start_cuda();
  CUdeviceptr pointer = 0;
  OK(cuMemAllocAsync(&pointer, gib, nullptr));
  OK(cuMemFreeAsync(pointer, nullptr));
  OK(cuCtxSynchronize());
  OK(cuMemFree(allocate(gib)));
  OK(cuModuleUnload(load(large_table)));
  CUcontext second = nullptr;
  OK(create_context(second));
  OK(cuCtxDestroy(second));
  start_cuda();

  OK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 6 * kib));
  show_footprint("peak");
  OK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 0));
  show_footprint("end");
}

SCENARIO(reset_and_rest) {
  start_cuda();
  leave_idle_in_a_pool(100 * mib);
  launch(kernel_in(load(greedy_kernels), "deep"), nullptr);
  OK(cuDevicePrimaryCtxReset(0));
  wait_for_samples();
  unsigned flags = 0;
  int active = 1;
  OK(cuDevicePrimaryCtxGetState(0, &flags, &active));
  insist(active == 0, "nobody has made a context");
  start_cuda();
  show_footprint("end");
}

// Other threads take and free 64 MiB each, without a pause, while local memory grows.
SCENARIO(growth_among_threads) {
  CUcontext context = start_cuda();
  CUfunction deep = kernel_in(load(greedy_kernels), "deep");
  std::atomic<int> rounds{0};
  std::vector<std::jthread> workers(3);
  for (std::jthread& worker : workers) {
    worker = std::jthread([&](const std::stop_token& token) {
      OK(cuCtxSetCurrent(context));
      // Bounded, since the driver may keep the launch waiting for as long as this goes on.
      for (; !token.stop_requested() && rounds < 2000; ++rounds) OK(cuMemFree(allocate(64 * mib)));
    });
  }
  while (rounds < 30) std::this_thread::yield();
  launch(deep, nullptr);
  wait_for_samples();
  workers.clear();
  show_footprint("end");
}

// It pauses in the middle, from the file "ready" to the file "go".
SCENARIO(two_acts) {
  start_cuda();
  allocate(5 * mib + 1);
  std::ofstream("ready").put('\n');
  wait_for_file("go");
  wait_for_samples();
  OK(cuMemFree(allocate(gib)));
  load(large_table);
  launch(kernel_in(load(greedy_kernels), "deep"), nullptr);
}

SCENARIO(libraries) {
  CUlibrary library = nullptr;
  OK(cuInit(0));
  OK(cuLibraryLoadData(&library, large_table, nullptr, nullptr, 0, nullptr, nullptr, 0));
  start_cuda();
  OK(cuLibraryLoadData(&library, large_table, nullptr, nullptr, 0, nullptr, nullptr, 0));
  show_footprint("peak");
  if (arguments.empty()) return;
  fill_the_card_but(60 * mib);
  EXPECT(take_through("libsecond.so", 500 * mib), CUDA_ERROR_OUT_OF_MEMORY);
  std::exit(1);
}

SCENARIO(stray_context) {
  start_cuda(0);
  start_cuda(1);
  launch(load_kernel("idle"), nullptr);
}

// starve WHAT [recover]: one library fills the card, and then that request is refused.
SCENARIO(starve) {
  const std::string& what = arguments.at(0);
  start_cuda();
  CUmodule greedy = load(greedy_kernels);
  CUfunction deep = kernel_in(greedy, "deep");
  CUstream stream = new_stream();
  CUgraph graph = capture(stream, [&] { launch(deep, stream); });
  if (what == "after_limit") OK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 8 * kib));
  if (what == "beside_pool") leave_idle_in_a_pool(gib);
  fill_the_card_but(60 * mib);

  constexpr CUresult refused = CUDA_ERROR_OUT_OF_MEMORY;
  CUmodule module = nullptr;
  CUgraphExec exec = nullptr;
  CUcontext context = nullptr;
  if (what == "launch") {
    MARK_LINE("refusal"), EXPECT(cuLaunchKernel(deep, 1, 1, 1, 1, 1, 1, 0, {}, {}, {}), refused);
  } else if (what == "limit") {
    EXPECT(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 32 * kib), refused);
  } else if (what == "module") {
    EXPECT(cuModuleLoadData(&module, large_table), refused);
  } else if (what == "graph") {
    EXPECT(cuGraphInstantiateWithFlags(&exec, graph, 0), refused);
  } else if (what == "context") {
    EXPECT(create_context(context), refused);
  } else {
    EXPECT(take_through("libsecond.so", gib), refused);
  }
  if (arguments.size() == 1) std::exit(1);
  launch(kernel_in(greedy, "idle"), nullptr);
  show_footprint("end");
}

// after_refusal WHAT: the card is full and a request is refused. The program then does that, and fails.
SCENARIO(after_refusal) {
  const std::string& what = arguments.at(0);
  start_cuda();
  CUmodule greedy = load(greedy_kernels);
  const CUdeviceptr spare = allocate(8 * gib);
  OK(cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, 4 * gib));
  fill_the_card_but(1500 * mib);
  CUfunction kernel = kernel_in(greedy, what == "heap" ? "hungry" : "deep");
  const bool launches = what == "heap" || what == "launch_again";
  EXPECT(launches ? cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, {}, {}, {})
                  : take_through("libsecond.so", 2 * gib),
         CUDA_ERROR_OUT_OF_MEMORY);

  if (what.ends_with("again")) OK(cuMemFree(spare));
  if (what == "launch_again") launch(kernel, nullptr);
  if (what == "ask_again") allocate(2 * gib);
  if (what == "handle_error") allocate(mib);
  if (what == "other_gpu") start_cuda(1), allocate(2 * gib);
  if (what == "work_on") std::this_thread::sleep_for(std::chrono::milliseconds(1100));
  if (what == "work_on" || what == "handle_error") launch(kernel_in(greedy, "idle"), nullptr);
  std::exit(1);
}

SCENARIO(pool_sets_the_peak) {
  start_cuda();
  leave_idle_in_a_pool(400 * mib);
}

SCENARIO(pin_too_much) {
  start_cuda();
  void* pointer = nullptr;
  EXPECT(cuMemAllocHost(&pointer, 70 * gib), CUDA_ERROR_OUT_OF_MEMORY);
  std::exit(1);
}
