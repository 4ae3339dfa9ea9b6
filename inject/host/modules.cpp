#include "inject/host/modules.hpp"

#include <algorithm>
#include <cstring>
#include <fstream>
#include <sstream>

#include "schema/base/text.hpp"

namespace memtally {
namespace {

std::string build_id_in(std::uintptr_t notes, const ElfW(Phdr) & segment) {
  const std::size_t alignment = segment.p_align == 8 ? 8 : 4;
  const auto aligned = [&](std::size_t offset) { return (offset + alignment - 1) / alignment * alignment; };
  for (std::size_t offset = 0; offset + sizeof(ElfW(Nhdr)) <= segment.p_memsz;) {
    const auto& note = *at_address<const ElfW(Nhdr)>(notes + offset);
    const std::size_t name = offset + sizeof note;
    const std::size_t body = aligned(name + note.n_namesz);
    if (body + note.n_descsz > segment.p_memsz) break;
    if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 &&
        std::memcmp(at_address<const char>(notes + name), "GNU", 4) == 0) {
      return hexadecimal({at_address<const char>(notes + body), note.n_descsz});
    }
    offset = aligned(body + note.n_descsz);
  }
  return "";
}

/// Tools that patch a library can leave its note segment pointing at nothing.
bool is_mapped(const dl_phdr_info& module, const ElfW(Phdr) & part) {
  return std::ranges::any_of(segments_of(module), [&](const ElfW(Phdr) & segment) {
    return segment.p_type == PT_LOAD && (segment.p_flags & PF_R) != 0 && part.p_vaddr >= segment.p_vaddr &&
           part.p_vaddr + part.p_memsz <= segment.p_vaddr + segment.p_filesz;
  });
}

LoadedModule describe(const dl_phdr_info& info) {
  LoadedModule module{.path = info.dlpi_name, .bias = info.dlpi_addr, .begin = UINTPTR_MAX, .build_id = ""};
  for (const ElfW(Phdr) & segment : segments_of(info)) {
    const std::uintptr_t start = info.dlpi_addr + segment.p_vaddr;
    if (segment.p_type == PT_LOAD) {
      module.begin = std::min(module.begin, start);
      module.end = std::max(module.end, start + segment.p_memsz);
    } else if (segment.p_type == PT_NOTE && module.build_id.empty() && is_mapped(info, segment)) {
      module.build_id = build_id_in(start, segment);
    }
  }
  return module;
}

}  // namespace

std::string LoadedModule::absolute_path() const {
  if (path.starts_with('/') || begin == end) return path;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    std::istringstream fields(line);
    std::uintptr_t first = 0;
    std::uintptr_t last = 0;
    char dash = 0;
    fields >> std::hex >> first >> dash >> last;
    if (begin >= first && begin < last && line.find('/') != std::string::npos)
      return line.substr(line.find('/'));
  }
  return path;
}

LoaderCounts loader_counts() {
  LoaderCounts counts;
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t, void* data) {
        *static_cast<LoaderCounts*>(data) = {module->dlpi_adds, module->dlpi_subs};
        return 1;
      },
      &counts);
  return counts;
}

std::vector<LoadedModule> loaded_modules() {
  std::vector<LoadedModule> modules;
  bool exhausted = false;
  for_each_module([&](const dl_phdr_info& info) {
    try {
      modules.push_back(describe(info));
    } catch (const std::bad_alloc&) {
      exhausted = true;
    }
  });
  if (exhausted) throw std::bad_alloc();
  return modules;
}

std::vector<LoadedModule> relocated_modules() {
  std::vector<LoadedModule> modules = loaded_modules();
  // dladdr takes the lock that dlopen holds until it has finished.
  Dl_info unused{};
  ::dladdr(reinterpret_cast<const void*>(&relocated_modules), &unused);
  return modules;
}

Path own_path() {
  const auto here = reinterpret_cast<std::uintptr_t>(&own_path);
  for (const LoadedModule& module : loaded_modules()) {
    if (module.contains(here)) return module.absolute_path();
  }
  return {};
}

}  // namespace memtally
