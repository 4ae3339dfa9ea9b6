// The library that Kokkos loads as its tool. It is built apart from libmemtally.so, which comes only once
// CUDA starts.
//
// Kokkos loads only the first entry of KOKKOS_TOOLS_LIBS, so this loads the user's own tool and passes all
// events on. It must seem to have exactly the functions of that tool, since Kokkos adds a fence around each
// kernel for a tool that has some of them. So each is an indirect function, for which dlsym gives the user's
// function or null.
#include <dlfcn.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>

namespace {

/// This has the layout of Kokkos_Profiling_SpaceHandle.
struct MemorySpace {
  std::array<char, 64> name;

  [[nodiscard]] bool is_on_gpu() const {
    const std::string_view text(name.data());
    return text == "Cuda" || text == "CudaUVM";
  }
};

using DataCallback = void(MemorySpace space, const char* label, const void* block, std::uint64_t bytes);

void* users_tool = nullptr;

void* users_function(const char* name) { return users_tool != nullptr ? dlsym(users_tool, name) : nullptr; }

template <class Function>
Function* memtally_function(const char* name) {
  void* library = dlopen("libmemtally.so", RTLD_LAZY | RTLD_NOLOAD);
  return library != nullptr ? reinterpret_cast<Function*>(dlsym(library, name)) : nullptr;
}

/// A tool that chains to another reads the variable too, so it gets back the value that the user gave it.
__attribute__((constructor)) void load_users_tool() {
  for (const char* variable : {"KOKKOS_TOOLS_LIBS", "KOKKOS_PROFILE_LIBRARY"}) {
    const char* value = std::getenv(variable);
    const std::string tools = value != nullptr ? value : "";
    const std::size_t end_of_first = tools.find(';');
    if (end_of_first == std::string::npos ||
        !tools.substr(0, end_of_first).ends_with("/libmemtally_kokkos.so"))
      continue;
    const std::string others = tools.substr(end_of_first + 1);
    setenv(variable, others.c_str(), 1);
    if (users_tool == nullptr)
      users_tool = dlopen(others.substr(0, others.find(';')).c_str(), RTLD_NOW | RTLD_GLOBAL);
  }
}

}  // namespace

#pragma GCC visibility push(default)

extern "C" void kokkosp_allocate_data(MemorySpace space, const char* label, const void* block,
                                      std::uint64_t bytes) {
  static auto* const users = reinterpret_cast<DataCallback*>(users_function("kokkosp_allocate_data"));
  if (space.is_on_gpu() && block != nullptr && bytes != 0) {
    static auto* const taken =
        memtally_function<void(const char*, const void*, std::uint64_t)>("memtally_view_taken");
    if (taken != nullptr) taken(label, block, bytes);
  }
  if (users != nullptr) users(space, label, block, bytes);
}

extern "C" void kokkosp_deallocate_data(MemorySpace space, const char* label, const void* block,
                                        std::uint64_t bytes) {
  static auto* const users = reinterpret_cast<DataCallback*>(users_function("kokkosp_deallocate_data"));
  if (users != nullptr) users(space, label, block, bytes);
  if (!space.is_on_gpu() || block == nullptr) return;
  static auto* const returned = memtally_function<void(const void*)>("memtally_view_returned");
  if (returned != nullptr) returned(block);
}

using AnyCallback = void();

#define PASS_ON(event)                                                           \
  extern "C" __attribute__((visibility("hidden"))) AnyCallback* find_##event() { \
    return reinterpret_cast<AnyCallback*>(users_function("kokkosp_" #event));    \
  }                                                                              \
  extern "C" void kokkosp_##event() __attribute__((ifunc("find_" #event)));

// clang-format off
PASS_ON(init_library) PASS_ON(finalize_library) PASS_ON(parse_args) PASS_ON(print_help)
PASS_ON(begin_parallel_for) PASS_ON(end_parallel_for) PASS_ON(begin_parallel_scan) PASS_ON(end_parallel_scan)
PASS_ON(begin_parallel_reduce) PASS_ON(end_parallel_reduce) PASS_ON(begin_single) PASS_ON(end_single)
PASS_ON(begin_deep_copy) PASS_ON(end_deep_copy) PASS_ON(begin_fence) PASS_ON(end_fence)
PASS_ON(push_profile_region) PASS_ON(pop_profile_region) PASS_ON(profile_event) PASS_ON(declare_metadata)
PASS_ON(create_profile_section) PASS_ON(start_profile_section) PASS_ON(stop_profile_section)
PASS_ON(destroy_profile_section) PASS_ON(dual_view_sync) PASS_ON(dual_view_modify)
PASS_ON(provide_tool_programming_interface) PASS_ON(request_tool_settings) PASS_ON(declare_optimization_goal)
PASS_ON(declare_input_type) PASS_ON(declare_output_type) PASS_ON(request_values) PASS_ON(begin_context) PASS_ON(end_context)
// clang-format on

#pragma GCC visibility pop
