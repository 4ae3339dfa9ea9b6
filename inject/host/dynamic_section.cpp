#include "inject/host/dynamic_section.hpp"

#include <algorithm>

namespace memtally {

// The loader makes these addresses absolute, except in a read-only section such as the vDSO's.
template <class T>
T* DynamicSection::table(Elf64_Sxword tag) const {
  const std::uint64_t address = value(tag);
  if (address == 0) return nullptr;
  return at_address<T>(address < bias() ? address + bias() : address);
}

DynamicSection::DynamicSection(const dl_phdr_info& module) : module_(module) {
  for (const Elf64_Phdr& segment : segments_of(module)) {
    if (segment.p_type == PT_DYNAMIC) entries_ = at_address<const Elf64_Dyn>(bias() + segment.p_vaddr);
  }
  symbols_ = table<Elf64_Sym>(DT_SYMTAB);
  names_ = table<const char>(DT_STRTAB);
}

const Elf64_Phdr* DynamicSection::segment_at(std::uintptr_t address) const {
  for (const Elf64_Phdr& segment : segments_of(module_)) {
    if (segment.p_type == PT_LOAD && address - bias() - segment.p_vaddr < segment.p_memsz) return &segment;
  }
  return nullptr;
}

std::array<std::span<const Elf64_Rela>, 2> DynamicSection::relocations() const {
  const auto listed = [&](Elf64_Sxword start, Elf64_Sxword size) {
    const auto* first = table<const Elf64_Rela>(start);
    return std::span(first, first != nullptr && symbols_ != nullptr ? value(size) / sizeof *first : 0);
  };
  return {listed(DT_JMPREL, DT_PLTRELSZ), listed(DT_RELA, DT_RELASZ)};
}

std::uint64_t DynamicSection::value(Elf64_Sxword tag) const {
  for (const Elf64_Dyn* entry = entries_; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

// ELF has no field for the number of dynamic symbols, so it is worked out from the hash table.
std::size_t DynamicSection::symbol_count() const {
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

Export find_export(const LoadedModule& module, std::string_view name) {
  Export found;
  for_each_module([&](const dl_phdr_info& info) {
    const DynamicSection section(info);
    if (section.segment_at(module.begin) == nullptr) return;
    for (const Elf64_Sym& symbol : section.symbols()) {
      if (symbol.st_shndx != SHN_UNDEF && section.name_of(symbol) == name)
        found = {section.bias() + symbol.st_value, symbol.st_size};
    }
  });
  return found;
}

}  // namespace memtally
