// One scenario for each kind of memory.
#include <barrier>
#include <cstdlib>
#include <thread>

#include "tests/programs/scenario.hpp"

namespace {

// CU_MEM_LOCATION_TYPE_HOST_NUMA, from CUDA 12.2 on.
constexpr auto host_node = static_cast<CUmemLocationType>(3);

void* as_pointer(CUdeviceptr address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

CUmemoryPool new_pool(const CUmemPoolProps& properties) {
  CUmemoryPool pool = nullptr;
  OK(cuMemPoolCreate(&pool, &properties));
  return pool;
}

[[maybe_unused]] void use_pool(CUmemoryPool pool, std::size_t bytes) {
  CUdeviceptr pointer = 0;
  OK(cuMemAllocFromPoolAsync(&pointer, bytes, pool, nullptr));
  OK(cuMemFreeAsync(pointer, nullptr));
  OK(cuCtxSynchronize());
}

}  // namespace

SCENARIO(nothing) { start_cuda(); }

SCENARIO(tiny) {
  start_cuda();
  CUdeviceptr pointer = 0;
  MARK_LINE("allocation"), OK(cuMemAlloc(&pointer, 32));
  MARK_LINE("free"), OK(cuMemFree(pointer));
}

SCENARIO(plain) {
  start_cuda();
  OK(cuMemFree(0));
  const CUdeviceptr large = allocate(5 * mib + 1);
  const CUdeviceptr small = allocate(32);
  EXPECT(cuMemFree(large + 256), CUDA_ERROR_INVALID_VALUE);
  OK(cuMemFree(large));
  allocate(1000);
  OK(cuMemFree(small));
}

SCENARIO(failed_free) {
  start_cuda();
  const CUdeviceptr first = allocate(4 * mib);
  EXPECT(cuMemFreeHost(as_pointer(first)), CUDA_ERROR_INVALID_VALUE);
  allocate(2 * mib);
}

SCENARIO(pitched) {
  start_cuda();
  CUdeviceptr pointer = 0;
  std::size_t pitch = 0;
  OK(cuMemAllocPitch(&pointer, &pitch, 1000, 1000, 4));
  OK(cuMemFree(pointer));
}

SCENARIO(host_and_managed) {
  start_cuda();
  void* first = nullptr;
  void* second = nullptr;
  void* own = std::aligned_alloc(4096, 4 * mib);
  OK(cuMemAllocHost(&first, mib));
  OK(cuMemHostAlloc(&second, 2 * mib, CU_MEMHOSTALLOC_PORTABLE));
  OK(cuMemFreeHost(first));
  OK(cuMemHostRegister(own, 4 * mib, 0));
  OK(cuMemHostUnregister(own));

  CUdeviceptr managed = 0;
  OK(cuMemAllocManaged(&managed, 2 * mib, CU_MEM_ATTACH_GLOBAL));
  OK(cuMemFree(managed));
  OK(cuMemAllocManaged(&managed, 100, CU_MEM_ATTACH_GLOBAL));
}

SCENARIO(arrays) {
  start_cuda();
  CUarray flat = nullptr;
  CUarray volume = nullptr;
  CUarray deferred = nullptr;
  CUmipmappedArray pyramid = nullptr;
  const CUDA_ARRAY_DESCRIPTOR flat_shape{1000, 500, CU_AD_FORMAT_FLOAT, 4};
  const CUDA_ARRAY3D_DESCRIPTOR volume_shape{100, 50, 20, CU_AD_FORMAT_HALF, 2, 0};
  const CUDA_ARRAY3D_DESCRIPTOR pyramid_shape{1024, 512, 0, CU_AD_FORMAT_UNSIGNED_INT8, 1, 0};
  const CUDA_ARRAY3D_DESCRIPTOR deferred_shape{
      64, 64, 0, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_DEFERRED_MAPPING};
  OK(cuArrayCreate(&flat, &flat_shape));
  OK(cuArray3DCreate(&volume, &volume_shape));
  OK(cuArrayDestroy(flat));
  OK(cuMipmappedArrayCreate(&pyramid, &pyramid_shape, 3));
  OK(cuMipmappedArrayDestroy(pyramid));
  OK(cuArray3DCreate(&deferred, &deferred_shape));
  OK(cuArrayDestroy(deferred));
}

SCENARIO(statics) {
  start_cuda();
  OK(cuModuleUnload(load_module()));
  launch(load_kernel("touch"), nullptr);
  OK(cuCtxSynchronize());
}

SCENARIO(current_pool_changes) {
  start_cuda();
  CUdeviceptr block = 0;
  for (int i = 0; i < 4; ++i) {
    if (i == 2) OK(cuDeviceSetMemPool(0, new_pool(pool_properties())));
    OK(cuMemAllocAsync(&block, mib, nullptr));
  }
}

SCENARIO(pools) {
  start_cuda();
  CUstream stream = new_stream();
  CUdeviceptr first = 0;
  CUdeviceptr second = 0;
  OK(cuMemAllocAsync(&first, 0, stream));
  OK(cuMemAllocAsync(&first, 10 * mib, stream));
  OK(cuMemAllocAsync(&second, 1001, nullptr));
  OK(cuMemFreeAsync(first, stream));
  CUmemoryPool pool = new_pool(pool_properties());
  OK(cuMemAllocFromPoolAsync(&first, 3 * mib, pool, stream));
  OK(cuCtxSynchronize());
  // A block outlives its pool's handle, and may be freed the plain way.
  OK(cuMemPoolDestroy(pool));
  OK(cuMemFree(first));
}

SCENARIO(plain_memory_freed_in_a_stream) {
  start_cuda();
  OK(cuMemFreeAsync(allocate(3 * mib), new_stream()));
  OK(cuCtxSynchronize());
  launch(load_kernel("touch"), nullptr);
  OK(cuCtxSynchronize());
}

SCENARIO(bad_frees_in_a_stream) {
  start_cuda();
  CUstream stream = new_stream();
  CUdeviceptr pooled = 0;
  CUdeviceptr mapped = 0;
  OK(cuMemAllocAsync(&pooled, mib, stream));
  OK(cuMemAddressReserve(&mapped, 2 * mib, 0, 0, 0));
  OK(cuMemMap(mapped, 2 * mib, 0, new_handle(2 * mib), 0));
  OK(cuMemFreeAsync(0, stream));
  for (const CUdeviceptr wrong : {CUdeviceptr{0x1234}, pooled + 256, mapped}) {
    insist(cuMemFreeAsync(wrong, stream) != CUDA_SUCCESS, "the free is refused");
  }
  OK(cuCtxSynchronize());
}

#if CUDA_VERSION >= 13000
SCENARIO(host_and_managed_pools) {
  start_cuda();
  CUmemoryPool pool = new_pool(pool_properties(host_node));
  use_pool(pool, mib);
  OK(cuMemPoolDestroy(pool));

  // It may get the handle of the last.
  CUmemPoolProps properties = pool_properties();
  properties.allocType = CU_MEM_ALLOCATION_TYPE_MANAGED;
  use_pool(new_pool(properties), 2 * mib);

  CUmemLocation host{CU_MEM_LOCATION_TYPE_HOST, 0};
  OK(cuMemGetDefaultMemPool(&pool, &host, CU_MEM_ALLOCATION_TYPE_PINNED));
  use_pool(pool, 3 * mib);
  OK(cuMemGetDefaultMemPool(&pool, &properties.location, CU_MEM_ALLOCATION_TYPE_MANAGED));
  use_pool(pool, mib);

  OK(cuMemRelease(new_handle(4 * mib, host_node)));
}
#endif

SCENARIO(handles) {
  start_cuda();
  CUdeviceptr range = 0;
  OK(cuMemAddressReserve(&range, 1024 * mib, 0, 0, 0));

  // Mapped twice and released, it lives on its mappings; retained and unmapped, on the new reference.
  CUmemGenericAllocationHandle first = new_handle(20 * mib);
  OK(cuMemMap(range, 20 * mib, 0, first, 0));
  OK(cuMemMap(range + 20 * mib, 20 * mib, 0, first, 0));
  OK(cuMemRelease(first));
  OK(cuMemRetainAllocationHandle(&first, as_pointer(range + 21 * mib)));
  OK(cuMemUnmap(range, 40 * mib));
  const CUmemGenericAllocationHandle never_mapped = new_handle(8 * mib);
  OK(cuMemRelease(first));
  OK(cuMemRelease(never_mapped));

  const CUmemGenericAllocationHandle last = new_handle(24 * mib);
  OK(cuMemMap(range, 24 * mib, 0, last, 0));
  OK(cuMemRelease(last));
}

SCENARIO(reset) {
  start_cuda();
  launch(load_kernel("touch"), nullptr);
  CUdeviceptr pooled = 0;
  CUdeviceptr managed = 0;
  void* pinned = nullptr;
  CUarray array = nullptr;
  const CUDA_ARRAY_DESCRIPTOR shape{1024, 1024, CU_AD_FORMAT_UNSIGNED_INT8, 1};
  allocate(64 * mib);
  OK(cuArrayCreate(&array, &shape));
  OK(cuMemAllocManaged(&managed, mib, CU_MEM_ATTACH_GLOBAL));
  OK(cuMemHostAlloc(&pinned, mib, CU_MEMHOSTALLOC_PORTABLE));
  OK(cuMemHostRegister(std::aligned_alloc(4096, mib), mib, CU_MEMHOSTREGISTER_PORTABLE));
  OK(cuMemAllocAsync(&pooled, 4 * mib, nullptr));
  const CUmemGenericAllocationHandle handle = new_handle(2 * mib);
  OK(cuCtxSynchronize());
  OK(cuDevicePrimaryCtxReset(0));

  // Stream-ordered and cuMemCreate memory belong to no context, and are still there.
  start_cuda();
  allocate(65 * mib + 1);
  OK(cuMemFree(pooled));
  OK(cuMemRelease(handle));
}

SCENARIO(two_contexts) {
  CUcontext primary = start_cuda();
  allocate(mib);
  CUcontext second = nullptr;
#if CUDA_VERSION >= 13000
  OK(cuCtxCreate(&second, nullptr, 0, 0));
#else
  OK(cuCtxCreate(&second, 0, 0));
#endif
  allocate(8 * mib);
  OK(cuCtxDestroy(second));
  OK(cuCtxSetCurrent(primary));
  allocate(2 * mib);
}

SCENARIO(two_gpus) {
  start_cuda(1);
  allocate(3 * mib);
  CUstream on_second = new_stream();
  start_cuda(0);
  allocate(mib);
  CUdeviceptr pointer = 0;
  OK(cuMemAllocAsync(&pointer, 4 * mib, on_second));
}

SCENARIO(refused) {
  CUdeviceptr pointer = 0;
  OK(cuInit(0));
  EXPECT(cuMemAlloc(&pointer, mib), CUDA_ERROR_INVALID_CONTEXT);
  start_cuda();
  MARK_LINE("refusal"), EXPECT(cuMemAlloc(&pointer, mib * mib), CUDA_ERROR_OUT_OF_MEMORY);
#if CUDA_VERSION >= 12020
  CUmemPoolProps properties = pool_properties();
  properties.maxSize = 32 * mib;
  EXPECT(cuMemAllocFromPoolAsync(&pointer, 100 * mib, new_pool(properties), nullptr),
         CUDA_ERROR_OUT_OF_MEMORY);
#endif
  allocate(mib);
}

SCENARIO(fill_the_card) {
  start_cuda();
  CUdeviceptr pointer = 0;
  while (cuMemAlloc(&pointer, 3072 * mib) == CUDA_SUCCESS) {
  }
  std::exit(1);
}

// Eight threads take and free blocks of one size, so that each is handed what another has just freed. Only in
// the first round must all hold one at once; a count above eight can only come from a free booked too late.
SCENARIO(threads) {
  constexpr int thread_count = 8;
  CUcontext context = start_cuda();
  const bool pooled = arguments.at(0) == "pooled";
  const int rounds = std::stoi(arguments.at(1));
  std::barrier all_hold(thread_count);
  std::vector<std::jthread> workers(thread_count);
  for (std::jthread& worker : workers) {
    worker = std::jthread([&] {
      OK(cuCtxSetCurrent(context));
      for (int round = 0; round < rounds; ++round) {
        CUdeviceptr pointer = 0;
        OK(pooled ? cuMemAllocAsync(&pointer, 4 * kib, nullptr) : cuMemAlloc(&pointer, 4 * kib));
        if (round == 0) all_hold.arrive_and_wait();
        OK(pooled ? cuMemFreeAsync(pointer, nullptr) : cuMemFree(pointer));
      }
    });
  }
}
