// The fake driver's stream-ordered allocator.
#include <fcntl.h>

#include <cstring>

#include "tests/fake/driver.hpp"

using namespace fake;

namespace {

CUmemoryPool pool_on(CUmemLocation location, CUmemAllocationType type = CU_MEM_ALLOCATION_TYPE_PINNED) {
  CUmemoryPool pool = *state().pools.insert(new CUmemPoolHandle_st).first;
  pool->properties.allocType = type;
  pool->properties.location = location;
  return pool;
}

auto& current_pools = *new std::map<int, CUmemoryPool>;

CUmemoryPool default_pool(CUstream stream) {
  const bool is_default = stream == nullptr || stream == CU_STREAM_LEGACY;
  const int device = is_default ? needed_context()->device : stream->context->device;
  if (!current_pools.contains(device)) current_pools[device] = pool_on({CU_MEM_LOCATION_TYPE_DEVICE, device});
  return current_pools[device];
}

CUdeviceptr allocate(std::uint64_t bytes, CUmemoryPool pool, CUstream stream) {
  if (bytes == 0) return 0;
  if (CUstream capturing = capturing_stream(stream)) {
    const CUDA_MEM_ALLOC_NODE_PARAMS request{pool->properties, nullptr, 0, bytes, reserve_address(bytes)};
    return capture_node(capturing, {.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC, .memory = request})->memory.dptr;
  }
#if CUDA_VERSION >= 12020
  require(pool->properties.maxSize == 0 || pool->used + bytes <= pool->properties.maxSize,
          CUDA_ERROR_OUT_OF_MEMORY);
#endif
  return add_allocation({Sort::pooled, bytes, pool->device(), nullptr, pool});
}

void release(CUdeviceptr pointer, CUstream stream) {
  if (pointer == 0) return;
  if (CUstream capturing = capturing_stream(stream)) {
    capture_node(capturing, {.type = CU_GRAPH_NODE_TYPE_MEM_FREE, .memory = {{}, nullptr, 0, 0, pointer}});
    return;
  }
  const auto found = state().allocations.find(pointer);
  Listener* cupti = listener;
  if (cupti != nullptr && found != state().allocations.end() &&
      (found->second.sort == Sort::device ||
       (found->second.pool != nullptr && found->second.pool->is_imported))) {
    cupti->freeing_foreign_memory_in_stream();
  }
  remove_allocation(pointer, {Sort::pooled, Sort::graph, Sort::device});
}

}  // namespace

CUresult cuDeviceSetMemPool(CUdevice device, CUmemoryPool pool) {
  return traced(CALL(cuDeviceSetMemPool, device, pool), [&] { current_pools[device] = pool; });
}

CUresult cuMemAllocAsync(CUdeviceptr* pointer, size_t bytes, CUstream stream) {
  return traced(CALL(cuMemAllocAsync, pointer, bytes, stream),
                [&] { *pointer = allocate(bytes, default_pool(stream), stream); });
}

extern "C" CUresult cuMemAllocAsync_ptsz(CUdeviceptr* pointer, size_t bytes, CUstream stream) {
  return traced(CALL(cuMemAllocAsync_ptsz, pointer, bytes, stream),
                [&] { *pointer = allocate(bytes, default_pool(stream), per_thread(stream)); });
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* pointer, size_t bytes, CUmemoryPool pool, CUstream stream) {
  return traced(CALL(cuMemAllocFromPoolAsync, pointer, bytes, pool, stream),
                [&] { *pointer = allocate(bytes, pool, stream); });
}

extern "C" CUresult cuMemAllocFromPoolAsync_ptsz(CUdeviceptr* pointer, size_t bytes, CUmemoryPool pool,
                                                 CUstream stream) {
  return traced(CALL(cuMemAllocFromPoolAsync_ptsz, pointer, bytes, pool, stream),
                [&] { *pointer = allocate(bytes, pool, per_thread(stream)); });
}

CUresult cuMemFreeAsync(CUdeviceptr pointer, CUstream stream) {
  return traced(CALL(cuMemFreeAsync, pointer, stream), [&] { release(pointer, stream); });
}

extern "C" CUresult cuMemFreeAsync_ptsz(CUdeviceptr pointer, CUstream stream) {
  return traced(CALL(cuMemFreeAsync_ptsz, pointer, stream), [&] { release(pointer, per_thread(stream)); });
}

CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* properties) {
  return traced(CALL(cuMemPoolCreate, pool, properties),
                [&] { *pool = *state().pools.insert(new CUmemPoolHandle_st{*properties}).first; });
}

CUresult cuMemPoolDestroy(CUmemoryPool pool) {
  return traced(CALL(cuMemPoolDestroy, pool), [&] {
    trim(*pool, pool->device());
    pool->keeps_idle_memory = false;
    if (pool->used != 0) return;
    state().pools.erase(pool);
    delete pool;
  });
}

#if CUDA_VERSION >= 13000
CUresult cuMemGetDefaultMemPool(CUmemoryPool* pool, CUmemLocation* location, CUmemAllocationType type) {
  return plain_call([&] { *pool = pool_on(*location, type); });
}

CUresult cuMemSetMemPool(CUmemLocation* location, CUmemAllocationType type, CUmemoryPool pool) {
  return traced(CALL(cuMemSetMemPool, location, type, pool), [&] { current_pools[location->id] = pool; });
}
#endif

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* value) {
  return tool_call(__func__, [&] {
    require(attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
    *static_cast<cuuint64_t*>(value) = pool->reserved;
  });
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* value) {
  return plain_call([&] {
    require(attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
    pool->keeps_idle_memory = *static_cast<cuuint64_t*>(value) != 0;
  });
}

CUresult cuMemPoolExportToShareableHandle(void* handle, CUmemoryPool /*pool*/,
                                          CUmemAllocationHandleType /*type*/, unsigned long long /*flags*/) {
  return plain_call([&] { *static_cast<int*>(handle) = open("/dev/null", O_RDONLY | O_CLOEXEC); });
}

CUresult cuMemPoolImportFromShareableHandle(CUmemoryPool* pool, void* /*handle*/,
                                            CUmemAllocationHandleType /*type*/,
                                            unsigned long long /*flags*/) {
  return plain_call([&] {
    *pool = pool_on({CU_MEM_LOCATION_TYPE_DEVICE, 0});
    (*pool)->is_imported = true;
  });
}

CUresult cuMemPoolExportPointer(CUmemPoolPtrExportData* data, CUdeviceptr pointer) {
  return traced(CALL(cuMemPoolExportPointer, data, pointer),
                [&] { std::memcpy(data, &state().allocations.at(pointer).bytes, sizeof(std::uint64_t)); });
}

CUresult cuMemPoolImportPointer(CUdeviceptr* pointer, CUmemoryPool pool, CUmemPoolPtrExportData* data) {
  return traced(CALL(cuMemPoolImportPointer, pointer, pool, data), [&] {
    std::uint64_t bytes = 0;
    std::memcpy(&bytes, data, sizeof bytes);
    *pointer = allocate(bytes, pool, nullptr);
  });
}
