// Programs that are refused memory, and what they do next.
#include <sys/resource.h>

#include <csignal>
#include <cstdlib>
#include <thread>

#include "tests/programs/scenario.hpp"

namespace {

/// Leaves about this much of the card free.
void take_all_but(std::size_t bytes) {
  std::size_t free = 0;
  std::size_t total = 0;
  OK(cuMemGetInfo(&free, &total));
  allocate(free - bytes);
}

void be_refused(std::size_t bytes) {
  CUdeviceptr pointer = 0;
  EXPECT(cuMemAlloc(&pointer, bytes), CUDA_ERROR_OUT_OF_MEMORY);
}

}  // namespace

// A refusal, the sequel that the first argument names, and at once the bad end that the second one names.
SCENARIO(refusal_and_sequel) {
  constexpr std::size_t wanted = 4096 * mib;
  constexpr int steps = 40;
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  CUcontext context = start_cuda();
  CUfunction kernel = load_kernel("idle");
  launch(kernel, nullptr);
  take_all_but(1500 * mib);
  const auto launch_steps = [&](int count) {
    for (int i = 0; i < count; ++i) launch(kernel, nullptr);
  };

  const std::string& sequel = arguments.at(0);
  if (sequel == "ask_for_less") {
    // The loop tests a volatile, so that the compiler does not give its first request a call of its own.
    volatile bool is_granted = false;
    for (std::size_t bytes = wanted; !is_granted; bytes /= 64) {
      CUdeviceptr pointer = 0;
      is_granted = cuMemAlloc(&pointer, bytes) == CUDA_SUCCESS;
    }
  } else {
    be_refused(wanted);
  }
  if (sequel == "small_workspace" || sequel == "handler") allocate(mib);
  if (sequel == "small_workspace" || sequel == "no_workspace") launch_steps(steps);
  if (sequel == "handler") launch_steps(3);
  if (sequel == "small_blocks") {
    for (int i = 0; i < steps; ++i) OK(cuMemFree(allocate(mib)));
  }
  if (sequel == "other_thread") {
    std::thread([&] {
      OK(cuCtxSetCurrent(context));
      launch_steps(steps);
    }).join();
  }
  if (arguments.at(1) == "crash") std::raise(SIGSEGV);
  std::exit(3);
}

// So many refusals from so many call stacks in turn, and then a fatal one from a line of its own.
SCENARIO(many_refusals) {
  const unsigned long count = std::stoul(arguments.at(0));
  const unsigned long stacks = std::stoul(arguments.at(1));
  start_cuda();
  // The fake driver's time goes by the size of a request, so these are small.
  take_all_but(24 * mib);
  CUdeviceptr block = allocate(2 * mib);
  for (unsigned long i = 1; i < count; ++i) {
    // A third argument makes the footprint's parts change all along.
    if (arguments.size() > 2 && i % 5 == 0) {
      OK(cuMemFree(block));
      block = allocate((i % 7 + 1) * 2 * mib);
    }
    from_stack(static_cast<unsigned>(i % stacks), [] { be_refused(32 * mib); });
  }
  be_refused(48 * mib);
  std::exit(1);
}
