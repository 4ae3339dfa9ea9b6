// Programs that end badly.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "tests/programs/progress.hpp"
#include "tests/programs/scenario.hpp"

// 3,000 blocks of 1 KiB, every other one freed, and then the end that the argument names.
SCENARIO(ending) {
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  start_cuda();
  for (int i = 0; i < 1500; ++i) {
    allocate(kib);
    OK(cuMemFree(allocate(kib)));
  }
  const std::string& how = arguments.at(0);
  if (how == "kill") std::raise(SIGKILL);
  if (how == "segfault") std::raise(SIGSEGV);
  if (how == "interrupt") {
    std::signal(SIGINT, SIG_DFL);
    std::raise(SIGINT);
  }
  if (how == "abort") std::abort();
  if (how == "_exit") _exit(7);
  if (how == "exec") execlp("true", "true", nullptr);
  if (how == "exec_cuda") become({"tiny"});
  if (how == "sticky_error") {
    CUdeviceptr pointer = 0;
    launch(load_kernel("crash"), nullptr);
    EXPECT(cuCtxSynchronize(), CUDA_ERROR_LAUNCH_FAILED);
    EXPECT(cuMemAlloc(&pointer, kib), CUDA_ERROR_LAUNCH_FAILED);
  }
  std::exit(5);
}

SCENARIO(frees_during_exit) {
  struct Owner {
    CUdeviceptr pointer;
    ~Owner() { OK(cuMemFree(pointer)); }
  };
  // Registered before CUDA starts, so it runs when the driver is gone, and its free does not happen.
  static CUdeviceptr too_late = 0;
  std::atexit([] { EXPECT(cuMemFree(too_late), CUDA_ERROR_DEINITIALIZED); });
  start_cuda();
  too_late = allocate(mib);
  static const Owner owner{allocate(2 * mib)};
  static const CUdeviceptr pointer = allocate(4 * mib);
  std::atexit([] { OK(cuMemFree(pointer)); });
}

SCENARIO(exit_while_threads_run) {
  CUcontext context = start_cuda();
  static std::atomic<int> rounds{0};
  for (int i = 0; i < 4; ++i) {
    std::thread([context] {
      cuCtxSetCurrent(context);
      for (CUdeviceptr pointer = 0;; ++rounds) {
        if (cuMemAlloc(&pointer, kib) == CUDA_SUCCESS) cuMemFree(pointer);
      }
    }).detach();
  }
  while (rounds < 1000) std::this_thread::yield();
}

// Two threads allocate and free until the process is killed, and count in a file the calls that have
// returned.
SCENARIO(until_killed) {
  const int file = open(arguments.at(0).c_str(), O_RDWR);
  void* memory = mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  insist(memory != MAP_FAILED, "the progress file is there");
  auto& progress = *static_cast<Progress*>(memory);
  progress.stage = Progress::starting;
  CUcontext context = start_cuda();
  progress.stage = Progress::started;
  const auto work = [&] {
    OK(cuCtxSetCurrent(context));
    for (int round = 0; round < Progress::most_rounds; ++round) {
      const CUdeviceptr pointer = allocate(Progress::block_bytes);
      ++progress.allocations;
      if (round % 64 == 0) continue;
      OK(cuMemFree(pointer));
      ++progress.frees;
    }
  };
  const std::jthread other(work);
  work();
}
