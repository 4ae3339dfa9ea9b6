#include "inject/cuda/module_image.hpp"

#include <elf.h>

#include <cstring>

namespace memtally {
namespace {

/// The bit of `st_other` with which NVIDIA's compiler marks a managed variable.
constexpr unsigned managed_mark = 4;

/// The item at `index` in an array of them, or zeros if it lies past the end.
template <class T>
T item_at(std::string_view items, std::size_t index) {
  T item{};
  if (index < items.size() / sizeof item) std::memcpy(&item, items.data() + index * sizeof item, sizeof item);
  return item;
}

std::string_view string_at(std::string_view strings, std::size_t offset) {
  // The limit keeps a table without terminators from being searched to its end for every symbol.
  constexpr std::size_t longest_name = 8192;
  const std::string_view rest = strings.substr(std::min(offset, strings.size()), longest_name);
  return rest.substr(0, rest.find('\0'));
}

class Sections {
 public:
  Sections(std::string_view cubin, const Elf64_Ehdr& header)
      : cubin_(cubin), headers_(cubin.substr(std::min<std::size_t>(header.e_shoff, cubin.size()))) {
    // A file with more sections than its header can count keeps both numbers in the first section.
    count_ = header.e_shnum != 0 ? header.e_shnum : at(0).sh_size;
    names_ = contents(at(header.e_shstrndx != SHN_XINDEX ? header.e_shstrndx : at(0).sh_link));
  }

  [[nodiscard]] bool are_whole() const {
    return count_ <= headers_.size() / sizeof(Elf64_Shdr) && !names_.empty();
  }
  [[nodiscard]] Elf64_Shdr at(std::size_t index) const { return item_at<Elf64_Shdr>(headers_, index); }
  [[nodiscard]] std::string_view name_of(std::size_t index) const {
    return index < count_ ? string_at(names_, at(index).sh_name) : "";
  }
  /// An empty section if there is none.
  [[nodiscard]] Elf64_Shdr first_of(Elf64_Word type) const {
    for (std::size_t index = 0; index < count_; ++index) {
      if (at(index).sh_type == type) return at(index);
    }
    return {};
  }
  /// Empty unless all of it lies in the file.
  [[nodiscard]] std::string_view contents(const Elf64_Shdr& section) const {
    if (section.sh_offset > cubin_.size() || section.sh_size > cubin_.size() - section.sh_offset) return {};
    return cubin_.substr(section.sh_offset, section.sh_size);
  }

 private:
  std::string_view cubin_;
  std::string_view headers_;
  std::string_view names_;
  std::size_t count_ = 0;
};

/// The other constant banks hold kernels' parameters and the compiler's own tables.
bool holds_variables(std::string_view section) {
  return section == ".nv.global" || section == ".nv.global.init" || section == ".nv.constant3";
}

}  // namespace

std::optional<ModuleImage> read_module_image(std::string_view cubin) {
  const auto header = item_at<Elf64_Ehdr>(cubin, 0);
  if (!cubin.starts_with(ELFMAG) || header.e_ident[EI_CLASS] != ELFCLASS64) return std::nullopt;
  const Sections sections(cubin, header);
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
