// Programs to attach to. Each writes the file "ready", and then runs until there is a file "stop".
#include <dlfcn.h>
#include <sys/prctl.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <deque>
#include <filesystem>
#include <fstream>
#include <thread>

#include "tests/programs/scenario.hpp"

namespace {

void get_ready() {
  // Where Yama is on, a debugger would otherwise have to be an ancestor.
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  const std::ofstream ready("ready");
}

bool is_told_to(const char* what) { return std::filesystem::exists(what); }

bool pauses_and_goes_on() {
  std::this_thread::sleep_for(std::chrono::milliseconds(4));
  return !is_told_to("stop");
}

std::atomic<int> signals_caught{0};
void count_signal(int /*signal*/) { ++signals_caught; }

}  // namespace

// Once told to, it frees its early block, is refused one, and leaks for 100 steps.
SCENARIO(leak_when_told) {
  start_cuda();
  const CUdeviceptr early = allocate(100 * mib);
  allocate(200 * mib);
  CUfunction kernel = load_kernel("idle");
  launch(kernel, nullptr);
  get_ready();
  wait_for_file("go");
  OK(cuMemFree(early));
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  CUdeviceptr refused = 0;
  EXPECT(cuMemAlloc(&refused, mib * mib), CUDA_ERROR_OUT_OF_MEMORY);
  for (int step = 0; step < 100; ++step) {
    const CUdeviceptr passing = allocate(4 * mib);
    CUdeviceptr kept = 0;
    if (step == 0) mark_line("leak", __LINE__ + 1);
    OK(cuMemAlloc(&kept, 2 * mib));
    launch(kernel, nullptr);
    OK(cuMemFree(passing));
  }
  { const std::ofstream done("done"); }
  while (pauses_and_goes_on()) OK(cuMemFree(allocate(is_told_to("detached") ? 64 * mib : kib)));
}

// Each step replaces the oldest block of a long queue, so nothing grows. With an argument, it also leaks.
SCENARIO(long_queue) {
  start_cuda();
  std::deque<CUdeviceptr> queue;
  while (queue.size() < 10'000) queue.push_back(allocate(kib));
  get_ready();
  while (pauses_and_goes_on()) {
    if (!arguments.empty()) allocate(8 * mib);
    OK(cuMemFree(queue.front()));
    queue.pop_front();
    queue.push_back(allocate(kib));
  }
}

SCENARIO(warm_pool) {
  start_cuda();
  CUdeviceptr block = 0;
  OK(cuMemAllocAsync(&block, 1000 * mib, nullptr));
  get_ready();
  while (pauses_and_goes_on()) {
    OK(cuMemAllocAsync(&block, mib, nullptr));
    OK(cuMemFreeAsync(block, nullptr));
  }
}

// The pool gives its reserve back in each step.
SCENARIO(cold_pool) {
  start_cuda();
  allocate(1000 * mib);
  get_ready();
  while (pauses_and_goes_on()) {
    CUdeviceptr block = 0;
    OK(cuMemAllocAsync(&block, 512 * mib, nullptr));
    OK(cuMemFreeAsync(block, nullptr));
    OK(cuCtxSynchronize());
  }
}

// All signals are blocked, as in a server that leaves them to one thread.
SCENARIO(blocked_signals) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  start_cuda();
  get_ready();
  while (pauses_and_goes_on()) OK(cuMemFree(allocate(mib)));
}

// No thread ever waits, and each is often within the allocator, the loader or the driver.
SCENARIO(never_idle) {
  for (const int signal : {SIGUSR1, SIGINT, SIGSEGV, SIGTRAP}) std::signal(signal, count_signal);
  CUcontext context = start_cuda();
  std::atomic<bool> stops{false};
  std::thread loader([&] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    OK(cuCtxSetCurrent(context));
    while (!stops) {
      dlclose(dlopen("libresolv.so.2", RTLD_NOW));
      OK(cuMemFree(allocate(mib)));
    }
  });
  get_ready();
  for (int sent = 1; !is_told_to("stop"); ++sent) {
    std::vector<std::string> texts(100, std::string(2000, 'x'));
    errno = EDOM;
    volatile double sum = 0;
    for (int i = 0; i < 20'000; ++i) sum = sum + 0.5;
    insist(errno == EDOM && sum == 10'000, "errno and the registers are kept", errno);
    std::raise(sent % 2 == 0 ? SIGUSR1 : SIGINT);
    insist(signals_caught == sent, "every signal arrives");
  }
  stops = true;
  loader.join();
  for (const int signal : {SIGSEGV, SIGTRAP})
    insist(std::signal(signal, SIG_DFL) == count_signal, "the handlers stay", signal);
}

SCENARIO(before_cuda) {
  get_ready();
  wait_for_file("go");
  start_cuda();
  { const std::ofstream done("done"); }
  while (pauses_and_goes_on()) OK(cuMemFree(allocate(mib)));
}

SCENARIO(forbid_debuggers) {
  start_cuda();
  prctl(PR_SET_DUMPABLE, 0);
  get_ready();
  wait_for_file("stop");
}
