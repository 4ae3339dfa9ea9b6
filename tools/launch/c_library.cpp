#include "tools/launch/c_library.hpp"

#include <elfutils/libdwfl.h>

#include <algorithm>
#include <memory>

#include "schema/base/error.hpp"

namespace memtally {
namespace {

int find_no_debug_file(Dwfl_Module* /*module*/, void** /*data*/, const char* /*name*/, Dwarf_Addr /*base*/,
                       const char* /*file*/, const char* /*link*/, GElf_Word /*checksum*/, char** /*found*/) {
  return -1;
}

constexpr Dwfl_Callbacks process_callbacks{dwfl_linux_proc_find_elf, find_no_debug_file, nullptr, nullptr};

}  // namespace

std::map<std::string, long> c_library_functions(const Target& target, const std::vector<std::string>& names) {
  std::map<std::string, long> addresses;
  const std::unique_ptr<Dwfl, void (*)(Dwfl*)> session(dwfl_begin(&process_callbacks), dwfl_end);
  for (const Target::Mapping& library : target.c_libraries()) {
    Dwfl_Module* module = dwfl_report_module(session.get(), library.file.c_str(), library.begin, library.end);
    for (int i = 0, count = dwfl_module_getsymtab(module); i < count; ++i) {
      GElf_Sym symbol{};
      GElf_Addr address = 0;
      const char* name = dwfl_module_getsym_info(module, i, &symbol, &address, nullptr, nullptr, nullptr);
      if (name != nullptr && symbol.st_shndx != SHN_UNDEF && std::ranges::count(names, name) != 0)
        addresses.emplace(name, address);
    }
  }
  for (const std::string& name : names) {
    if (!addresses.contains(name)) throw Error("the C library of " + target.title() + " has no " + name);
  }
  return addresses;
}

}  // namespace memtally
