// Programs that load and unload libraries, and that look at what memtally has done to them.
#include <dlfcn.h>
#include <link.h>
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <span>
#include <sstream>

#include "tests/programs/scenario.hpp"

namespace {

/// Loads a library that takes memory, and returns its handle.
void* take_in(const std::string& name, std::size_t bytes) {
  const auto folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  void* library = dlopen((folder / name).c_str(), RTLD_NOW);
  insist(library != nullptr, "the library loads");
  void* take = dlsym(library, "take");
  std::printf("%p\n", take);
  // The same stack comes often enough to be known without unwinding.
  for (int i = 0; i < 3; ++i) OK(reinterpret_cast<CUresult (*)(std::size_t)>(take)(bytes));
  return library;
}

bool can_write_at(std::uintptr_t address) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    std::uintptr_t first = 0;
    std::uintptr_t last = 0;
    char dash = 0;
    std::string permissions;
    std::istringstream(line) >> std::hex >> first >> dash >> last >> permissions;
    if (address >= first && address < last) return permissions.at(1) == 'w';
  }
  return false;
}

int name_writable_pages(dl_phdr_info* module, std::size_t /*size*/, void* /*data*/) {
  const auto page = static_cast<std::uintptr_t>(getpagesize());
  for (const ElfW(Phdr) & segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
    const std::uintptr_t start = module->dlpi_addr + segment.p_vaddr;
    for (std::uintptr_t at = start / page * page;
         segment.p_type == PT_GNU_RELRO && at + page <= start + segment.p_memsz; at += page) {
      if (can_write_at(at)) std::printf("writable in %s\n", module->dlpi_name);
    }
  }
  return 0;
}

}  // namespace

// Two libraries with the same code follow each other at one address, from one call, with no pause.
SCENARIO(libraries_take_turns) {
  start_cuda();
  for (std::size_t turn = 0; turn < arguments.size(); ++turn)
    dlclose(take_in(arguments[turn], (turn + 1) * kib));
}

// Names each library that has a writable page which the loader had made read-only.
SCENARIO(check_protection) {
  start_cuda();
  take_in("libfirst.so", kib);
  dl_iterate_phdr(name_writable_pages, nullptr);
}

SCENARIO(ask_as_xla_does) {
  start_cuda();
  std::printf("TSL %d\nown %d\n", nvtxDomainCreateA("TSL") != nullptr ? 1 : 0,
              nvtxDomainCreateA("own") != nullptr ? 1 : 0);
}
