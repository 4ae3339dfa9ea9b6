// The fake driver's modules and libraries. Of PTX it reads only variables, locals and calls of malloc. The
// code is as large as the text, and is loaded when something in the module is first asked for or launched.
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "tests/fake/driver.hpp"
#include "tests/support/cubin.hpp"

using namespace fake;

struct CUlib_st {
  std::string ptx;
  std::map<std::string, CUfunc_st> kernels{};
};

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

auto& libraries = *new std::vector<CUlibrary>;

CUmodule load(const std::string& ptx, CUcontext context, CUlibrary library = nullptr) {
  const std::vector<Variable> variables = variables_in(ptx.c_str());
  std::uint64_t bytes = 0;
  for (const Variable& variable : variables) bytes += variable.bytes / page * page;
  charge(context->device, bytes);
  CUmodule module =
      *state().modules.insert(new CUmod_st{++state().last_id, context, bytes, ptx, library}).first;
  std::vector<CubinSymbol> symbols;
  for (const Variable& variable : variables) {
    if (Listener* cupti = listener) cupti->variable_loaded(variable, context->device);
    symbols.push_back({.name = variable.name, .bytes = variable.bytes, .is_managed = variable.managed});
  }
  if (ptx.find(" malloc(") != std::string::npos) symbols.push_back({.name = "malloc", .section = ""});
  const std::string image = knob("FAKE_CUDA_ODD_IMAGES", 0) != 0 ? ptx : cubin_with(symbols);
  CUpti_ModuleResourceData loaded{module->id, image.size(), image.data()};
  announce(CUPTI_CBID_RESOURCE_MODULE_LOADED, context, &loaded);
  return module;
}

CUmodule with_code(CUmodule module) {
  const std::uint64_t code = module->has_code ? 0 : module->ptx.size() / page * page;
  if (code != 0) charge(module->context->device, code);
  module->bytes += code;
  module->has_code = true;
  return module;
}

CUmodule module_of(CUlibrary library) {
  CUcontext context = needed_context();
  for (CUmodule module : state().modules) {
    if (module->library == library && module->context == context) return module;
  }
  return load(library->ptx, context, library);
}

CUlibrary register_library(const std::string& ptx) {
  CUlibrary library = libraries.emplace_back(new CUlib_st{ptx});
  if (loads_eagerly() && current_context() != nullptr) module_of(library);
  return library;
}

CUfunc_st describe_kernel(const std::string& ptx, const std::string& name) {
  const std::size_t start = std::min(ptx.find(".entry " + name + "("), ptx.size());
  const std::string body = ptx.substr(start, ptx.find('}', start) - start);
  const std::size_t local = body.find(".local ");
  std::size_t parameters = 0;
  for (std::size_t at = 0; (at = body.find(".param ", at + 1)) < body.find(')');) ++parameters;
  return {name,
          local != std::string::npos ? std::stoull(body.substr(body.find('[', local) + 1)) : 0,
          body.find("malloc") != std::string::npos,
          nullptr,
          nullptr,
          parameters};
}

/// The handles of functions that have gone come again, the latest first.
auto& spare_functions = *new std::vector<CUfunction>;

CUfunction function_in(CUmodule module, const std::string& name) {
  CUfunction& function = module->functions[name];
  if (function != nullptr) return function;
  function = spare_functions.empty() ? new CUfunc_st : spare_functions.back();
  if (!spare_functions.empty()) spare_functions.pop_back();
  *function = describe_kernel(module->ptx, name);
  function->module = module;
  return function;
}

std::string text_of_file(const char* path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

CUmodule load_image(const void* image) { return load(static_cast<const char*>(image), needed_context()); }

}  // namespace

void fake::load_libraries(CUcontext context) {
  for (CUlibrary library : loads_eagerly() ? libraries : std::vector<CUlibrary>())
    load(library->ptx, context, library);
}

void fake::load_code(CUfunction function) {
  with_code(function->library != nullptr ? module_of(function->library) : function->module);
}

void fake::unload(CUmodule module) {
  CUpti_ModuleResourceData unloading{module->id, 0, nullptr};
  announce(CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING, module->context, &unloading);
  refund(module->context->device, module->bytes);
  for (const auto& [name, function] : module->functions) spare_functions.push_back(function);
  state().modules.erase(module);
  delete module;
}

CUresult cuModuleGetLoadingMode(CUmoduleLoadingMode* mode) {
  return tool_call(__func__,
                   [&] { *mode = loads_eagerly() ? CU_MODULE_EAGER_LOADING : CU_MODULE_LAZY_LOADING; });
}

CUresult cuModuleLoad(CUmodule* module, const char* path) {
  return traced(CALL(cuModuleLoad, module, path),
                [&] { *module = load(text_of_file(path), needed_context()); });
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return traced(CALL(cuModuleLoadData, module, image), [&] { *module = load_image(image); });
}

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned count, CUjit_option* options,
                            void** values) {
  return traced(CALL(cuModuleLoadDataEx, module, image, count, options, values),
                [&] { *module = load_image(image); });
}

