#pragma once

#include <cuda.h>

#include <cstdint>
#include <string>

namespace memtally {

/// The driver's functions that memtally calls, looked up at run time. None of them synchronises the
/// GPU or creates a context.
struct Driver {
  /// Uses the libcuda that is already loaded. Throws if there is none, or if it is too old.
  Driver();

  /// Returns `fallback` if the driver does not know the pointer. This uses cuPointerGetAttributes, because
  /// cuPointerGetAttribute would then write an error to the driver's log.
  template <class T>
  [[nodiscard]] T attribute_of(CUdeviceptr pointer, CUpointer_attribute attribute, T fallback = {}) const {
    void* value = &fallback;
    pointer_attributes(1, &attribute, &value, pointer);
    return fallback;
  }

  /// Returns a limit of the current context, or 0 if it cannot be read.
  [[nodiscard]] std::size_t limit_on(CUlimit what) const {
    std::size_t value = 0;
    return limit(&value, what) == CUDA_SUCCESS ? value : 0;
  }

  /// How many threads a GPU can hold at once. The driver sets local memory aside for each of them.
  [[nodiscard]] std::uint64_t resident_threads(int device) const;

  /// The driver's CUDA version, as 1000 * major + 10 * minor.
  int version = 0;

  decltype(&cuGetErrorName) error_name = nullptr;
  decltype(&cuDeviceGetName) device_name = nullptr;
  decltype(&cuDeviceGetUuid_v2) device_uuid = nullptr;
  decltype(&cuDeviceTotalMem_v2) device_capacity = nullptr;
  decltype(&cuMemGetInfo_v2) memory_info = nullptr;
  decltype(&cuDeviceGetAttribute) device_attribute = nullptr;
  decltype(&cuDeviceGetGraphMemAttribute) graph_memory = nullptr;
  decltype(&cuCtxGetDevice) current_device = nullptr;
  decltype(&cuCtxGetCurrent) current_context = nullptr;
  decltype(&cuDevicePrimaryCtxGetState) primary_state = nullptr;
  /// This is cuCtxFromGreenCtx, which every driver has that has green contexts.
  CUresult (*context_of_green)(CUcontext*, void* green) = nullptr;
  decltype(&cuCtxGetLimit) limit = nullptr;
  decltype(&cuModuleGetLoadingMode) loading_mode = nullptr;
  decltype(&cuFuncGetAttribute) function_attribute = nullptr;
  decltype(&cuKernelGetAttribute) kernel_attribute = nullptr;
  decltype(&cuMemGetAddressRange_v2) address_range = nullptr;
  decltype(&cuPointerGetAttributes) pointer_attributes = nullptr;
  decltype(&cuMemGetAllocationPropertiesFromHandle) handle_properties = nullptr;
  decltype(&cuMemPoolGetAttribute) pool_attribute = nullptr;
  decltype(&cuStreamIsCapturing) is_capturing = nullptr;
  /// The first form of cuStreamGetCaptureInfo, which newer headers no longer declare.
  CUresult (*capture_info)(CUstream, CUstreamCaptureStatus*, cuuint64_t*) = nullptr;
  /// Its second form, which also gives the nodes that the stream's next one will follow.
  CUresult (*capture_nodes)(CUstream, CUstreamCaptureStatus*, cuuint64_t*, CUgraph*, const CUgraphNode**,
                            std::size_t*) = nullptr;
  decltype(&cuStreamGetCtx) stream_context = nullptr;
  decltype(&cuThreadExchangeStreamCaptureMode) exchange_capture_mode = nullptr;
  decltype(&cuGraphGetNodes) graph_nodes = nullptr;
  decltype(&cuGraphNodeGetType) node_type = nullptr;
  decltype(&cuGraphChildGraphNodeGetGraph) child_graph = nullptr;
  decltype(&cuGraphMemAllocNodeGetParams) allocation_node = nullptr;
  decltype(&cuGraphMemFreeNodeGetParams) free_node = nullptr;
  CUresult (*graph_edges)(CUgraph, CUgraphNode*, CUgraphNode*, size_t*) = nullptr;
  /// These are cuFuncGetParamInfo and cuKernelGetParamInfo, and are null before CUDA 12.4.
  using ParameterQuery = CUresult (*)(CUfunction, std::size_t index, std::size_t* offset, std::size_t* size);
  ParameterQuery function_parameter = nullptr;
  ParameterQuery kernel_parameter = nullptr;
  /// These are cuFuncGetName and cuKernelGetName, and are null before CUDA 12.3.
  using NameQuery = CUresult (*)(const char** name, CUfunction);
  NameQuery function_name = nullptr;
  NameQuery kernel_name = nullptr;
  /// This is null before CUDA 12.3. It is preferred, since `graph_edges` refuses a graph whose edges carry
  /// data.
  CUresult (*graph_edges_with_data)(CUgraph, CUgraphNode*, CUgraphNode*, void*, size_t*) = nullptr;
};

/// Returns "13.0" for the driver's version 13000.
std::string cuda_version_text(int version);

/// Puts the calling thread into relaxed capture mode for a while, so that none of its queries can invalidate
/// a stream capture that this or another thread has open.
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
