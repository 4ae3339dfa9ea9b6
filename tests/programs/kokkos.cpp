// Programs that do what Kokkos does, for machines that have no CUDA build of it.
#include <dlfcn.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "tests/programs/scenario.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): reports pass over the frames of this namespace.
namespace Kokkos {

using Space = std::array<char, 64>;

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

  void tell(const char* event, Space space, const char* label, CUdeviceptr block, std::uint64_t bytes) const {
    if (auto* callback = find<void(Space, const char*, CUdeviceptr, std::uint64_t)>(event))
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

/// Kokkos writes the header when it makes a View. Older releases also read it back before they tell a tool of
/// the free.
class View {
 public:
  [[gnu::noinline]] View(const Tools& tools, const std::string& label, std::size_t bytes,
                         bool is_managed = false)
      : tools_(tools), space_(is_managed ? Space{"CudaUVM"} : Space{"Cuda"}), bytes_(bytes) {
    OK(is_managed ? cuMemAllocManaged(&block_, view_header + bytes, CU_MEM_ATTACH_GLOBAL)
                  : cuMemAlloc(&block_, view_header + bytes));
    tools.tell("kokkosp_allocate_data", space_, label.c_str(), block_, bytes);
    OK(cuMemcpyHtoD(block_, header_.data(), header_.size()));
  }
  View(View&& other) noexcept
      : tools_(other.tools_),
        space_(other.space_),
        bytes_(other.bytes_),
        block_(std::exchange(other.block_, 0)) {}
  ~View() {
    if (block_ == 0) return;
    OK(cuMemcpyDtoH(header_.data(), block_, header_.size()));
    tools_.tell("kokkosp_deallocate_data", space_, "", block_, bytes_);
    OK(cuMemFree(block_));
  }

  void pass_to(CUfunction kernel) const {
    std::uint64_t bytes = 8;
    CUdeviceptr data = block_ + view_header;
    std::array<void*, 2> parameters{&bytes, &data};
    OK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, parameters.data(), nullptr));
  }

 private:
  const Tools& tools_;
  Space space_;
  std::size_t bytes_;
  CUdeviceptr block_ = 0;
  std::array<char, view_header> header_{};
};

}  // namespace Kokkos

/// With the argument "numbered", each View that leaks has a label of its own. With "managed", it is managed
/// memory.
SCENARIO(kokkos_leak) {
  start_cuda();
  const Kokkos::Tools tools;
  CUfunction kernel = load_kernel("write");
  tools.tell("kokkosp_allocate_data", {"Host"}, "mirror", 4096, 64 * mib);
  const std::string sort = arguments.empty() ? "" : arguments.front();
  std::vector<Kokkos::View> history;
  for (int step = 0; step < 20; ++step) {
    const Kokkos::View scratch(tools, "scratch", 8 * mib);
    const std::string label = sort == "numbered" ? "halo " + std::to_string(step) : "halo <'x'>";
    // The vector is left to grow, since a View is then made by another way each time that it is full.
    // NOLINTNEXTLINE(performance-inefficient-vector-operation)
    history.emplace_back(tools, label, 64 * kib, sort == "managed"), MARK_LINE("leak");
    scratch.pass_to(kernel);
  }
}

SCENARIO(kokkos_waste) {
  start_cuda();
  const Kokkos::Tools tools;
  CUfunction kernel = load_kernel("write");
  const Kokkos::View never(tools, "never", 3 * mib);
  const Kokkos::View early(tools, "early", 5 * mib);
  const Kokkos::View late(tools, "late", 7 * mib);
  const Kokkos::View scalar(tools, "scalar", 8);
  const Kokkos::View internal(tools, "Kokkos::InternalScratchSpace", 9 * mib);
  late.pass_to(kernel);
  for (int step = 0; step < 60; ++step) {
    if (step == 30) Kokkos::View(tools, "spike", 16 * mib).pass_to(kernel);
    scalar.pass_to(kernel);
  }
  early.pass_to(kernel);
}
