#include "inject/host/redirect.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "inject/host/machine.hpp"
#include "inject/host/modules.hpp"

namespace memtally {
namespace {

/// The tables through which a loaded module imports and exports.
class DynamicSection {
 public:
  explicit DynamicSection(const dl_phdr_info& module) : module_(module) {
    for (const Elf64_Phdr& segment : segments_of(module)) {
      if (segment.p_type == PT_DYNAMIC)
        entries_ = at_address<const Elf64_Dyn>(module.dlpi_addr + segment.p_vaddr);
    }
    symbols_ = table<Elf64_Sym>(DT_SYMTAB);
    names_ = table<const char>(DT_STRTAB);
  }

  [[nodiscard]] bool contains(const void* pointer) const {
    return segment_at(address_of(pointer), PT_LOAD) != nullptr;
  }

  [[nodiscard]] bool redirect_imports(std::span<const Redirection> redirections) const {
    bool done = true;
    for (const auto& [start, size] : {std::pair{DT_JMPREL, DT_PLTRELSZ}, std::pair{DT_RELA, DT_RELASZ}}) {
      const auto* first = table<const Elf64_Rela>(start);
      if (first == nullptr || symbols_ == nullptr) continue;
      for (const Elf64_Rela& relocation : std::span(first, value(size) / sizeof *first)) {
        if (!is_import_slot(ELF64_R_TYPE(relocation.r_info))) continue;
        const Elf64_Sym& symbol = symbols_[ELF64_R_SYM(relocation.r_info)];
        // A module that defines the name has a copy of its own, such as a static CUPTI.
        const Redirection* match = symbol.st_shndx == SHN_UNDEF ? find(symbol, redirections) : nullptr;
        if (match != nullptr)
          done &= overwrite(module_.dlpi_addr + relocation.r_offset, address_of(match->to));
      }
    }
    return done;
  }

  [[nodiscard]] bool redirect_exports(std::span<const Redirection> redirections) const {
    bool done = true;
    for (Elf64_Sym& symbol : std::span(symbols_, symbol_count())) {
      const Redirection* match = symbol.st_shndx != SHN_UNDEF ? find(symbol, redirections) : nullptr;
      // The loader adds the bias back, and the sum may wrap.
      if (match != nullptr)
        done &= overwrite(address_of(&symbol.st_value), address_of(match->to) - module_.dlpi_addr);
    }
    return done;
  }

 private:
  [[nodiscard]] std::uint64_t value(Elf64_Sxword tag) const {
    for (const Elf64_Dyn* entry = entries_; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag) return entry->d_un.d_val;
    }
    return 0;
  }

  /// The loader makes these addresses absolute, except in a read-only section such as the vDSO's.
  template <class T>
  [[nodiscard]] T* table(Elf64_Sxword tag) const {
    const std::uint64_t address = value(tag);
    if (address == 0) return nullptr;
    return at_address<T>(address < module_.dlpi_addr ? address + module_.dlpi_addr : address);
  }

  /// ELF has no field for it: it follows from the hash table.
  [[nodiscard]] std::size_t symbol_count() const {
    if (const auto* hash = table<const std::uint32_t>(DT_HASH)) return hash[1];
    const auto* gnu = table<const std::uint32_t>(DT_GNU_HASH);
    if (gnu == nullptr || gnu[0] == 0) return 0;
    const std::uint32_t first_hashed = gnu[1];
    const std::span buckets(gnu + 4 + std::size_t{2} * gnu[2], gnu[0]);
    const std::uint32_t* chains = buckets.data() + buckets.size();
    std::uint32_t last = std::ranges::max(buckets);
    if (last < first_hashed) return first_hashed;
    while ((chains[last - first_hashed] & 1U) == 0) ++last;
    return std::size_t{last} + 1;
  }

  [[nodiscard]] const Redirection* find(const Elf64_Sym& symbol,
                                        std::span<const Redirection> redirections) const {
    const auto match =
        std::ranges::find(redirections, std::string_view(names_ + symbol.st_name), &Redirection::name);
    return match != redirections.end() ? &*match : nullptr;
  }

  [[nodiscard]] const Elf64_Phdr* segment_at(std::uintptr_t address, Elf64_Word type) const {
    for (const Elf64_Phdr& segment : segments_of(module_)) {
      if (segment.p_type == type && address - module_.dlpi_addr - segment.p_vaddr < segment.p_memsz)
        return &segment;
    }
    return nullptr;
  }

  /// Other threads may be reading the word, or running code in its page, all the while.
  [[nodiscard]] bool overwrite(std::uintptr_t address, std::uintptr_t word) const {
    const Elf64_Phdr* segment = segment_at(address, PT_LOAD);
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

  const dl_phdr_info& module_;
  const Elf64_Dyn* entries_ = nullptr;
  Elf64_Sym* symbols_ = nullptr;
  const char* names_ = nullptr;
};

}  // namespace

bool redirect_imports_of(const void* inside, std::span<const Redirection> redirections) {
  bool done = false;
  for_each_module([&](const dl_phdr_info& module) {
    const DynamicSection section(module);
    if (section.contains(inside)) done = section.redirect_imports(redirections);
  });
  return done;
}

bool redirect_exports_of(const void* inside, std::span<const Redirection> redirections) {
  bool done = true;
  for_each_module([&](const dl_phdr_info& module) {
    const DynamicSection section(module);
    done &= section.contains(inside) ? section.redirect_exports(redirections)
                                     : section.redirect_imports(redirections);
  });
  return done;
}

}  // namespace memtally
