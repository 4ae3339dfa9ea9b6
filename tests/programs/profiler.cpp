// A program with a profiler of its own inside, as PyTorch has. It prints what that profiler saw.
#include <cupti.h>
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <thread>

#include "tests/programs/scenario.hpp"

namespace {

int allocations_seen = 0;
int streams_seen = 0;
int kernels_seen = 0;
int variables_seen = 0;

void works(CUptiResult result) { insist(result == CUPTI_SUCCESS, "the CUPTI call works", result); }

void on_callback(void* /*unused*/, CUpti_CallbackDomain /*domain*/, CUpti_CallbackId id, const void* data) {
  if (static_cast<const CUpti_CallbackData*>(data)->callbackSite != CUPTI_API_EXIT) return;
  if (id == CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2) ++allocations_seen;
  if (id == CUPTI_DRIVER_TRACE_CBID_cuStreamCreate) ++streams_seen;
  insist(id != CUPTI_DRIVER_TRACE_CBID_cuMemFree_v2, "only enabled callbacks come");
}

void provide_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* most) {
  *buffer = static_cast<std::uint8_t*>(std::malloc(mib));
  *size = mib;
  *most = 0;
}

void take_buffer(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer, std::size_t size,
                 std::size_t used) {
  insist(size == mib, "the buffer is this profiler's own");
  for (CUpti_Activity* record = nullptr; cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS;
       ++kernels_seen) {
    insist(record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, "only enabled records come", record->kind);
  }
  std::free(buffer);
}

void count_kernels_and_variables(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer,
                                 std::size_t /*size*/, std::size_t used) {
  for (CUpti_Activity* record = nullptr;
       cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS;) {
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
      ++kernels_seen;
    } else if (reinterpret_cast<CUpti_ActivityMemory3*>(record)->memoryKind ==
               CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC) {
      ++variables_seen;
    }
  }
  std::free(buffer);
}

void work(CUfunction kernel) {
  const CUdeviceptr pointer = allocate(mib);
  launch(kernel, new_stream());
  OK(cuCtxSynchronize());
  OK(cuMemFree(pointer));
}

template <class Function>
Function look_up(Function /*of_this_type*/, const char* name) {
  return reinterpret_cast<Function>(dlsym(RTLD_DEFAULT, name));
}

}  // namespace

SCENARIO(profile_twice) {
  start_cuda();
  CUfunction kernel = load_kernel("idle");
  for (int round = 0; round < 2; ++round) {
    work(kernel);
    CUpti_SubscriberHandle handle = nullptr;
    // The second round goes through dlsym, as JAX does.
    works((round == 0 ? cuptiSubscribe : look_up(cuptiSubscribe, "cuptiSubscribe"))(&handle, on_callback,
                                                                                    nullptr));
    works(cuptiEnableDomain(1, handle, CUPTI_CB_DOMAIN_DRIVER_API));
    works(cuptiEnableCallback(0, handle, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuMemFree_v2));
    works(cuptiActivityRegisterCallbacks(provide_buffer, take_buffer));
    works(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
    work(kernel);
    works(cuptiEnableDomain(0, handle, CUPTI_CB_DOMAIN_DRIVER_API));
    work(kernel);
    works(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
    works(cuptiUnsubscribe(handle));
    works(cuptiFinalize());
  }
  work(kernel);
  std::printf("%d allocations, %d streams, %d kernels\n", allocations_seen, streams_seen, kernels_seen);
}

// It only takes records, and gets its buffers where no redirection reaches: before CUDA starts or, with the
// argument "later", through addresses that it took before then.
SCENARIO(trace_unseen) {
  const auto register_buffers = look_up(cuptiActivityRegisterCallbacks, "cuptiActivityRegisterCallbacks");
  const auto enable = look_up(cuptiActivityEnable, "cuptiActivityEnable");
  const bool is_later = !arguments.empty();
  if (is_later) OK(cuInit(0));
  works(register_buffers(provide_buffer, count_kernels_and_variables));
  works(enable(CUPTI_ACTIVITY_KIND_MEMORY2));
  works(enable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
  start_cuda();
  CUfunction kernel = load_kernel("touch");
  work(kernel);
  work(kernel);
  works(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
  if (!is_later) {
    works(cuptiFinalize());
    work(kernel);
    works(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
  }
  std::printf("%d kernels, %d variables\n", kernels_seen, variables_seen);
}

SCENARIO(leave_cupti_unused) {
  start_cuda();
  work(load_kernel("touch"));
}

SCENARIO(subscribe_before_cuda) {
  CUpti_SubscriberHandle handle = nullptr;
  works(cuptiSubscribe(&handle, on_callback, nullptr));
  works(cuptiEnableCallback(1, handle, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2));
  start_cuda();
  allocate(mib);
  std::printf("%d allocations\n", allocations_seen);
}

// The function's address is taken before memtally can redirect it.
SCENARIO(finalize_behind_our_back) {
  const auto finalize = look_up(cuptiFinalize, "cuptiFinalize");
  start_cuda();
  allocate(mib);
  OK(cuCtxSynchronize());
  works(finalize());
  allocate(mib);
  if (!arguments.empty()) std::this_thread::sleep_for(std::chrono::milliseconds(500));
}

// From CUPTI 13.2, a profiler can name its subscription in every call. Its records outlast the subscription.
SCENARIO(profile_by_handle) {
  start_cuda();
  CUfunction kernel = load_kernel("idle");
  if (dlsym(RTLD_DEFAULT, "cuptiActivityEnable_v2") == nullptr) return;
  const auto call = [](const char* name, auto... parameters) {
    works(reinterpret_cast<CUptiResult (*)(decltype(parameters)...)>(symbol_named(name))(parameters...));
  };
  const auto provide = +[](std::uint8_t** buffer, std::size_t* size, std::size_t* most, void*) {
    provide_buffer(buffer, size, most);
  };
  const auto take = +[](std::uint8_t* buffer, std::size_t size, std::size_t used, void*) {
    take_buffer(nullptr, 0, buffer, size, used);
  };
  std::uint32_t enabled = 0;
  for (int round = 0; round < 3; ++round) {
    CUpti_SubscriberHandle handle = nullptr;
    works(cuptiSubscribe(&handle, on_callback, nullptr));
    works(cuptiEnableCallback(1, handle, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2));
    call("cuptiGetEnabledCallbacks", handle, CUPTI_CB_DOMAIN_DRIVER_API, nullptr, nullptr, &enabled);
    call("cuptiActivityRegisterCallbacks_v2", handle, provide, take);
    work(kernel);
    call("cuptiActivityEnable_v2", handle, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, nullptr);
    work(kernel);
    works(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
    if (round == 1) call("cuptiActivityDisable_v2", handle, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, nullptr);
    works(cuptiUnsubscribe(handle));
  }
  works(cuptiFinalize());
  work(kernel);
  works(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
  std::printf("%u callbacks, %d allocations, %d kernels\n", enabled, allocations_seen, kernels_seen);
}
