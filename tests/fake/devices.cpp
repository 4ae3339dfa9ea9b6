// The fake driver's start, GPUs, contexts and streams.
#include <dlfcn.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <sstream>
#include <thread>

#include "tests/fake/addresses.hpp"
#include "tests/fake/driver.hpp"

using namespace fake;

namespace {

void inject() {
  const std::scoped_lock lock(state().injecting);
  // A file that cannot be loaded is passed over in silence.
  const char* path = std::getenv("CUDA_INJECTION64_PATH");
  void* library = path != nullptr && *path != '\0' ? dlopen(path, RTLD_NOW) : nullptr;
  if (library == nullptr) return;
  if (auto* initialise = reinterpret_cast<int (*)()>(dlsym(library, "InitializeInjection"))) initialise();
}

void start() {
  const char* chosen = std::getenv("CUDA_VISIBLE_DEVICES");
  std::istringstream list(chosen != nullptr ? chosen : "0,1");
  for (int gpu = 0; list >> gpu && gpu >= 0 && gpu < gpu_count; list.ignore()) state().visible.push_back(gpu);
  if (state().visible.empty() || knob("FAKE_CUDA_NO_DEVICE", 0) != 0) return;
  // Exit handlers that were registered before CUDA started find the driver gone, and no context is destroyed.
  std::atexit([] { state().shut_down = true; });
  inject();
  state().started = true;
}

int physical(CUdevice device) {
  require(device >= 0 && static_cast<std::size_t>(device) < state().visible.size(),
          CUDA_ERROR_INVALID_DEVICE);
  return state().visible[static_cast<std::size_t>(device)];
}

CUcontext create_context(CUdevice device) {
  physical(device);
  auto* context = new CUctx_st{++state().last_id, device, ++state().last_id};
  const std::uint64_t bytes = (listener != nullptr ? 530 : 518) * mib;
  charge(device, bytes);
  refund(device, bytes);
  ++state().contexts[device];
  resize_stack(context, context->stack_limit);
  charge_context(context, bytes - context->bytes);
  state().mutex.unlock();
  std::this_thread::sleep_for(std::chrono::milliseconds(knob("FAKE_CUDA_CONTEXT_MS", 0)));
  state().mutex.lock();
  announce(CUPTI_CBID_RESOURCE_CONTEXT_CREATED, context);
  load_libraries(context);
  return context;
}

/// What the context owns goes with no callback of its own.
void destroy_context(CUcontext context) {
  announce(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, context);
  for (CUmodule module : std::set(state().modules)) {
    if (module->context == context) unload(module);
  }
  std::erase_if(state().allocations, [&](const auto& entry) {
    if (entry.second.context == context) refund_block(entry.first, entry.second);
    return entry.second.context == context;
  });
  refund(context->device, context->bytes);
  --state().contexts[context->device];
  if (current_context() == context) current_context() = nullptr;
  state().sticky_error = CUDA_SUCCESS;
  delete context;
}

void end_primary_context(CUdevice device) {
  if (auto entry = state().primary_contexts.extract(device)) destroy_context(entry.mapped());
}

CUstream create_stream() {
  if (needed_context()->streams++ % 4 == 0) charge_context(needed_context(), page);
  return new CUstream_st{++state().last_id, needed_context()};
}

}  // namespace

