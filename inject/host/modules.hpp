// The shared libraries and the executable of the program, which the loader calls modules.
#pragma once

#include <dlfcn.h>
#include <link.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "inject/host/addresses.hpp"
#include "schema/base/file.hpp"

namespace memtally {

struct LoadedModule {
  std::string path;  ///< As the loader has it: empty for the program, and maybe relative.
  std::uintptr_t bias = 0;
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;
  std::string build_id;

  [[nodiscard]] bool contains(std::uintptr_t address) const { return address >= begin && address < end; }
  [[nodiscard]] std::string file_name() const { return Path(path).filename(); }
  /// The result is right even after the program has changed its working directory.
  [[nodiscard]] std::string absolute_path() const;
};

/// How often modules have been loaded and unloaded. Reading this is cheap, but takes the loader's lock.
struct LoaderCounts {
  std::uint64_t loads = 0;
  std::uint64_t unloads = 0;

  bool operator==(const LoaderCounts&) const = default;
};

LoaderCounts loader_counts();
std::vector<LoadedModule> loaded_modules();
/// Like loaded_modules(), but waits until no other thread's dlopen is still relocating one of them.
std::vector<LoadedModule> relocated_modules();
/// Where libmemtally.so is.
Path own_path();

inline std::span<const ElfW(Phdr)> segments_of(const dl_phdr_info& module) {
  return {module.dlpi_phdr, module.dlpi_phnum};
}

/// Calls `visit` with each module, under the loader's lock. It must not throw.
template <class Visit>
void for_each_module(Visit visit) {
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t, void* data) {
        (*static_cast<Visit*>(data))(*module);
        return 0;
      },
      &visit);
}

/// Looks a function up with dlsym. If the library lacks it, `function` is set to null and the result is
/// false.
template <class Function>
bool bind_function(Function*& function, void* library, const char* name) {
  function = reinterpret_cast<Function*>(dlsym(library, name));
  return function != nullptr;
}

}  // namespace memtally
