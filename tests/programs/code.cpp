// The ways to load code, and to unload it.
#include <dlfcn.h>

#include <array>
#include <cstdio>
#include <fstream>

#include "tests/programs/scenario.hpp"

namespace {

/// A module with one kernel and one variable. On the fake driver, its code is as large as its text.
std::string module_text(const std::string& kernel, std::size_t table_bytes, std::size_t code_bytes = 0) {
  return ".version 7.0\n.target sm_50\n.address_size 64\n.visible .global .b8 table[" +
         std::to_string(table_bytes) + "];\n.visible .entry " + kernel +
         "() { st.global.u8 [table], 1; ret; }\n" + std::string(code_bytes, '\n');
}

CUmodule module_from(const std::string& text) {
  CUmodule module = nullptr;
  OK(cuModuleLoadData(&module, text.c_str()));
  return module;
}

CUlibrary library_from(const std::string& text) {
  CUlibrary library = nullptr;
  OK(cuLibraryLoadData(&library, text.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  return library;
}

CUfunction function_of(CUmodule module, const std::string& name) {
  CUfunction function = nullptr;
  OK(cuModuleGetFunction(&function, module, name.c_str()));
  return function;
}

CUkernel kernel_of(CUlibrary library, const std::string& name) {
  CUkernel kernel = nullptr;
  OK(cuLibraryGetKernel(&kernel, library, name.c_str()));
  return kernel;
}

}  // namespace

SCENARIO(every_load) {
  start_cuda();
  const std::string text = module_text("idle", 100);
  std::ofstream("code.ptx") << text;
  std::array<CUmodule, 4> modules{};
  OK(cuModuleLoad(modules.data(), "code.ptx"));
  OK(cuModuleLoadData(&modules[1], text.c_str()));
  OK(cuModuleLoadDataEx(&modules[2], text.c_str(), 0, nullptr, nullptr));
  OK(cuModuleLoadFatBinary(&modules[3], text.c_str()));
  std::array<CUlibrary, 2> libraries{library_from(text)};
  OK(cuLibraryLoadFromFile(&libraries[1], "code.ptx", nullptr, nullptr, 0, nullptr, nullptr, 0));
  for (CUmodule module : modules) launch(function_of(module, "idle"), nullptr);
  for (CUlibrary library : libraries)
    launch(reinterpret_cast<CUfunction>(kernel_of(library, "idle")), nullptr);
  OK(cuCtxSynchronize());
  for (CUmodule module : modules) OK(cuModuleUnload(module));
  for (CUlibrary library : libraries) OK(cuLibraryUnload(library));
}

// first_question CALL: that call is the one which makes the fake driver load 4 MiB of code.
SCENARIO(first_question) {
  const std::string& call = arguments.at(0);
  start_cuda();
  const std::string text = module_text("idle", 100, 4 * mib);
  CUlibrary library = library_from(text);
  CUmodule module = module_from(text);
  CUfunction function = nullptr;
  OK(call_driver("cuModuleEnumerateFunctions", &function, 1U, module));
  CUdeviceptr pointer = 0;
  std::size_t bytes = 0;
  int value = 0;
  if (call == "cuModuleGetFunction") function_of(module, "idle");
  if (call == "cuModuleGetGlobal") OK(cuModuleGetGlobal(&pointer, &bytes, module, "table"));
  if (call == "cuLibraryGetModule") OK(cuLibraryGetModule(&module, library));
  if (call == "cuLibraryGetGlobal") OK(cuLibraryGetGlobal(&pointer, &bytes, library, "table"));
  if (call == "cuLibraryGetManaged") OK(cuLibraryGetManaged(&pointer, &bytes, library, "table"));
  if (call == "cuKernelGetFunction") OK(cuKernelGetFunction(&function, kernel_of(library, "idle")));
  if (call == "cuFuncGetAttribute") OK(cuFuncGetAttribute(&value, CU_FUNC_ATTRIBUTE_NUM_REGS, function));
  if (call == "cuFuncSetAttribute")
    OK(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 0));
}

// Three kernels stay while others come and go, each under a new name and maybe with a handle that was in use.
// With an argument, it prints how often the launches of those that stay made memtally ask the fake NVML.
SCENARIO(kernels_come_and_go) {
  start_cuda();
  CUlibrary library = library_from(module_text("stays", 4));
  CUfunction of_library = nullptr;
  OK(cuKernelGetFunction(&of_library, kernel_of(library, "stays")));
  const std::array staying{function_of(module_from(module_text("stays", 4)), "stays"),
                           reinterpret_cast<CUfunction>(kernel_of(library, "stays")), of_library};
  const auto readings = [&] {
    using Count = unsigned (*)();
    void* nvml = arguments.empty() ? nullptr : dlopen("libnvidia-ml.so.1", RTLD_NOW);
    return nvml != nullptr ? reinterpret_cast<Count>(dlsym(nvml, "fake_nvml_lists_read"))() : 0;
  };
  std::array<unsigned, 2> asked{};
  for (int pass = 0; pass < 10; ++pass) {
    const unsigned before = readings();
    for (CUfunction kernel : staying) launch(kernel, nullptr);
    asked[pass == 0 ? 0 : 1] += readings() - before;

    const std::string name = "passing" + std::to_string(pass);
    CUmodule module = module_from(module_text(name, 4));
    CUlibrary passing = library_from(module_text(name, 4));
    launch(function_of(module, name), nullptr);
    launch(reinterpret_cast<CUfunction>(kernel_of(passing, name)), nullptr);
    OK(cuCtxSynchronize());
    OK(cuModuleUnload(module));
    OK(cuLibraryUnload(passing));
  }
  std::printf("first %u\nlater %u\n", asked[0], asked[1]);
}

// One line keeps modules of 8 MiB and another tiny ones, beside 100 MiB that is loaded once.
SCENARIO(unequal_modules) {
  start_cuda();
  launch(function_of(module_from(module_text("idle", 100 * mib)), "idle"), nullptr);
  for (int pass = 0; pass < 40; ++pass) {
    CUmodule large = nullptr;
    CUmodule tiny = nullptr;
    OK(cuModuleLoadData(&large, module_text("idle", 8 * mib).c_str())), MARK_LINE("large");
    OK(cuModuleLoadData(&tiny, module_text("idle", 4).c_str())), MARK_LINE("tiny");
    for (CUmodule module : {large, tiny}) launch(function_of(module, "idle"), nullptr);
  }
  OK(cuCtxSynchronize());
  if (!arguments.empty()) OK(cuDevicePrimaryCtxReset(0));
}