CUresult cuInit(unsigned /*flags*/) {
  static std::once_flag once;
  std::call_once(once, start);
  return state().started ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

OTHER_FORM(cuGetProcAddress, const char* name, void** function, int version, cuuint64_t flags) {
  return static_cast<CUresult>(look_up_address(name, function, version, flags));
}

CUresult cuGetProcAddress(const char* name, void** function, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult* /*status*/) {
  return static_cast<CUresult>(look_up_address(name, function, version, flags));
}

CUresult cuDriverGetVersion(int* version) {
  if (should_fail(__func__)) return CUDA_ERROR_UNKNOWN;
  *version = static_cast<int>(knob("FAKE_CUDA_VERSION", CUDA_VERSION));
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  static const std::map<CUresult, const char*> names{
      {CUDA_ERROR_INVALID_VALUE, "CUDA_ERROR_INVALID_VALUE"},
      {CUDA_ERROR_OUT_OF_MEMORY, "CUDA_ERROR_OUT_OF_MEMORY"},
      {CUDA_ERROR_INVALID_CONTEXT, "CUDA_ERROR_INVALID_CONTEXT"},
      {CUDA_ERROR_NOT_PERMITTED, "CUDA_ERROR_NOT_PERMITTED"},
      {CUDA_ERROR_NO_DEVICE, "CUDA_ERROR_NO_DEVICE"},
      {CUDA_ERROR_LAUNCH_FAILED, "CUDA_ERROR_LAUNCH_FAILED"}};
  *name = names.contains(error) && !should_fail(__func__) ? names.at(error) : nullptr;
  return *name != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetCount(int* count) {
  return traced(CALL(cuDeviceGetCount, count), [&] { *count = static_cast<int>(state().visible.size()); });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  return tool_call(__func__, [&] {
    std::snprintf(name, static_cast<std::size_t>(length), "Fake GPU %c", 'A' + physical(device));
  });
}

CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
  return tool_call(__func__, [&] { std::memset(uuid, 0xAA + 0x11 * physical(device), sizeof *uuid); });
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice /*device*/) {
  return tool_call(__func__, [&] { *bytes = capacity; });
}

CUresult cuCtxGetDevice(CUdevice* device) {
  return tool_call(__func__, [&] { *device = needed_context()->device; });
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  return plain_call([&] {
    physical(device);
    *flags = 0;
    *active = state().primary_contexts.contains(device) ? 1 : 0;
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return traced(CALL(cuDevicePrimaryCtxRetain, context, device), [&] {
    // The driver's lock is let go during callbacks, and other threads must go on waiting.
    static std::mutex creating;
    state().mutex.unlock();
    const std::scoped_lock lock(creating);
    state().mutex.lock();
    if (!state().primary_contexts.contains(device)) state().primary_contexts[device] = create_context(device);
    *context = state().primary_contexts[device];
  });
}

CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  return traced(CALL(cuDevicePrimaryCtxReset_v2, device), [&] { end_primary_context(device); });
}

OTHER_FORM(cuDevicePrimaryCtxReset, CUdevice device) {
  return traced(CALL(cuDevicePrimaryCtxReset, device), [&] { end_primary_context(device); });
}

// References are not counted, so the first release is the last.
CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return traced(CALL(cuDevicePrimaryCtxRelease_v2, device), [&] { end_primary_context(device); });
}

OTHER_FORM(cuDevicePrimaryCtxRelease, CUdevice device) {
  return traced(CALL(cuDevicePrimaryCtxRelease, device), [&] { end_primary_context(device); });
}

OTHER_FORM(cuCtxCreate_v2, CUcontext* context, unsigned flags, CUdevice device) {
  return traced(CALL(cuCtxCreate_v2, context, flags, device),
                [&] { *context = current_context() = create_context(device); });
}

OTHER_FORM(cuCtxCreate_v3, CUcontext* context, CUexecAffinityParam* affinities, int count, unsigned flags,
           CUdevice device) {
  return traced(CALL(cuCtxCreate_v3, context, affinities, count, flags, device),
                [&] { *context = current_context() = create_context(device); });
}

#if CUDA_VERSION >= 13000
CUresult cuCtxCreate(CUcontext* context, CUctxCreateParams* parameters, unsigned flags, CUdevice device) {
  return traced(CALL(cuCtxCreate_v4, context, parameters, flags, device),
                [&] { *context = current_context() = create_context(device); });
}

CUresult cuDeviceGetDevResource(CUdevice /*device*/, CUdevResource* /*resource*/,
                                CUdevResourceType /*type*/) {
  return CUDA_SUCCESS;
}

CUresult cuDevResourceGenerateDesc(CUdevResourceDesc* /*description*/, CUdevResource* /*resources*/,
                                   unsigned /*count*/) {
  return CUDA_SUCCESS;
}

// It is announced like any context. One that is refused has only its end announced.
CUresult cuGreenCtxCreate(CUgreenCtx* green, CUdevResourceDesc description, CUdevice device, unsigned flags) {
  return traced(CALL(cuGreenCtxCreate, green, description, device, flags), [&] {
    auto context = std::make_unique<CUctx_st>(CUctx_st{++state().last_id, device, ++state().last_id});
    try {
      charge_context(context.get(), 6 * mib);
    } catch (const CUresult&) {
      announce(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, context.get());
      throw;
    }
    ++state().contexts[device];
    announce(CUPTI_CBID_RESOURCE_CONTEXT_CREATED, context.get());
    *green = reinterpret_cast<CUgreenCtx>(context.release());
  });
}

CUresult cuCtxFromGreenCtx(CUcontext* context, CUgreenCtx green) {
  return tool_call(__func__, [&] { *context = reinterpret_cast<CUcontext>(green); });
}

CUresult cuGreenCtxDestroy(CUgreenCtx green) {
  return traced(CALL(cuGreenCtxDestroy, green), [&] { destroy_context(reinterpret_cast<CUcontext>(green)); });
}

CUresult cuGreenCtxStreamCreate(CUstream* stream, CUgreenCtx green, unsigned flags, int priority) {
  return traced(CALL(cuGreenCtxStreamCreate, stream, green, flags, priority), [&] {
    *stream = new CUstream_st{++state().last_id, reinterpret_cast<CUcontext>(green)};
  });
}
#endif

CUresult cuCtxDestroy(CUcontext context) {
  return traced(CALL(cuCtxDestroy_v2, context), [&] { destroy_context(context); });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return traced(CALL(cuCtxSetCurrent, context), [&] { current_context() = context; });
}

CUresult cuCtxSynchronize() {
  return plain_call([] {
    needed_context();
    for (CUmemoryPool pool : state().pools) {
      if (!pool->keeps_idle_memory) trim(*pool, pool->device());
    }
  });
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return traced(CALL(cuStreamCreate, stream, flags), [&] { *stream = create_stream(); });
}

CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned flags, int priority) {
  return traced(CALL(cuStreamCreateWithPriority, stream, flags, priority),
                [&] { *stream = create_stream(); });
}

CUresult cuStreamDestroy(CUstream stream) {
  return traced(CALL(cuStreamDestroy_v2, stream), [&] {
    if (--stream->context->streams % 4 == 0) {
      refund(stream->context->device, page);
      stream->context->bytes -= page;
    }
    delete stream;
  });
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  return tool_call(__func__, [&] { *context = stream->context; });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  thread_local CUstreamCaptureMode current = CU_STREAM_CAPTURE_MODE_GLOBAL;
  return plain_call([&] { std::swap(current, *mode); });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  // This takes no lock, since direct capture asks at every call.
  *context = current_context();
  if (!state().started) return CUDA_ERROR_NOT_INITIALIZED;
  return state().shut_down ? CUDA_ERROR_DEINITIALIZED : CUDA_SUCCESS;
}

/// For test programs: makes the primary context current by a way that is not followed.
extern "C" void fake_start_context_unseen() {
  plain_call([] { current_context() = state().primary_contexts[0] = create_context(0); });
}
