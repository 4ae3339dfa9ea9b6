// The fake driver's copies, memsets and migrations. Its memory has no contents, so nothing is really moved.
#include <utility>

#include "tests/fake/driver.hpp"

using namespace fake;

void fake::touch(CUdeviceptr address, Allocation::Place side) {
  const auto block = state().allocations.find(address);
  if (block == state().allocations.end() || block->second.sort != Sort::managed) return;
  const Allocation::Place before = std::exchange(block->second.place, side);
  if (Listener* cupti = listener; cupti != nullptr && before != side && before != Allocation::Place::nowhere)
    cupti->migrated(address, block->second.bytes, side == Allocation::Place::gpu);
}

/// A program calls this where it would write to managed memory.
extern "C" CUresult fake_touch_on_host(CUdeviceptr address) {
  return plain_call([&] { touch(address, Allocation::Place::host); });
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
  return traced(CALL(cuMemcpyHtoD_v2, to, from, bytes), needed_context);
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) {
  return traced(CALL(cuMemcpyDtoH_v2, to, from, bytes), needed_context);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return traced(CALL(cuMemcpyDtoDAsync_v2, to, from, bytes, stream), needed_context);
}

CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, size_t count) {
  return traced(CALL(cuMemsetD8_v2, to, value, count), needed_context);
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
  return traced(CALL(cuMemsetD32Async, to, value, count, stream), needed_context);
}

namespace {

CUresult describe_parameter(const char* call, CUfunction kernel, bool is_kernel, size_t index, size_t* offset,
                            size_t* size) {
  return tool_call(call, [&] {
    require((kernel->library != nullptr) == is_kernel, CUDA_ERROR_INVALID_HANDLE);
    require(index < kernel->parameters);
    *size = sizeof(CUdeviceptr);
    *offset = index * *size;
  });
}

}  // namespace

OTHER_FORM(cuFuncGetParamInfo, CUfunction kernel, size_t index, size_t* offset, size_t* size) {
  return describe_parameter("cuFuncGetParamInfo", kernel, false, index, offset, size);
}

OTHER_FORM(cuKernelGetParamInfo, CUfunction kernel, size_t index, size_t* offset, size_t* size) {
  return describe_parameter("cuKernelGetParamInfo", kernel, true, index, offset, size);
}
