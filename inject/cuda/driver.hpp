#pragma once

#include <cuda.h>

namespace memtally {

/// The queries that we make of the driver, found at run time. None synchronises or creates a context.
struct Driver {
  /// Uses the libcuda that is loaded already; throws if there is none, or it is too old.
  Driver();

  /// `fallback` for what is no pointer. Unlike the single query, this one is then no error in the driver's
  /// log.
  template <class T>
  [[nodiscard]] T attribute_of(CUdeviceptr pointer, CUpointer_attribute attribute, T fallback = {}) const {
    void* value = &fallback;
    pointer_attributes(1, &attribute, &value, pointer);
    return fallback;
  }

  /// Of the current context; 0 when unknown.
  [[nodiscard]] std::size_t limit_on(CUlimit what) const {
    std::size_t value = 0;
    return limit(&value, what) == CUDA_SUCCESS ? value : 0;
  }

  /// As 1000 * major + 10 * minor.
  int version = 0;

  decltype(&cuGetErrorName) error_name = nullptr;
  decltype(&cuDeviceGetName) device_name = nullptr;
  decltype(&cuDeviceGetUuid_v2) device_uuid = nullptr;
  decltype(&cuDeviceTotalMem_v2) device_capacity = nullptr;
  decltype(&cuMemGetInfo_v2) memory_info = nullptr;
  decltype(&cuDeviceGetAttribute) device_attribute = nullptr;
  decltype(&cuDeviceGetGraphMemAttribute) graph_memory = nullptr;
  decltype(&cuCtxGetDevice) current_device = nullptr;
  decltype(&cuCtxGetLimit) limit = nullptr;
  decltype(&cuModuleGetLoadingMode) loading_mode = nullptr;
  decltype(&cuFuncGetAttribute) function_attribute = nullptr;
  decltype(&cuKernelGetAttribute) kernel_attribute = nullptr;
  decltype(&cuMemGetAddressRange_v2) address_range = nullptr;
  decltype(&cuPointerGetAttributes) pointer_attributes = nullptr;
  decltype(&cuMemGetAllocationPropertiesFromHandle) handle_properties = nullptr;
  decltype(&cuMemPoolGetAttribute) pool_attribute = nullptr;
  decltype(&cuStreamIsCapturing) is_capturing = nullptr;
  decltype(&cuStreamGetCtx) stream_context = nullptr;
  decltype(&cuThreadExchangeStreamCaptureMode) exchange_capture_mode = nullptr;
  decltype(&cuGraphGetNodes) graph_nodes = nullptr;
  decltype(&cuGraphNodeGetType) node_type = nullptr;
  decltype(&cuGraphChildGraphNodeGetGraph) child_graph = nullptr;
  decltype(&cuGraphMemAllocNodeGetParams) allocation_node = nullptr;
  decltype(&cuGraphMemFreeNodeGetParams) free_node = nullptr;
  CUresult (*graph_edges)(CUgraph, CUgraphNode*, CUgraphNode*, size_t*) = nullptr;
  /// Null before CUDA 12.3. The other refuses graphs whose edges carry data.
  CUresult (*graph_edges_with_data)(CUgraph, CUgraphNode*, CUgraphNode*, void*, size_t*) = nullptr;
};

/// While it lives, no query by this thread can spoil a capture, its own or another thread's.
class RelaxedCapture {
 public:
  explicit RelaxedCapture(const Driver& driver)
      : driver_(driver), exchanged_(driver.exchange_capture_mode(&mode_) == CUDA_SUCCESS) {}
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() {
    if (exchanged_) driver_.exchange_capture_mode(&mode_);
  }

 private:
  const Driver& driver_;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  bool exchanged_;
};

}  // namespace memtally
