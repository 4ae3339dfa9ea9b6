#include "inject/cuda/module_image.hpp"

#include "inject/host/elf_sections.hpp"

namespace memtally {
namespace {

/// The bit of `st_other` with which NVIDIA's compiler marks a managed variable.
constexpr unsigned managed_mark = 4;

/// The other constant banks hold kernels' parameters and the compiler's own tables.
bool holds_variables(std::string_view section) {
  return section == ".nv.global" || section == ".nv.global.init" || section == ".nv.constant3";
}

}  // namespace

std::optional<ModuleImage> read_module_image(std::string_view cubin) {
  const ElfSections sections(cubin);
  if (!sections.are_whole()) return std::nullopt;

  const Elf64_Shdr table = sections.first_of(SHT_SYMTAB);
  const std::string_view symbols = sections.contents(table);
  const std::string_view names = sections.contents(sections.at(table.sh_link));
  const std::string_view large_indices = sections.contents(sections.first_of(SHT_SYMTAB_SHNDX));
  if (table.sh_size != 0 && (symbols.empty() || names.empty())) return std::nullopt;

  ModuleImage image;
  for (std::size_t index = 0; index < symbols.size() / sizeof(Elf64_Sym); ++index) {
    const auto symbol = item_at<Elf64_Sym>(symbols, index);
    const std::size_t section =
        symbol.st_shndx == SHN_XINDEX ? item_at<Elf64_Word>(large_indices, index) : symbol.st_shndx;
    if (section == SHN_UNDEF) {
      image.calls_malloc |= string_at(names, symbol.st_name) == "malloc";
    } else if (symbol.st_size != 0 && ELF64_ST_TYPE(symbol.st_info) != STT_SECTION &&
               holds_variables(sections.name_of(section))) {
      image.variables.push_back(
          {string_at(names, symbol.st_name), symbol.st_size, (symbol.st_other & managed_mark) != 0});
    }
  }
  return image;
}

}  // namespace memtally
