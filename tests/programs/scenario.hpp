// Test programs, written against the driver API so that they run alike on the fake driver and on a GPU.
// One executable holds them all, and its first argument picks one.
#pragma once

#include <cuda.h>

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

inline constexpr std::size_t kib = 1024;
inline constexpr std::size_t mib = 1024 * kib;

using Arguments = std::vector<std::string>;
using Scenario = void (*)(const Arguments&);

bool add_scenario(const char* name, Scenario scenario);

#define SCENARIO(name)                                        \
  static void name(const Arguments&);                         \
  static const bool name##_added = add_scenario(#name, name); \
  static void name([[maybe_unused]] const Arguments& arguments)

/// Ends the program with status 99 unless the condition holds, so that any harm to it shows.
void insist(bool condition, const char* what, int got = 0);
void expect_result(CUresult result, CUresult expected, const char* call);

#define EXPECT(call, expected) expect_result(call, expected, #call)
#define OK(call) EXPECT(call, CUDA_SUCCESS)

/// A function of the program or of a library that it has loaded, by its exact symbol.
void* symbol_named(const std::string& name);
/// Calls the driver by a symbol that cuda.h renames, deprecates or may not declare. The arguments must have
/// the types of the parameters.
template <class... Parameters>
CUresult call_driver(const std::string& name, Parameters... parameters) {
  return reinterpret_cast<CUresult (*)(Parameters...)>(symbol_named(name))(parameters...);
}

/// Prints "label line", for the test to find that line in a stack.
#define MARK_LINE(label) mark_line(label, __LINE__)
void mark_line(const char* label, int line);

/// Starts CUDA and makes a GPU's primary context current.
CUcontext start_cuda(CUdevice device = 0);
CUstream new_stream();
CUmodule load_module();
/// "touch" uses two static variables, "write" writes to each page of so many bytes of a block, "ignore" has
/// the same parameters, "idle" does nothing and "crash" traps.
CUfunction load_kernel(const char* name);
/// The same kernels as CUDA's runtime launches them: by a handle that belongs to no context.
CUfunction load_library_kernel(const char* name);
/// Inline, so that it takes the _ptsz form where its caller does.
inline void launch(CUfunction kernel, CUstream stream) {
  OK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr));
}
template <class Work>
CUgraph capture(CUstream stream, Work work) {
  CUgraph graph = nullptr;
  OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  work();
  OK(cuStreamEndCapture(stream, &graph));
  return graph;
}
CUdeviceptr allocate(std::size_t bytes);
CUmemPoolProps pool_properties(CUmemLocationType location = CU_MEM_LOCATION_TYPE_DEVICE);
CUmemAllocationProp handle_properties(CUmemLocationType location = CU_MEM_LOCATION_TYPE_DEVICE);
CUmemGenericAllocationHandle new_handle(std::size_t bytes,
                                        CUmemLocationType location = CU_MEM_LOCATION_TYPE_DEVICE);

/// Each number gives `work` another stack, with a frame for each of its bits.
void from_stack(unsigned number, const std::function<void()>& work);

void wait_for_file(const std::string& name);
/// Replaces this process with another scenario.
[[noreturn]] void become(Arguments arguments);
/// Waits for a child, which must exit with 0.
void reap(int pid);
