// unlinked WAY: a program that is not linked to the driver, and gets at its functions in one of several ways.
// Each way that uses CUDA takes 3 MiB in two blocks.
#include <cuda.h>
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>

namespace {

constexpr std::size_t mib = std::size_t{1} << 20U;
using LookUp = std::function<void*(const std::string& name, const std::string& symbol)>;

void insist(bool condition, const std::string& what) {
  if (condition) return;
  std::fprintf(stderr, "failed: %s\n", what.c_str());
  std::exit(99);
}

template <class... Arguments>
void call(void* function, Arguments... arguments) {
  insist(function != nullptr &&
             reinterpret_cast<CUresult (*)(Arguments...)>(function)(arguments...) == CUDA_SUCCESS,
         "a call succeeds");
}

/// As CUDA's runtime does, this looks everything up before it starts CUDA.
void use_cuda(const LookUp& look_up) {
  void* init = look_up("cuInit", "cuInit");
  void* retain = look_up("cuDevicePrimaryCtxRetain", "cuDevicePrimaryCtxRetain");
  void* set_current = look_up("cuCtxSetCurrent", "cuCtxSetCurrent");
  void* allocate = look_up("cuMemAlloc", "cuMemAlloc_v2");
  void* allocate_in_stream = look_up("cuMemAllocAsync", "cuMemAllocAsync");
  void* free = look_up("cuMemFree", "cuMemFree_v2");
  void* reset = look_up("cuDevicePrimaryCtxReset", "cuDevicePrimaryCtxReset_v2");
  CUcontext context = nullptr;
  CUdeviceptr plain = 0;
  CUdeviceptr pooled = 0;
  call(init, 0U);
  call(retain, &context, 0);
  call(set_current, context);
  call(allocate, &plain, mib);
  call(allocate_in_stream, &pooled, 2 * mib, CUstream{});
  call(free, pooled);
  call(reset, 0);

  Dl_info module{};
  dladdr(set_current, &module);
  insist(std::string(module.dli_fname).find("libcuda.so") != std::string::npos,
         "a call that is not followed is the driver's own");
}

void* open_driver(int scope = RTLD_LOCAL) { return dlopen("libcuda.so.1", RTLD_NOW | scope); }

/// The runtime asks even for cuGetProcAddress in this way.
LookUp by_address(int version, cuuint64_t flags) {
  void* get_address = nullptr;
  call(dlsym(open_driver(), "cuGetProcAddress_v2"), "cuGetProcAddress", &get_address, version, cuuint64_t{0},
       nullptr);
  return [=](const std::string& name, const std::string& /*symbol*/) {
    void* function = nullptr;
    call(get_address, name.c_str(), &function, version, flags, nullptr);
    return function;
  };
}

LookUp by_symbol(void* library) {
  return
      [=](const std::string& /*name*/, const std::string& symbol) { return dlsym(library, symbol.c_str()); };
}

}  // namespace

int main(int count, char** words) {
  const std::string way = count > 1 ? words[1] : "";
  if (way == "addresses") {
    const LookUp look_up = by_address(std::stoi(words[2]), std::stoull(words[3]));
    if (count > 4) look_up(words[4], "");
    use_cuda(look_up);
  } else if (way == "handle") {
    use_cuda(by_symbol(open_driver()));
  } else if (way == "default" || way == "next") {
    open_driver(RTLD_GLOBAL);
    use_cuda(by_symbol(way == "next" ? RTLD_NEXT : RTLD_DEFAULT));
  } else if (way == "library" || way == "deep_library") {
    insist(dlopen(words[2], way == "library" ? RTLD_LAZY : RTLD_LAZY | RTLD_DEEPBIND) != nullptr,
           "the library loads");
  } else {
    insist(dlsym(RTLD_DEFAULT, "cuInit") == nullptr && dlerror() != nullptr,
           "no driver is found where none is loaded");
    std::puts(dlopen("libmemtally.so", RTLD_LAZY | RTLD_NOLOAD) != nullptr ? "memtally is loaded"
                                                                           : "memtally is not loaded");
  }
}
