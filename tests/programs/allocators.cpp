// Programs that use an allocator of XLA's.
#include <dlfcn.h>

#include <cstdlib>
#include <random>
#include <thread>
#include <utility>

#include "tests/programs/scenario.hpp"

namespace {

/// The functions of the fake plugin.
struct XlaPlugin {
  void* (*new_arena)(std::size_t, bool);
  void* (*take)(void*, std::size_t);
  void (*give_back)(void*, void*);
};

XlaPlugin load_plugin(const std::string& path) {
  insist(dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL) != nullptr, "the plugin loads");
  return {reinterpret_cast<decltype(XlaPlugin::new_arena)>(symbol_named("new_arena")),
          reinterpret_cast<decltype(XlaPlugin::take)>(symbol_named("take_array")),
          reinterpret_cast<decltype(XlaPlugin::give_back)>(symbol_named("return_array"))};
}

}  // namespace

/// The arguments are the plugin, and how many arrays of 4 MiB to keep in an arena of 100 MiB.
SCENARIO(arena_fills) {
  const auto [new_arena, take, give_back] = load_plugin(arguments.at(0));
  void* arena = new_arena(100 * mib, false);
  void* host_arena = new_arena(8 * mib, true);
  CUfunction kernel = load_kernel("idle");
  for (int step = 0; step < std::stoi(arguments.at(1)); ++step) {
    give_back(host_arena, take(host_arena, 6 * mib));
    void* scratch = take(arena, 1000);
    if (MARK_LINE("leak"), take(arena, 4 * mib) == nullptr) std::exit(1);
    launch(kernel, nullptr);
    give_back(arena, scratch);
  }
}

/// Each step replaces a model's state by arrays of the same sizes, in an arena that has gaps at random. The
/// arguments are the plugin, a seed, and the KiB of one more array that each step keeps. One of the steps
/// takes far longer than all others together.
SCENARIO(arena_drifts) {
  const auto [new_arena, take, give_back] = load_plugin(arguments.at(0));
  std::mt19937 random(std::stoul(arguments.at(1)));
  const std::size_t kept_bytes = std::stoul(arguments.at(2)) * kib;
  void* arena = new_arena(2400 * mib, false);
  std::vector<std::size_t> sizes;
  for (int copy = 0; copy < 3; ++copy) sizes.insert(sizes.end(), {8 * kib, 4 * mib, 16 * mib, 80 * kib});
  std::vector<void*> gaps;
  std::vector<void*> state;
  for (const std::size_t size : sizes) {
    gaps.push_back(take(arena, (1 + random() % 32) * mib));
    state.push_back(take(arena, size));
  }
  for (void* gap : gaps) give_back(arena, gap);
  if (kept_bytes != 0) sizes.push_back(kept_bytes);

  CUfunction kernel = load_kernel("idle");
  constexpr std::size_t steps = 20;
  const std::size_t slow_step = random() % steps;
  for (std::size_t step = 0; step < steps; ++step) {
    void* batch = take(arena, 8 * mib);
    if (step == slow_step) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    std::vector<void*> next;
    next.reserve(sizes.size());
    for (const std::size_t size : sizes) next.push_back(take(arena, size));
    launch(kernel, nullptr);
    if (kept_bytes != 0) next.pop_back();
    for (void* array : std::exchange(state, next)) give_back(arena, array);
    give_back(arena, batch);
  }
}

/// The arguments are the plugin, and in how many steps the arena of pinned memory doubles.
SCENARIO(host_arena_doubles) {
  const auto [new_arena, take, give_back] = load_plugin(arguments.at(0));
  void* arena = new_arena(100 * mib, false);
  CUfunction kernel = load_kernel("idle");
  for (unsigned step = 1, doublings = 0; step <= 40; ++step) {
    if (step == 4U << doublings && doublings < std::stoul(arguments.at(1)))
      take(new_arena(2 * mib << doublings++, true), mib);
    void* scratch = take(arena, mib);
    launch(kernel, nullptr);
    // A timeline does not tell steps of a few microseconds apart.
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    give_back(arena, scratch);
  }
}

/// The argument is the plugin.
SCENARIO(arena_refuses_at_once) {
  const auto [new_arena, take, give_back] = load_plugin(arguments.at(0));
  if (take(new_arena(100 * mib, false), 200 * mib) == nullptr) std::exit(1);
}

/// The argument is the plugin. The arena leaves no room for a block of the program's own.
SCENARIO(refused_beside_arena) {
  const auto [new_arena, take, give_back] = load_plugin(arguments.at(0));
  take(new_arena(70'000 * mib, false), 100 * mib);
  CUdeviceptr block = 0;
  EXPECT(cuMemAlloc(&block, 20'000 * mib), CUDA_ERROR_OUT_OF_MEMORY);
  std::exit(1);
}