CUresult cuModuleLoadFatBinary(CUmodule* module, const void* image) {
  return traced(CALL(cuModuleLoadFatBinary, module, image), [&] { *module = load_image(image); });
}

CUresult cuModuleUnload(CUmodule module) {
  return traced(CALL(cuModuleUnload, module), [&] { unload(module); });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return traced(CALL(cuModuleGetFunction, function, module, name),
                [&] { *function = function_in(with_code(module), name); });
}

// It lists only the kernel named "idle".
OTHER_FORM(cuModuleEnumerateFunctions, CUfunction* functions, unsigned /*count*/, CUmodule module) {
  return plain_call([&] { *functions = function_in(module, "idle"); });
}

CUresult cuModuleGetGlobal(CUdeviceptr* pointer, size_t* bytes, CUmodule module, const char* name) {
  return traced(CALL(cuModuleGetGlobal_v2, pointer, bytes, module, name), [&] { with_code(module); });
}

CUresult cuLibraryLoadData(CUlibrary* library, const void* code, CUjit_option* jit_options, void** jit_values,
                           unsigned jit_count, CUlibraryOption* options, void** values, unsigned count) {
  return traced(
      CALL(cuLibraryLoadData, library, code, jit_options, jit_values, jit_count, options, values, count),
      [&] { *library = register_library(static_cast<const char*>(code)); });
}

CUresult cuLibraryLoadFromFile(CUlibrary* library, const char* path, CUjit_option* jit_options,
                               void** jit_values, unsigned jit_count, CUlibraryOption* options, void** values,
                               unsigned count) {
  return traced(
      CALL(cuLibraryLoadFromFile, library, path, jit_options, jit_values, jit_count, options, values, count),
      [&] { *library = register_library(text_of_file(path)); });
}

CUresult cuLibraryUnload(CUlibrary library) {
  return traced(CALL(cuLibraryUnload, library), [&] {
    for (CUmodule module : std::set(state().modules)) {
      if (module->library == library) unload(module);
    }
    std::erase(libraries, library);
    delete library;
  });
}

CUresult cuLibraryGetKernel(CUkernel* kernel, CUlibrary library, const char* name) {
  return traced(CALL(cuLibraryGetKernel, kernel, library, name), [&] {
    CUfunc_st& function = library->kernels[name] = describe_kernel(library->ptx, name);
    function.library = library;
    *kernel = reinterpret_cast<CUkernel>(&function);
  });
}

CUresult cuLibraryGetModule(CUmodule* module, CUlibrary library) {
  return traced(CALL(cuLibraryGetModule, module, library), [&] { *module = with_code(module_of(library)); });
}

CUresult cuLibraryGetGlobal(CUdeviceptr* pointer, size_t* bytes, CUlibrary library, const char* name) {
  return traced(CALL(cuLibraryGetGlobal, pointer, bytes, library, name),
                [&] { with_code(module_of(library)); });
}

CUresult cuLibraryGetManaged(CUdeviceptr* pointer, size_t* bytes, CUlibrary library, const char* name) {
  return traced(CALL(cuLibraryGetManaged, pointer, bytes, library, name),
                [&] { with_code(module_of(library)); });
}

CUresult cuKernelGetFunction(CUfunction* function, CUkernel kernel) {
  return traced(CALL(cuKernelGetFunction, function, kernel), [&] {
    const CUfunc_st& described = *reinterpret_cast<CUfunction>(kernel);
    *function = function_in(with_code(module_of(described.library)), described.name);
  });
}

CUresult cuKernelGetAttribute(int* value, CUfunction_attribute /*attribute*/, CUkernel kernel,
                              CUdevice /*device*/) {
  const CUfunc_st& described = *reinterpret_cast<CUfunction>(kernel);
  *value = static_cast<int>(described.local_bytes);
  return described.library != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  if (should_fail(__func__)) return CUDA_ERROR_UNKNOWN;
  return traced(CALL(cuFuncGetAttribute, value, attribute, function), [&] {
    require(function->library == nullptr, CUDA_ERROR_INVALID_HANDLE);
    load_code(function);
    *value = static_cast<int>(function->local_bytes);
  });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  return traced(CALL(cuFuncSetAttribute, function, attribute, value), [&] { load_code(function); });
}

OTHER_FORM(cuFuncGetName, const char** name, CUfunction function) {
  return tool_call("cuFuncGetName", [&] {
    require(function->library == nullptr, CUDA_ERROR_INVALID_HANDLE);
    *name = function->name.c_str();
  });
}

OTHER_FORM(cuKernelGetName, const char** name, CUfunction kernel) {
  return tool_call("cuKernelGetName", [&] {
    require(kernel->library != nullptr, CUDA_ERROR_INVALID_HANDLE);
    *name = kernel->name.c_str();
  });
}
