// Programs that use an allocator of XLA's, or that do what Kokkos does.
#include <dlfcn.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <thread>
#include <utility>

#include "tests/programs/scenario.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): reports pass over the frames of this namespace.
namespace Kokkos {

/// This loads a tool, and calls it, in the way that Kokkos does.
class Tools {
 public:
  Tools() {
    const char* variable = std::getenv("KOKKOS_TOOLS_LIBS");
    const std::string tools = variable != nullptr ? variable : "";
    if (!tools.empty()) tool_ = dlopen(tools.substr(0, tools.find(';')).c_str(), RTLD_NOW | RTLD_GLOBAL);
    if (auto* start = find<void()>("kokkosp_init_library")) start();
    if (find<void()>("kokkosp_begin_parallel_for") != nullptr) std::puts("a fence around each kernel");
  }

  void tell(const char* event, std::array<char, 64> space, const char* label, CUdeviceptr block,
            std::uint64_t bytes) const {
    if (auto* callback = find<void(std::array<char, 64>, const char*, CUdeviceptr, std::uint64_t)>(event))
      callback(space, label, block, bytes);
  }

 private:
  template <class Function>
  Function* find(const char* name) const {
    return tool_ != nullptr ? reinterpret_cast<Function*>(dlsym(tool_, name)) : nullptr;
  }

  void* tool_ = nullptr;
};

/// A View's data follows a header of this size.
constexpr std::size_t view_header = 128;

[[gnu::noinline]] CUdeviceptr make_view(const Tools& tools, const char* label, std::size_t bytes) {
  CUdeviceptr block = 0;
  OK(cuMemAlloc(&block, view_header + bytes));
  tools.tell("kokkosp_allocate_data", {"Cuda"}, label, block, bytes);
  return block;
}

}  // namespace Kokkos

SCENARIO(kokkos_leak) {
  start_cuda();
  const Kokkos::Tools tools;
  CUfunction kernel = load_kernel("idle");
  tools.tell("kokkosp_allocate_data", {"Host"}, "mirror", 4096, 64 * mib);
  for (int step = 0; step < 20; ++step) {
    const CUdeviceptr scratch = Kokkos::make_view(tools, "scratch", 8 * mib);
    Kokkos::make_view(tools, "halo <'x'>", mib), MARK_LINE("leak");
    launch(kernel, nullptr);
    tools.tell("kokkosp_deallocate_data", {"Cuda"}, "scratch", scratch, 8 * mib);
    OK(cuMemFree(scratch));
  }
}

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
