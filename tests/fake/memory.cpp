// The fake driver's plain, host and array memory, and the older way of sharing it.
#include <cstring>

#include "tests/fake/driver.hpp"

using namespace fake;

namespace {

CUdeviceptr allocate(Sort sort, std::uint64_t bytes) {
  CUcontext context = needed_context();
  require(bytes != 0);
  const bool on_gpu = sort == Sort::device || sort == Sort::array;
  return add_allocation({sort, bytes, on_gpu ? context->device : -1, context});
}

template <class Handle>
void create_array(Handle** handle, std::size_t width, std::size_t height) {
  *handle = as_pointer<Handle>(allocate(Sort::array, width * std::max<std::size_t>(height, 1)));
}

const Allocation& allocation_at(CUdeviceptr address) {
  require(state().allocations.contains(address));
  return state().allocations.at(address);
}

CUdeviceptr open_handle(const CUipcMemHandle& handle) {
  std::uint64_t bytes = 0;
  std::memcpy(&bytes, &handle, sizeof bytes);
  for (auto& [address, open] : state().allocations) {
    if (open.sort != Sort::ipc || open.bytes != bytes) continue;
    ++open.references;
    return address;
  }
  return allocate(Sort::ipc, bytes);
}

void answer(const Allocation& allocation, CUpointer_attribute attribute, void* value) {
  const auto put = [&](auto result) { *static_cast<decltype(result)*>(value) = result; };
  const bool pool_is_managed =
      allocation.pool != nullptr && allocation.pool->properties.allocType != CU_MEM_ALLOCATION_TYPE_PINNED;
  if (attribute == CU_POINTER_ATTRIBUTE_CONTEXT) put(allocation.context);
  if (attribute == CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE) put(allocation.pool);
  if (attribute == CU_POINTER_ATTRIBUTE_RANGE_SIZE) put(allocation.bytes);
  if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) put(std::max(allocation.device, 0));
  if (attribute == CU_POINTER_ATTRIBUTE_IS_MANAGED)
    put(pool_is_managed || allocation.sort == Sort::managed ? 1U : 0U);
  if (attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
    put(allocation.device < 0 ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
}

}  // namespace

CUresult cuMemAlloc(CUdeviceptr* pointer, size_t bytes) {
  return traced(CALL(cuMemAlloc_v2, pointer, bytes), [&] { *pointer = allocate(Sort::device, bytes); });
}

CUresult cuMemAllocPitch(CUdeviceptr* pointer, size_t* pitch, size_t width, size_t height, unsigned element) {
  return traced(CALL(cuMemAllocPitch_v2, pointer, pitch, width, height, element), [&] {
    *pitch = (width + 511) / 512 * 512;
    *pointer = allocate(Sort::device, *pitch * height);
  });
}

CUresult cuMemAllocManaged(CUdeviceptr* pointer, size_t bytes, unsigned flags) {
  return traced(CALL(cuMemAllocManaged, pointer, bytes, flags),
                [&] { *pointer = allocate(Sort::managed, bytes); });
}

CUresult cuMemFree(CUdeviceptr pointer) {
  return traced(CALL(cuMemFree_v2, pointer), [&] {
    needed_context();
    if (pointer != 0) remove_allocation(pointer, {Sort::device, Sort::managed, Sort::pooled, Sort::graph});
  });
}

CUresult cuMemAllocHost(void** pointer, size_t bytes) {
  return traced(CALL(cuMemAllocHost_v2, pointer, bytes),
                [&] { *pointer = as_pointer<void>(allocate(Sort::pinned, bytes)); });
}

CUresult cuMemHostAlloc(void** pointer, size_t bytes, unsigned flags) {
  return traced(CALL(cuMemHostAlloc, pointer, bytes, flags),
                [&] { *pointer = as_pointer<void>(allocate(Sort::pinned, bytes)); });
}

CUresult cuMemFreeHost(void* pointer) {
  return traced(CALL(cuMemFreeHost, pointer), [&] { remove_allocation(as_number(pointer), {Sort::pinned}); });
}

CUresult cuMemHostRegister(void* pointer, size_t bytes, unsigned flags) {
  return traced(CALL(cuMemHostRegister_v2, pointer, bytes, flags), [&] {
    add_allocation({Sort::registered, bytes, -1, needed_context()}, as_number(pointer));
  });
}

OTHER_FORM(cuMemHostRegister, void* pointer, size_t bytes, unsigned flags) {
  return traced(CALL(cuMemHostRegister, pointer, bytes, flags), [&] {
    add_allocation({Sort::registered, bytes, -1, needed_context()}, as_number(pointer));
  });
}

CUresult cuMemHostUnregister(void* pointer) {
  return traced(CALL(cuMemHostUnregister, pointer),
                [&] { remove_allocation(as_number(pointer), {Sort::registered}); });
}

CUresult cuArrayCreate(CUarray* handle, const CUDA_ARRAY_DESCRIPTOR* shape) {
  return traced(CALL(cuArrayCreate_v2, handle, shape),
                [&] { create_array(handle, shape->Width, shape->Height); });
}

CUresult cuArray3DCreate(CUarray* handle, const CUDA_ARRAY3D_DESCRIPTOR* shape) {
  return traced(CALL(cuArray3DCreate_v2, handle, shape),
                [&] { create_array(handle, shape->Width, shape->Height); });
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray* handle, const CUDA_ARRAY3D_DESCRIPTOR* shape,
                                unsigned levels) {
  return traced(CALL(cuMipmappedArrayCreate, handle, shape, levels),
                [&] { create_array(handle, shape->Width, shape->Height); });
}

CUresult cuArrayDestroy(CUarray handle) {
  return traced(CALL(cuArrayDestroy, handle), [&] { remove_allocation(as_number(handle), {Sort::array}); });
}

CUresult cuMipmappedArrayDestroy(CUmipmappedArray handle) {
  return traced(CALL(cuMipmappedArrayDestroy, handle),
                [&] { remove_allocation(as_number(handle), {Sort::array}); });
}

CUresult cuIpcGetMemHandle(CUipcMemHandle* handle, CUdeviceptr pointer) {
  return traced(CALL(cuIpcGetMemHandle, handle, pointer), [&] {
    *handle = {};
    std::memcpy(handle, &allocation_at(pointer).bytes, sizeof(std::uint64_t));
  });
}

CUresult cuIpcOpenMemHandle(CUdeviceptr* pointer, CUipcMemHandle handle, unsigned flags) {
  return traced(CALL(cuIpcOpenMemHandle_v2, pointer, handle, flags), [&] { *pointer = open_handle(handle); });
}

OTHER_FORM(cuIpcOpenMemHandle, CUdeviceptr* pointer, CUipcMemHandle handle, unsigned flags) {
  return traced(CALL(cuIpcOpenMemHandle, pointer, handle, flags), [&] { *pointer = open_handle(handle); });
}

CUresult cuIpcCloseMemHandle(CUdeviceptr pointer) {
  return traced(CALL(cuIpcCloseMemHandle, pointer), [&] { remove_allocation(pointer, {Sort::ipc}); });
}

/// For test programs: the owner of an imported block has freed it, so it is now charged to this process.
extern "C" void fake_orphan_import(CUdeviceptr pointer) {
  plain_call([&] {
    Allocation& block = state().allocations.at(pointer);
    refund(std::exchange(block.device, needed_context()->device), block.bytes);
    charge(block.device, block.bytes);
  });
}

CUresult cuExternalMemoryGetMappedBuffer(CUdeviceptr* pointer, CUexternalMemory memory,
                                         const CUDA_EXTERNAL_MEMORY_BUFFER_DESC* buffer) {
  return traced(CALL(cuExternalMemoryGetMappedBuffer, pointer, memory, buffer),
                [&] { *pointer = allocate(Sort::managed, buffer->size); });
}

CUresult cuMemGetAddressRange(CUdeviceptr* base, size_t* bytes, CUdeviceptr pointer) {
  return tool_call(__func__, [&] {
    *bytes = allocation_at(pointer).bytes;
    *base = pointer;
  });
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** values,
                                CUdeviceptr pointer) {
  return tool_call(__func__, [&] {
    const bool known = state().allocations.contains(pointer);
    for (unsigned i = 0; i < count; ++i)
      answer(known ? allocation_at(pointer) : Allocation{}, attributes[i], values[i]);
  });
}
