// The fake driver's modules and launches. Of PTX it reads only the names and sizes of variables.
#include <sstream>

#include "tests/fake/driver.hpp"

using namespace fake;

namespace {

std::vector<Variable> variables_in(const char* ptx) {
  std::vector<Variable> variables;
  std::istringstream lines(ptx);
  for (std::string line; std::getline(lines, line);) {
    const std::size_t name = line.find(".b8 ");
    if (!line.starts_with(".visible .global") || name == std::string::npos) continue;
    const std::size_t size = line.find('[');
    const std::uint64_t bytes = std::stoull(line.substr(size + 1));
    variables.push_back({line.substr(name + 4, size - name - 4), bytes, reserve_address(bytes),
                         line.find(".managed") != std::string::npos});
  }
  return variables;
}

void launch(CUfunction function, const CUlaunchConfig& config) {
  needed_context();
  require(config.blockDimX * config.blockDimY * config.blockDimZ <= 1024);
  if (CUstream capturing = capturing_stream(config.hStream)) {
    capture_node(capturing, {.function = function, .config = config});
  } else {
    run_kernel(function, config);
  }
}

template <class Params>
CUresult traced_launch(CUpti_CallbackId id, const char* name, const Params& params, CUstream stream) {
  const CUlaunchConfig config{
      params.gridDimX,  params.gridDimY,       params.gridDimZ, params.blockDimX, params.blockDimY,
      params.blockDimZ, params.sharedMemBytes, stream,          nullptr,          0};
  return traced(
      id, name, params, [&] { launch(params.f, config); }, params.f->name.c_str());
}

}  // namespace

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return traced(CALL(cuModuleLoadData, module, image), [&] {
    CUcontext context = needed_context();
    *module = *state().modules.insert(new CUmod_st{++state().last_id, context}).first;
    for (const Variable& variable : variables_in(static_cast<const char*>(image))) {
      if (Listener* cupti = listener) cupti->variable_loaded(variable, context->device);
    }
    CUpti_ModuleResourceData loaded{(*module)->id, 0, nullptr};
    announce(CUPTI_CBID_RESOURCE_MODULE_LOADED, context, &loaded);
  });
}

void fake::unload(CUmodule module) {
  CUpti_ModuleResourceData unloading{module->id, 0, nullptr};
  announce(CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING, module->context, &unloading);
  state().modules.erase(module);
  delete module;
}

CUresult cuModuleUnload(CUmodule module) {
  return traced(CALL(cuModuleUnload, module), [&] { unload(module); });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule /*module*/, const char* name) {
  return plain_call([&] { *function = new CUfunc_st{name}; });
}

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
