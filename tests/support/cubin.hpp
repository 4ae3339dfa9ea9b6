// Writes an ELF file with the sections and symbols that NVIDIA's compiler gives a module, and no code.
#pragma once

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <string>
#include <vector>

struct CubinSymbol {
  std::string name;
  std::uint64_t bytes = 0;
  std::string section = ".nv.global";  ///< Empty for a function that the module calls and does not define.
  bool is_managed = false;
};

/// `kernels` sections of code come before those of the symbols. From 65,280 on, ELF numbers them in other
/// ways.
inline std::string cubin_with(const std::vector<CubinSymbol>& symbols, std::size_t kernels = 0) {
  const auto append = [](std::string& bytes, const auto& item) {
    bytes.append(reinterpret_cast<const char*>(&item), sizeof item);
  };
  std::string strings(1, '\0');
  const auto string_for = [&](const std::string& text) {
    const auto offset = static_cast<Elf64_Word>(strings.size());
    strings += text + '\0';
    return offset;
  };
  std::vector<Elf64_Shdr> sections(1 + kernels);
  const auto add_section = [&](const std::string& name, Elf64_Word type) {
    sections.push_back({});
    sections.back().sh_name = string_for(name);
    sections.back().sh_type = type;
    return static_cast<Elf64_Word>(sections.size() - 1);
  };
  const auto short_index = [](std::size_t index) {
    return static_cast<Elf64_Half>(index < SHN_LORESERVE ? index : SHN_XINDEX);
  };

  std::string table(sizeof(Elf64_Sym), '\0');
  std::string large_indices(sizeof(Elf64_Word), '\0');
  for (const CubinSymbol& symbol : symbols) {
    const Elf64_Word section = symbol.section.empty() ? SHN_UNDEF : add_section(symbol.section, SHT_NOBITS);
    const unsigned char type = symbol.section.empty() ? STT_FUNC : STT_OBJECT;
    const unsigned char other = symbol.is_managed ? 4 : 0;
    append(table, Elf64_Sym{string_for(symbol.name), type, other, short_index(section), 0, symbol.bytes});
    append(large_indices, section);
  }

  const Elf64_Word symbols_index = add_section(".symtab", SHT_SYMTAB);
  const Elf64_Word large_index = add_section(".symtab_shndx", SHT_SYMTAB_SHNDX);
  const Elf64_Word strings_index = add_section(".strtab", SHT_STRTAB);
  sections[symbols_index].sh_link = sections[0].sh_link = strings_index;
  sections[0].sh_size = sections.size();
  std::string file(sizeof(Elf64_Ehdr), '\0');
  for (const auto& [index, contents] :
       {std::pair(symbols_index, table), {large_index, large_indices}, {strings_index, strings}}) {
    sections[index].sh_offset = file.size();
    sections[index].sh_size = contents.size();
    file += contents;
  }

  Elf64_Ehdr header{};
  std::ranges::copy(std::string(ELFMAG) + char{ELFCLASS64}, std::begin(header.e_ident));
  header.e_shoff = file.size();
  header.e_shnum = static_cast<Elf64_Half>(sections.size() < SHN_LORESERVE ? sections.size() : 0);
  header.e_shstrndx = short_index(strings_index);
  std::memcpy(file.data(), &header, sizeof header);
  for (const Elf64_Shdr& section : sections) append(file, section);
  return file;
}
