// The fake driver's launches.
#include "tests/fake/driver.hpp"

using namespace fake;

namespace {

void launch(CUfunction function, const CUlaunchConfig& config) {
  needed_context();
  require(config.blockDimX * config.blockDimY * config.blockDimZ <= 1024);
  if (CUstream capturing = capturing_stream(config.hStream)) {
    capture_node(capturing, {.function = function, .config = config});
  } else {
    run_kernel(function, config);
  }
}

CUlaunchConfig grid_of(int x, int y, CUstream stream) {
  return {static_cast<unsigned>(x), static_cast<unsigned>(y), 1, 1, 1, 1, 0, stream, nullptr, 0};
}

template <class Params>
CUresult traced_launch(CUpti_CallbackId id, const char* name, const Params& params, CUstream stream) {
  const CUlaunchConfig config{
      params.gridDimX,  params.gridDimY,       params.gridDimZ, params.blockDimX, params.blockDimY,
      params.blockDimZ, params.sharedMemBytes, stream,          nullptr,          0};
  return traced(
      id, name, params,
      [&] {
        launch(params.f, config);
        for (std::size_t i = 0; params.kernelParams != nullptr && i < params.f->parameters; ++i)
          touch(*static_cast<CUdeviceptr*>(params.kernelParams[i]), Allocation::Place::gpu);
      },
      params.f->name.c_str());
}

}  // namespace

#define LAUNCH_PARAMETERS                                                                                   \
  CUfunction f, unsigned x, unsigned y, unsigned z, unsigned bx, unsigned by, unsigned bz, unsigned shared, \
      CUstream stream, void **arguments
#define LAUNCH_ARGUMENTS f, x, y, z, bx, by, bz, shared, stream, arguments

CUresult cuLaunchKernel(LAUNCH_PARAMETERS, void** extra) {
  return traced_launch(CALL(cuLaunchKernel, LAUNCH_ARGUMENTS, extra), stream);
}

extern "C" CUresult cuLaunchKernel_ptsz(LAUNCH_PARAMETERS, void** extra) {
  return traced_launch(CALL(cuLaunchKernel_ptsz, LAUNCH_ARGUMENTS, extra), per_thread(stream));
}

CUresult cuLaunchCooperativeKernel(LAUNCH_PARAMETERS) {
  return traced_launch(CALL(cuLaunchCooperativeKernel, LAUNCH_ARGUMENTS), stream);
}

extern "C" CUresult cuLaunchCooperativeKernel_ptsz(LAUNCH_PARAMETERS) {
  return traced_launch(CALL(cuLaunchCooperativeKernel_ptsz, LAUNCH_ARGUMENTS), per_thread(stream));
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction f, void** arguments, void** extra) {
  return traced(
      CALL(cuLaunchKernelEx, config, f, arguments, extra), [&] { launch(f, *config); }, f->name.c_str());
}

extern "C" CUresult cuLaunchKernelEx_ptsz(const CUlaunchConfig* config, CUfunction f, void** arguments,
                                          void** extra) {
  CUlaunchConfig own = *config;
  own.hStream = per_thread(own.hStream);
  return traced(
      CALL(cuLaunchKernelEx_ptsz, config, f, arguments, extra), [&] { launch(f, own); }, f->name.c_str());
}

OTHER_FORM(cuLaunch, CUfunction f) {
  return traced(
      CALL(cuLaunch, f),
      [&] {
        launch(f, {1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, 0});
      },
      f->name.c_str());
}

OTHER_FORM(cuLaunchGrid, CUfunction f, int x, int y) {
  return traced(
      CALL(cuLaunchGrid, f, x, y), [&] { launch(f, grid_of(x, y, nullptr)); }, f->name.c_str());
}

OTHER_FORM(cuLaunchGridAsync, CUfunction f, int x, int y, CUstream stream) {
  return traced(
      CALL(cuLaunchGridAsync, f, x, y, stream), [&] { launch(f, grid_of(x, y, stream)); }, f->name.c_str());
}

OTHER_FORM(cuFuncSetBlockShape, CUfunction /*f*/, int /*x*/, int /*y*/, int /*z*/) { return CUDA_SUCCESS; }

OTHER_FORM(cuLaunchCooperativeKernelMultiDevice, CUDA_LAUNCH_PARAMS* list, unsigned count, unsigned flags) {
  return traced(
      CALL(cuLaunchCooperativeKernelMultiDevice, list, count, flags), [] {}, list->function->name.c_str());
}
