#include "inject/host/symbol_table.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <memory>

#include "inject/host/elf_sections.hpp"

namespace memtally {

void for_each_symbol_in(std::string_view image, const SymbolVisitor& visit) {
  const ElfSections sections(image);
  for (std::size_t i = 0; sections.are_whole() && i < sections.count(); ++i) {
    const Elf64_Shdr table = sections.at(i);
    if (table.sh_type != SHT_SYMTAB && table.sh_type != SHT_DYNSYM) continue;
    const std::string_view names = sections.contents(sections.at(table.sh_link));
    const std::string_view symbols = sections.contents(table);
    for (std::size_t k = 0; k < symbols.size() / sizeof(Elf64_Sym); ++k) {
      const auto symbol = item_at<Elf64_Sym>(symbols, k);
      const unsigned type = ELF64_ST_TYPE(symbol.st_info);
      if (symbol.st_shndx == SHN_UNDEF || (type != STT_FUNC && type != STT_OBJECT)) continue;
      visit(string_at(names, symbol.st_name), {symbol.st_value, symbol.st_size});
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
