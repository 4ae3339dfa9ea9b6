// How the fake CUPTI is tied to the fake driver, and the knobs that tests turn.
//
//   FAKE_CUDA_VERSION     the driver's version, as 12080
//   FAKE_CUDA_NO_DEVICE   cuInit finds no GPU
//   FAKE_CUDA_FAIL_AT=N   the Nth call that only a tool makes fails, and the file "failed-call" names it
//   FAKE_CUDA_CONTEXT_MS  how long NVML shows a new context before it is announced
//   FAKE_CUDA_SHARED      a folder through which processes share the GPUs' memory
//   FAKE_CUDA_ODD_IMAGES  the images of modules are not ELF files
//   FAKE_CUPTI_LOG        a file that lists the calls whose callbacks are enabled, and those that come
//   FAKE_CUPTI_NO_COUNTERS  the counters of managed memory are not permitted
//   FAKE_NVML             how NVML fails; see nvml.cpp
//   CUDA_MODULE_LOADING   as in the real driver
//   FAKE_CUPTI_VERSION    what cuptiGetVersion answers
//   CUDA_VISIBLE_DEVICES  as in the real driver, over two GPUs
#pragma once

#include <cupti.h>

#include <atomic>
#include <cstdint>
#include <string>

struct CUctx_st {
  std::uint32_t id = 0;
  int device = 0;
  std::uint32_t default_stream = 0;
  std::uint64_t bytes = 0;  ///< All that it holds besides allocations and modules.
  std::uint64_t local_bytes = 0;
  std::uint64_t stack_limit = 1024;
  std::uint64_t heap_limit = std::uint64_t{8} << 20U;
  bool has_heap = false;
  int streams = 0;
};

struct CUstream_st {
  std::uint32_t id = 0;
  CUcontext context = nullptr;
  CUgraph capture = nullptr;
  std::uint32_t capture_id = 0;
};

namespace fake {

struct Variable {
  std::string name;
  std::uint64_t bytes = 0;
  CUdeviceptr address = 0;
  bool managed = false;
};

struct Execution {
  const char* name;
  const CUlaunchConfig* config;
  CUcontext context;
  std::uint32_t stream;
  std::uint32_t correlation;
};

/// What CUPTI hears of the driver.
class Listener {
 public:
  virtual void callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) = 0;
  virtual void variable_loaded(const Variable& variable, int device) = 0;
  virtual void kernel_ran(const Execution& execution) = 0;
  virtual void migrated(CUdeviceptr address, std::uint64_t bytes, bool to_gpu) = 0;
  /// Memory that came from no pool, or from another process's.
  virtual void freeing_foreign_memory_in_stream() = 0;

 protected:
  ~Listener() = default;
};

extern std::atomic<Listener*> listener;

bool should_fail(const char* call);
std::uint32_t stream_id(CUcontext context, CUstream stream);
long knob(const char* name, long fallback);

}  // namespace fake
