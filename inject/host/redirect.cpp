#include "inject/host/redirect.hpp"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "inject/host/dynamic_section.hpp"
#include "inject/host/machine.hpp"

namespace memtally {
namespace {

/// The kernel is asked to add nothing to the word, atomically, and says whether it could.
bool is_writable(std::uintptr_t address) {
  std::uint32_t nobody_waits = 0;
  return ::syscall(SYS_futex, &nobody_waits, FUTEX_WAKE_OP_PRIVATE, 0, 0, address,
                   FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) >= 0;
}

/// Leaves the page as writable as it was. Other threads may be reading the word, or running code in its page,
/// all the while, but the loader must have finished with the module.
bool overwrite(const DynamicSection& section, std::uintptr_t address, std::uintptr_t word) {
  const Elf64_Phdr* segment = section.segment_at(address);
  if (segment == nullptr) return false;
  const auto page_size = static_cast<std::uintptr_t>(::sysconf(_SC_PAGESIZE));
  void* page = at_address<void>(address / page_size * page_size);
  const int protection = PROT_READ | ((segment->p_flags & PF_X) != 0 ? PROT_EXEC : 0);
  const bool is_protected = !is_writable(address);

  if (is_protected && ::mprotect(page, page_size, protection | PROT_WRITE) != 0) return false;
  std::atomic_ref(*at_address<std::uintptr_t>(address)).store(word);
  if (is_protected) ::mprotect(page, page_size, protection);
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
      if (ELF64_R_SYM(relocation.r_info) == STN_UNDEF) continue;
      const Elf64_Sym& symbol = section.symbol_of(relocation);
      // A module that defines the name has a copy of its own, such as a static CUPTI.
      const Redirection* match =
          symbol.st_shndx == SHN_UNDEF ? find(section.name_of(symbol), redirections) : nullptr;
      if (match == nullptr) continue;
      // A slot that is known by its contents may also be an entry in one of the module's own tables.
      const std::uintptr_t slot = section.bias() + relocation.r_offset;
      const bool is_meant =
          match->from != 0 ? slot % sizeof slot == 0 && field_of(slot, 0) == match->from
                           : std::ranges::count(import_relocations, ELF64_R_TYPE(relocation.r_info)) != 0;
      if (is_meant) done &= overwrite(section, slot, address_of(match->to));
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

bool imports_symbol(const void* inside, std::string_view name) {
  bool found = false;
  for_each_module([&](const dl_phdr_info& module) {
    const DynamicSection section(module);
    if (!section.contains(inside)) return;
    for (const auto table : section.relocations()) {
      for (const Elf64_Rela& relocation : table) {
        const Elf64_Sym& symbol = section.symbol_of(relocation);
        found |= symbol.st_shndx == SHN_UNDEF && section.name_of(symbol) == name;
      }
    }
  });
  return found;
}

bool redirect_imports_of(const void* inside, std::span<const Redirection> redirections) {
  bool done = false;
  for_each_module([&](const dl_phdr_info& module) {
    const DynamicSection section(module);
    if (section.contains(inside)) done = redirect_imports(section, redirections);
  });
  return done;
}

std::uintptr_t slot_holding(Export table, std::uintptr_t function) {
  std::uintptr_t found = 0;
  if (function == 0 || table.bytes == 0 || table.address % sizeof function != 0) return 0;
  for_each_module([&](const dl_phdr_info& module) {
    const DynamicSection section(module);
    const Elf64_Phdr* segment = section.segment_at(table.address);
    if (segment == nullptr || segment != section.segment_at(table.address + table.bytes - 1)) return;
    for (const std::uintptr_t& slot :
         std::span(at_address<const std::uintptr_t>(table.address), table.bytes / sizeof function)) {
      if (slot == function && found == 0) found = address_of(&slot);
    }
  });
  return found;
}

bool redirect_slot(std::uintptr_t slot, std::uintptr_t function) {
  bool done = false;
  for_each_module(
      [&](const dl_phdr_info& module) { done |= overwrite(DynamicSection(module), slot, function); });
  return done;
}

bool redirect_exports_of(const void* inside, std::span<const Redirection> redirections) {
  bool done = false;
  for_each_module([&](const dl_phdr_info& module) {
    const DynamicSection section(module);
    if (section.contains(inside)) done = redirect_exports(section, redirections);
  });
  // A module that comes after this list binds to the new addresses by itself.
  const std::vector<LoadedModule> earlier = relocated_modules();
  for_each_module([&](const dl_phdr_info& module) {
    const DynamicSection section(module);
    const auto is_it = [&](const LoadedModule& other) {
      return other.bias == section.bias() && other.path == module.dlpi_name;
    };
    if (std::ranges::any_of(earlier, is_it)) done &= redirect_imports(section, redirections);
  });
  return done;
}

}  // namespace memtally
