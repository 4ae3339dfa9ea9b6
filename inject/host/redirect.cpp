#include "inject/host/redirect.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "inject/host/dynamic_section.hpp"
#include "inject/host/machine.hpp"

namespace memtally {
namespace {

/// Other threads may be reading the word, or running code in its page, all the while.
bool overwrite(const DynamicSection& section, std::uintptr_t address, std::uintptr_t word) {
  const Elf64_Phdr* segment = section.segment_at(address);
  if (segment == nullptr) return false;
  const auto page_size = static_cast<std::uintptr_t>(::sysconf(_SC_PAGESIZE));
  const std::uintptr_t page = address / page_size * page_size;
  const int protection = PROT_READ | ((segment->p_flags & PF_X) != 0 ? PROT_EXEC : 0);
  const bool is_data = (segment->p_flags & PF_W) != 0;

  if (::mprotect(at_address<void>(page), page_size, protection | PROT_WRITE) != 0) return false;
  std::atomic_ref(*at_address<std::uintptr_t>(address)).store(word);
  // A RELRO page stays writable: another thread's dlopen may not have finished relocating it.
  if (!is_data) ::mprotect(at_address<void>(page), page_size, protection);
  return true;
}

const Redirection* find(std::string_view name, std::span<const Redirection> redirections) {
  const auto match = std::ranges::find(redirections, name, &Redirection::name);
  return match != redirections.end() ? &*match : nullptr;
}

bool redirect_imports(const DynamicSection& section, std::span<const Redirection> redirections) {
  bool done = true;
  for (const auto table : section.relocations()) {
    for (const Elf64_Rela& relocation : table) {
      if (std::ranges::count(import_relocations, ELF64_R_TYPE(relocation.r_info)) == 0) continue;
      const Elf64_Sym& symbol = section.symbol_of(relocation);
      // A module that defines the name has a copy of its own, such as a static CUPTI.
      const Redirection* match =
          symbol.st_shndx == SHN_UNDEF ? find(section.name_of(symbol), redirections) : nullptr;
      if (match != nullptr)
        done &= overwrite(section, section.bias() + relocation.r_offset, address_of(match->to));
    }
  }
  return done;
}

bool redirect_exports(const DynamicSection& section, std::span<const Redirection> redirections) {
  bool done = true;
  for (Elf64_Sym& symbol : section.symbols()) {
    const Redirection* match =
        symbol.st_shndx != SHN_UNDEF ? find(section.name_of(symbol), redirections) : nullptr;
    // The loader adds the bias back, and the sum may wrap.
    if (match != nullptr)
      done &= overwrite(section, address_of(&symbol.st_value), address_of(match->to) - section.bias());
  }
  return done;
}

}  // namespace

bool redirect_imports_of(const void* inside, std::span<const Redirection> redirections) {
  bool done = false;
  for_each_module([&](const dl_phdr_info& module) {
    const DynamicSection section(module);
    if (section.contains(inside)) done = redirect_imports(section, redirections);
  });
  return done;
}

bool redirect_exports_of(const void* inside, std::span<const Redirection> redirections) {
  bool done = true;
  for_each_module([&](const dl_phdr_info& module) {
    const DynamicSection section(module);
    done &= section.contains(inside) ? redirect_exports(section, redirections)
                                     : redirect_imports(section, redirections);
  });
  return done;
}

}  // namespace memtally
