// libmemtally_direct.so, which is preloaded for direct capture. It only notices when a program first reaches
// for the driver, and then has libmemtally.so wrap the driver's functions. So a process that never uses CUDA
// loads nothing more.
//
// A sanitizer calls dlsym before the C library is ready. So that path calls nothing but the loader.
#include <cuda.h>
#include <dlfcn.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "inject/host/machine.hpp"

namespace {

using Dlsym = void* (*)(void*, const char*);

/// Returns the dlsym that the program would have had without this library, which may be another tool's.
Dlsym next_dlsym() {
  static std::atomic<Dlsym> next{nullptr};
  if (next == nullptr) {
    const auto of_c_library = reinterpret_cast<Dlsym>(::dlvsym(RTLD_NEXT, "dlsym", memtally::dlsym_version));
    next = reinterpret_cast<Dlsym>(of_c_library(RTLD_NEXT, "dlsym"));
  }
  return next;
}

void* loaded_driver() { return ::dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD); }

void* load_memtally() {
  Dl_info self{};
  ::dladdr(reinterpret_cast<void*>(&load_memtally), &self);
  const char* end_of_folder = std::strrchr(self.dli_fname, '/');
  std::array<char, PATH_MAX> path{};
  std::snprintf(path.data(), path.size(), "%.*s/../libmemtally.so",
                static_cast<int>(end_of_folder != nullptr ? end_of_folder - self.dli_fname : 0),
                self.dli_fname);
  return ::dlopen(path.data(), RTLD_NOW);
}

/// Each thread that comes before the work is done does all of it. Waiting for another thread could deadlock,
/// since this one may hold the loader's lock.
void wrap_driver_if_loaded() {
  static std::atomic<bool> is_done{false};
  const int error_before = errno;
  // The handle is never closed, so the driver that has been wrapped is the only one that the process gets.
  if (!is_done && loaded_driver() != nullptr) {
    void* library = load_memtally();
    void* wrap = library != nullptr ? next_dlsym()(library, "memtally_wrap_driver") : nullptr;
    if (wrap != nullptr) {
      reinterpret_cast<void (*)()>(wrap)();
    } else {
      std::fprintf(stderr, "memtally: nothing is recorded: %s\n", ::dlerror());
    }
    is_done = true;
  }
  errno = error_before;
}

/// Calls what a library that is linked to the driver would have reached without this one.
template <class... Arguments>
CUresult pass_on(const char* name, Arguments... arguments) {
  wrap_driver_if_loaded();
  void* function = next_dlsym()(RTLD_NEXT, name);
  if (void* driver = function == nullptr ? loaded_driver() : nullptr) function = next_dlsym()(driver, name);
  return function != nullptr ? reinterpret_cast<CUresult (*)(Arguments...)>(function)(arguments...)
                             : CUDA_ERROR_NO_DEVICE;
}

/// The driver's injection stays set, for a process that gets past this library. But Nsight Compute would
/// refuse to start with it.
void make_way_for_nsight_compute() {
  constexpr const char* variable = "CUDA_INJECTION64_PATH";
  const char* injection = std::getenv(variable);
  if (std::strcmp(program_invocation_short_name, "ncu") == 0 && injection != nullptr &&
      std::strstr(injection, "libmemtally") != nullptr)
    ::unsetenv(variable);
}

__attribute__((constructor)) void at_load() {
  make_way_for_nsight_compute();
  next_dlsym();
  // This is for a program that is linked to the driver.
  wrap_driver_if_loaded();
}

}  // namespace

extern "C" {

[[gnu::used]] Dlsym memtally_choose_dlsym(void* /*handle*/, const char* name) {
  if (name[0] == 'c' && name[1] == 'u' && name[2] >= 'A' && name[2] <= 'Z') wrap_driver_if_loaded();
  return next_dlsym();
}

// A library that is linked to the driver and loaded later starts with one of these three.
[[gnu::visibility("default")]] CUresult memtally_init(unsigned flags) { return pass_on("cuInit", flags); }

[[gnu::visibility("default")]] CUresult memtally_get_address(const char* name, void** function, int version,
                                                             cuuint64_t flags) {
  return pass_on("cuGetProcAddress", name, function, version, flags);
}

[[gnu::visibility("default")]] CUresult memtally_get_address_v2(const char* name, void** function,
                                                                int version, cuuint64_t flags, void* status) {
  return pass_on("cuGetProcAddress_v2", name, function, version, flags, status);
}
}

// The loader binds imports to a library's first version even if that is hidden, but dlsym does not find it.
// So a program that asks dlsym whether there is a driver gets the true answer.
asm(".symver memtally_init, cuInit@MEMTALLY_HIDDEN\n"
    ".symver memtally_get_address, cuGetProcAddress@MEMTALLY_HIDDEN\n"
    ".symver memtally_get_address_v2, cuGetProcAddress_v2@MEMTALLY_HIDDEN\n");

// What RTLD_NEXT and RTLD_DEFAULT mean depends on dlsym's return address, so this must jump and not call.
asm(".pushsection .text\n .globl dlsym\n .type dlsym, %function\n .balign 16\n dlsym:\n "
    ".cfi_startproc\n" MEMTALLY_JUMP_THROUGH(
        memtally_choose_dlsym) ".cfi_endproc\n .size dlsym, . - dlsym\n .popsection\n");
