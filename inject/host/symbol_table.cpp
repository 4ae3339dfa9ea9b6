#include "inject/host/symbol_table.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cstring>
#include <memory>
#include <optional>

namespace memtally {
namespace {

template <class Entry>
std::optional<Entry> entry_of(std::string_view table, std::uint64_t index) {
  if (index >= table.size() / sizeof(Entry)) return std::nullopt;
  Entry entry;
  std::memcpy(&entry, table.data() + index * sizeof(Entry), sizeof entry);
  return entry;
}

std::string_view part_of_image(std::string_view image, std::uint64_t offset, std::uint64_t bytes) {
  return offset <= image.size() ? image.substr(offset, bytes) : std::string_view();
}

}  // namespace

void for_each_symbol_in(std::string_view image, const SymbolVisitor& visit) {
  const auto header = entry_of<Elf64_Ehdr>(image, 0);
  if (!header || !image.starts_with(ELFMAG) || header->e_ident[EI_CLASS] != ELFCLASS64) return;
  const std::string_view sections =
      part_of_image(image, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr));
  for (std::uint64_t i = 0; const auto section = entry_of<Elf64_Shdr>(sections, i); ++i) {
    const auto strings = entry_of<Elf64_Shdr>(sections, section->sh_link);
    if ((section->sh_type != SHT_SYMTAB && section->sh_type != SHT_DYNSYM) || !strings) continue;
    const std::string_view names = part_of_image(image, strings->sh_offset, strings->sh_size);
    const std::string_view symbols = part_of_image(image, section->sh_offset, section->sh_size);
    for (std::uint64_t k = 0; const auto symbol = entry_of<Elf64_Sym>(symbols, k); ++k) {
      const unsigned type = ELF64_ST_TYPE(symbol->st_info);
      if (symbol->st_shndx == SHN_UNDEF || (type != STT_FUNC && type != STT_OBJECT)) continue;
      const std::string_view name = part_of_image(names, symbol->st_name, names.size());
      visit(name.substr(0, name.find('\0')), {symbol->st_value, symbol->st_size});
    }
  }
}

void for_each_symbol_of(const LoadedModule& module, const SymbolVisitor& visit) {
  const Descriptor file(module.absolute_path(), O_RDONLY);
  struct stat status {};
  if (!file || ::fstat(file.get(), &status) != 0) return;
  const auto size = static_cast<std::size_t>(status.st_size);
  void* bytes = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (bytes == MAP_FAILED) return;
  const std::shared_ptr<void> mapping(bytes, [size](void* start) { ::munmap(start, size); });
  for_each_symbol_in({static_cast<const char*>(bytes), size}, [&](std::string_view name, Export symbol) {
    visit(name, {module.bias + symbol.address, symbol.bytes});
  });
}

}  // namespace memtally
