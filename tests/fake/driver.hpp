// The fake driver's state, and the frame around each of its calls.
#pragma once

#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "tests/fake/bridge.hpp"

namespace fake {

/// -1 for the host. It knows the locality domains of CUDA 13.4, which have the device in their first byte.
inline int device_at(const CUmemLocation& location) {
  int type = 0;
  std::memcpy(&type, &location.type, sizeof type);
  return type == CU_MEM_LOCATION_TYPE_DEVICE || type == 6 ? location.id % 256 : -1;
}

}  // namespace fake

struct CUmemPoolHandle_st {
  CUmemPoolProps properties{};
  std::uint64_t used = 0;
  std::uint64_t reserved = 0;
  bool keeps_idle_memory = false;
  bool is_imported = false;

  [[nodiscard]] int device() const { return fake::device_at(properties.location); }
};

struct CUmod_st {
  std::uint32_t id = 0;
  CUcontext context = nullptr;
  std::uint64_t bytes = 0;
  std::string ptx{};
  CUlibrary library = nullptr;
  bool has_code = false;
  std::map<std::string, CUfunction> functions{};
};

struct CUfunc_st {
  std::string name;
  std::uint64_t local_bytes = 0;
  bool calls_malloc = false;
  CUmodule module = nullptr;
  CUlibrary library = nullptr;  ///< In the module's place, for a CUkernel.
  std::size_t parameters = 0;   ///< Each has 8 bytes.
};

struct CUgraphNode_st {
  CUgraphNodeType type = CU_GRAPH_NODE_TYPE_KERNEL;
  std::vector<CUgraphNode> dependencies{};
  CUDA_MEM_ALLOC_NODE_PARAMS memory{};
  CUgraph child = nullptr;
  CUfunction function = nullptr;
  CUlaunchConfig config{};
};

struct CUgraph_st {
  std::vector<CUgraphNode> nodes;
};

namespace fake {

inline constexpr int gpu_count = 2;
inline constexpr std::uint64_t capacity = std::uint64_t{80} << 30U;
inline constexpr std::uint64_t host_capacity = std::uint64_t{64} << 30U;

inline constexpr std::uint64_t mib = std::uint64_t{1} << 20U;
inline constexpr std::uint64_t page = 2 * mib;
inline constexpr std::uint64_t chunk = 32 * mib;

constexpr std::uint64_t round_up(std::uint64_t bytes, std::uint64_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

enum class Sort { device, managed, pinned, registered, ipc, pooled, graph, array };

struct Allocation {
  Sort sort = Sort::device;
  std::uint64_t bytes = 0;
  int device = -1;              ///< The GPU that it is charged to.
  CUcontext context = nullptr;  ///< The one that takes it along when destroyed.
  CUmemoryPool pool = nullptr;
  int references = 1;
  enum class Place { nowhere, host, gpu } place = Place::nowhere;  ///< This is for managed memory.
};

struct State {
  std::mutex mutex;
  std::recursive_mutex injecting;  ///< NVML cannot start on another thread meanwhile.
  std::atomic<bool> started{false};
  std::atomic<bool> shut_down{false};
  std::atomic<CUresult> sticky_error{CUDA_SUCCESS};
  std::vector<int> visible;
  std::map<int, CUcontext> primary_contexts;
  std::map<CUdeviceptr, Allocation> allocations;
  std::map<int, std::uint64_t> used;
  std::map<std::uint64_t, int> blocks_on_page;
  std::map<int, int> contexts;
  std::map<int, CUmemPoolHandle_st> graph_pools;
  std::set<CUmemoryPool> pools;
  std::set<CUmodule> modules;
  std::atomic<std::uint32_t> last_id{0};
  std::atomic<std::uint32_t> last_correlation{0};
};

State& state();
CUcontext& current_context();

/// Ends the call with `error` unless the condition holds.
void require(bool condition, CUresult error = CUDA_ERROR_INVALID_VALUE);
CUcontext needed_context();

/// Takes the lowest free address, so that what was just freed is handed out again.
CUdeviceptr add_allocation(const Allocation& allocation, CUdeviceptr at = 0);
void remove_allocation(CUdeviceptr address, const std::set<Sort>& allowed);

// What the GPUs hold, in footprint.cpp. A device is an ordinal, or -1 for the host; a GPU is a physical one.
void charge(int device, std::uint64_t bytes);
void refund(int device, std::uint64_t bytes);
void charge_context(CUcontext context, std::uint64_t bytes);
/// Takes the pages of a plain block, or the reserve that a pooled one needs.
void charge_block(CUdeviceptr address, const Allocation& block);
void refund_block(CUdeviceptr address, const Allocation& block);
void trim(CUmemPoolHandle_st& pool, int device);
/// Takes the local memory and the heap that a kernel needs.
void prepare_to_run(CUfunction function);
void resize_stack(CUcontext context, std::uint64_t per_thread);
/// By pid, those with a context there.
std::map<unsigned, std::uint64_t> processes_on(int gpu);
std::uint64_t used_on(int gpu);

CUstream capturing_stream(CUstream stream);
CUgraphNode add_node(CUgraph graph, CUgraphNode_st node);
CUgraphNode capture_node(CUstream stream, CUgraphNode_st node);
CUdeviceptr reserve_address(std::uint64_t bytes);
void unload(CUmodule module);
/// With eager loading, those that were registered before the context.
void load_libraries(CUcontext context);
void load_code(CUfunction function);
/// Moves a block to the side that touches it, if it is managed.
void touch(CUdeviceptr address, Allocation::Place side);
void run_kernel(CUfunction function, const CUlaunchConfig& config);

/// A resource callback. The caller holds the driver's lock, which is let go meanwhile.
void announce(CUpti_CallbackIdResource id, CUcontext context, void* descriptor = nullptr);

/// Runs `body` under the driver's lock.
CUresult plain_call(const std::function<void()>& body);
/// The same, for a query that only a tool makes.
CUresult tool_call(const char* name, const std::function<void()>& body);
/// The same, between its two callbacks.
CUresult traced_call(CUpti_CallbackId id, const char* name, const void* params,
                     const std::function<void()>& body, const char* symbol = nullptr);

template <class Params>
CUresult traced(CUpti_CallbackId id, const char* name, const Params& params,
                const std::function<void()>& body, const char* symbol = nullptr) {
  return traced_call(id, name, &params, body, symbol);
}

template <class T>
T* as_pointer(std::uint64_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

inline std::uint64_t as_number(const void* pointer) { return reinterpret_cast<std::uint64_t>(pointer); }

/// The calling thread's default stream in a _ptsz form.
inline CUstream per_thread(CUstream stream) { return stream != nullptr ? stream : CU_STREAM_PER_THREAD; }

}  // namespace fake

/// The first three arguments of traced().
#define CALL(name, ...) \
  CUPTI_DRIVER_TRACE_CBID_##name, #name, name##_params { __VA_ARGS__ }

/// Defines a call under exactly this symbol, for one that cuda.h renames, deprecates or may not declare.
#define OTHER_FORM(name, ...)                            \
  CUresult other_form_of_##name(__VA_ARGS__) asm(#name); \
  CUresult other_form_of_##name(__VA_ARGS__)
