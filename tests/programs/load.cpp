// Loads for the benchmarks and for long runs. Their blocks go in through the hook for CuPy, which the fake
// driver does not slow.
#include <dlfcn.h>
#include <sys/resource.h>

#include <algorithm>
#include <barrier>
#include <chrono>
#include <cstdio>
#include <thread>

#include "tests/programs/scenario.hpp"

namespace {

using Hook = void (*)(int device, std::uint64_t address, std::int64_t change);

Hook find_hook() {
  void* library = dlopen("libmemtally.so", RTLD_NOW | RTLD_NOLOAD);
  if (library == nullptr) return [](int, std::uint64_t, std::int64_t) {};
  return reinterpret_cast<Hook>(dlsym(library, "memtally_cupy_block"));
}

}  // namespace

// About so many events, in steps of 500 tensors from 250 stacks and 100 launches. Every hundredth step keeps
// 512 bytes.
SCENARIO(training) {
  constexpr unsigned tensors = 500;
  constexpr std::size_t kept_size = 512;
  start_cuda();
  const Hook hook = find_hook();
  CUfunction kernel = load_kernel("idle");
  const CUdeviceptr arena = allocate(600 * mib);
  const std::size_t steps = std::stoul(arguments.at(0)) / (2 * tensors + tensors / 5) + 1;
  std::size_t kept = 0;
  for (std::size_t step = 0; step < steps; ++step) {
    if (step % 100 == 0) hook(0, arena + tensors * mib + kept_size * kept++, kept_size);
    for (unsigned i = 0; i < tensors; ++i) {
      from_stack(i / 2, [&] { hook(0, arena + i * mib, mib); });
      if (i % 5 == 0) launch(kernel, nullptr);
    }
    for (unsigned i = tensors; i-- > 0;) hook(0, arena + i * mib, -1);
    // Leaves the writer its share of a small machine.
    std::this_thread::sleep_for(std::chrono::microseconds(500));
  }
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  std::printf("{\"blocks\": %zu, \"peak\": %zu, \"resident_kib\": %ld}\n", steps * tensors + kept,
              tensors * mib + kept * kept_size, usage.ru_maxrss);
}

// Bursts that fit the ring, so that the writer's speed does not count. Prints what an event costs a thread.
SCENARIO(threaded_blocks) {
  constexpr std::size_t bursts = 15;
  constexpr std::size_t blocks_in_burst = 32'000;
  start_cuda();
  const Hook hook = find_hook();
  const std::size_t count = std::stoul(arguments.at(0));
  const CUdeviceptr arena = allocate(count * mib);
  std::vector<double> costs(bursts * count);
  std::barrier start(static_cast<std::ptrdiff_t>(count));
  const auto work = [&](std::size_t thread) {
    for (std::size_t burst = 0; burst < bursts; ++burst) {
      std::this_thread::sleep_for(std::chrono::milliseconds(60));
      start.arrive_and_wait();
      const auto began = std::chrono::steady_clock::now();
      for (std::size_t i = 0; i < blocks_in_burst / count; ++i) {
        from_stack(1U << 30U, [&] { hook(0, arena + thread * mib, mib); });
        hook(0, arena + thread * mib, -1);
      }
      const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - began;
      costs[burst * count + thread] = time.count() * static_cast<double>(count) / (2 * blocks_in_burst);
    }
  };
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (std::size_t thread = 0; thread < count; ++thread) threads.emplace_back(work, thread);
  threads.clear();
  std::ranges::sort(costs);
  std::printf("{\"blocks\": %zu, \"nanoseconds\": %f}\n", bursts * blocks_in_burst, costs[costs.size() / 2]);
}

SCENARIO(distinct_stacks) {
  start_cuda();
  const Hook hook = find_hook();
  const CUdeviceptr arena = allocate(mib);
  for (unsigned stack = 0; stack < std::stoul(arguments.at(0)); ++stack) {
    from_stack(stack, [&] { hook(0, arena, kib); });
    hook(0, arena, -1);
  }
}

// So many sites, each with a block of the given size that is never returned.
SCENARIO(live_stacks) {
  const unsigned long count = std::stoul(arguments.at(0));
  const std::size_t bytes = std::stoul(arguments.at(1));
  start_cuda();
  const Hook hook = find_hook();
  const CUdeviceptr arena = allocate(count * bytes);
  for (unsigned stack = 0; stack < count; ++stack)
    from_stack(stack, [&] { hook(0, arena + stack * bytes, static_cast<std::int64_t>(bytes)); });
}

// Prints the nanoseconds that a launch takes, and an allocation with its free, over so many in a row.
SCENARIO(timed_calls) {
  start_cuda();
  const long count = std::stol(arguments.at(0));
  const auto time_each = [&](const auto& work) {
    const auto began = std::chrono::steady_clock::now();
    for (long i = 0; i < count; ++i) work();
    return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - began).count() /
           static_cast<double>(count);
  };
  CUfunction kernel = load_kernel("idle");
  CUstream stream = new_stream();
  allocate(4 * kib);
  CUdeviceptr block = 0;
  const double plain = time_each([&] { OK(cuMemFree(allocate(4 * kib))); });
  const double pair = time_each([&] {
    OK(cuMemAllocAsync(&block, 4 * kib, stream));
    OK(cuMemFreeAsync(block, stream));
  });
  std::printf("{\"plain\": %f, \"pair\": %f, \"launch\": %f}\n", plain, pair,
              time_each([&] { launch(kernel, stream); }));
}

SCENARIO(frequent_allocations) {
  start_cuda();
  launch(load_kernel("touch"), nullptr);
  for (int i = 0; i < 60'000; ++i) {
    CUdeviceptr block = 0;
    OK(cuMemAllocAsync(&block, kib, nullptr));
    OK(cuMemFreeAsync(block, nullptr));
  }
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
  launch(load_kernel("touch"), nullptr);
}

// Stacks of one depth, which leave each other's return addresses behind. A block's size tells its stack.
SCENARIO(look_alike_stacks) {
  start_cuda();
  for (unsigned round = 0; round < 2000; ++round) {
    const unsigned stack = 16 + (round * round + round / 7) % 16;
    from_stack(stack, [&] { OK(cuMemFree(allocate(stack * kib))); });
  }
}
