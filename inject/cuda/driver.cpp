#include "inject/cuda/driver.hpp"

#include "inject/host/modules.hpp"
#include "schema/base/error.hpp"

namespace memtally {

Driver::Driver() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  if (library == nullptr) throw Error("libcuda.so.1 is not loaded");
  const auto need = [&](auto& function, const char* name) {
    if (!bind_function(function, library, name)) {
      throw Error(std::string("the NVIDIA driver lacks ") + name +
                  "; memtally needs one for CUDA 12 or later");
    }
  };
  decltype(&cuDriverGetVersion) driver_version = nullptr;
  need(driver_version, "cuDriverGetVersion");
  driver_version(&version);

  need(error_name, "cuGetErrorName");
  need(device_name, "cuDeviceGetName");
  need(device_uuid, "cuDeviceGetUuid_v2");
  need(device_capacity, "cuDeviceTotalMem_v2");
  need(memory_info, "cuMemGetInfo_v2");
  need(device_attribute, "cuDeviceGetAttribute");
  need(graph_memory, "cuDeviceGetGraphMemAttribute");
  need(current_device, "cuCtxGetDevice");
  need(current_context, "cuCtxGetCurrent");
  need(primary_state, "cuDevicePrimaryCtxGetState");
  need(limit, "cuCtxGetLimit");
  need(loading_mode, "cuModuleGetLoadingMode");
  need(function_attribute, "cuFuncGetAttribute");
  need(kernel_attribute, "cuKernelGetAttribute");
  need(address_range, "cuMemGetAddressRange_v2");
  need(pointer_attributes, "cuPointerGetAttributes");
  need(handle_properties, "cuMemGetAllocationPropertiesFromHandle");
  need(pool_attribute, "cuMemPoolGetAttribute");
  need(is_capturing, "cuStreamIsCapturing");
  need(stream_context, "cuStreamGetCtx");
  need(exchange_capture_mode, "cuThreadExchangeStreamCaptureMode");
  need(graph_nodes, "cuGraphGetNodes");
  need(node_type, "cuGraphNodeGetType");
  need(child_graph, "cuGraphChildGraphNodeGetGraph");
  need(allocation_node, "cuGraphMemAllocNodeGetParams");
  need(free_node, "cuGraphMemFreeNodeGetParams");
  need(graph_edges, "cuGraphGetEdges");
  bind_function(function_parameter, library, "cuFuncGetParamInfo");
  bind_function(kernel_parameter, library, "cuKernelGetParamInfo");
  bind_function(function_name, library, "cuFuncGetName");
  bind_function(kernel_name, library, "cuKernelGetName");
  bind_function(context_of_green, library, "cuCtxFromGreenCtx");
  bind_function(capture_nodes, library, "cuStreamGetCaptureInfo_v2");
  bind_function(capture_info, library, "cuStreamGetCaptureInfo");
  bind_function(graph_edges_with_data, library, "cuGraphGetEdges_v2");
}

std::uint64_t Driver::resident_threads(int device) const {
  int processors = 0;
  int threads = 0;
  device_attribute(&processors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device);
  device_attribute(&threads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, device);
  return static_cast<std::uint64_t>(processors) * static_cast<std::uint64_t>(threads);
}

std::string cuda_version_text(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

}  // namespace memtally
