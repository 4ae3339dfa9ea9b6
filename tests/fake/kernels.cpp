// The fake driver's modules and launches. Of PTX it reads only variables, locals and calls of malloc.
#include <cstdlib>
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

bool loads_eagerly() {
  const char* mode = std::getenv("CUDA_MODULE_LOADING");
  return mode != nullptr && std::string_view(mode) == "EAGER";
}

auto& libraries = *new std::vector<const char*>;

CUmodule load(const char* ptx, CUcontext context) {
  const std::vector<Variable> variables = variables_in(ptx);
  std::uint64_t bytes = 0;
  for (const Variable& variable : variables) bytes += variable.bytes / page * page;
  charge(context->device, bytes);
  CUmodule module = *state().modules.insert(new CUmod_st{++state().last_id, context, bytes, ptx}).first;
  for (const Variable& variable : variables) {
    if (Listener* cupti = listener) cupti->variable_loaded(variable, context->device);
  }
  // The real image is an ELF file, with the names of what it calls in a string table.
  const std::string image =
      module->ptx.find(" malloc(") != std::string::npos ? std::string("\0malloc\0", 8) : "";
  CUpti_ModuleResourceData loaded{module->id, image.size(), image.data()};
  announce(CUPTI_CBID_RESOURCE_MODULE_LOADED, context, &loaded);
  return module;
}

CUfunction find_kernel(const std::string& ptx, const std::string& name) {
  const std::size_t start = std::min(ptx.find(".entry " + name + "("), ptx.size());
  const std::string body = ptx.substr(start, ptx.find('}', start) - start);
  const std::size_t local = body.find(".local ");
  return new CUfunc_st{name,
                       local != std::string::npos ? std::stoull(body.substr(body.find('[', local) + 1)) : 0,
                       body.find("malloc") != std::string::npos};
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
  return traced(CALL(cuModuleLoadData, module, image),
                [&] { *module = load(static_cast<const char*>(image), needed_context()); });
}

CUresult cuLibraryLoadData(CUlibrary* library, const void* code, CUjit_option* jit_options, void** jit_values,
                           unsigned jit_count, CUlibraryOption* options, void** values, unsigned count) {
  return traced(
      CALL(cuLibraryLoadData, library, code, jit_options, jit_values, jit_count, options, values, count),
      [&] {
        libraries.push_back(static_cast<const char*>(code));
        if (loads_eagerly() && current_context() != nullptr) load(libraries.back(), current_context());
      });
}

void fake::load_libraries(CUcontext context) {
  for (const char* ptx : loads_eagerly() ? libraries : std::vector<const char*>()) load(ptx, context);
}

CUresult cuModuleGetLoadingMode(CUmoduleLoadingMode* mode) {
  return tool_call(__func__,
                   [&] { *mode = loads_eagerly() ? CU_MODULE_EAGER_LOADING : CU_MODULE_LAZY_LOADING; });
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute /*attribute*/, CUfunction function) {
  return tool_call(__func__, [&] { *value = static_cast<int>(function->local_bytes); });
}

CUresult cuKernelGetAttribute(int* /*value*/, CUfunction_attribute /*attribute*/, CUkernel /*kernel*/,
                              CUdevice /*device*/) {
  return CUDA_ERROR_INVALID_HANDLE;
}

void fake::unload(CUmodule module) {
  CUpti_ModuleResourceData unloading{module->id, 0, nullptr};
  announce(CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING, module->context, &unloading);
  refund(module->context->device, module->bytes);
  state().modules.erase(module);
  delete module;
}

CUresult cuModuleUnload(CUmodule module) {
  return traced(CALL(cuModuleUnload, module), [&] { unload(module); });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return traced(CALL(cuModuleGetFunction, function, module, name),
                [&] { *function = find_kernel(module->ptx, name); });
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
