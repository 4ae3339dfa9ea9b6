// Reads the sections of an ELF image. Any bytes are safe.
#pragma once

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <string_view>

namespace memtally {

/// The item at `index` in an array of them, or zeros if it lies past the end.
template <class T>
T item_at(std::string_view items, std::size_t index) {
  T item{};
  if (index < items.size() / sizeof item) std::memcpy(&item, items.data() + index * sizeof item, sizeof item);
  return item;
}

inline std::string_view string_at(std::string_view strings, std::size_t offset) {
  // The limit keeps a table without terminators from being searched to its end for every symbol.
  constexpr std::size_t longest_name = 8192;
  const std::string_view rest = strings.substr(std::min(offset, strings.size()), longest_name);
  return rest.substr(0, rest.find('\0'));
}

class ElfSections {
 public:
  explicit ElfSections(std::string_view image) : image_(image) {
    const auto header = item_at<Elf64_Ehdr>(image, 0);
    if (!image.starts_with(ELFMAG) || header.e_ident[EI_CLASS] != ELFCLASS64) return;
    headers_ = image.substr(std::min<std::size_t>(header.e_shoff, image.size()));
    // A file with more sections than its header can count keeps both numbers in the first section.
    count_ = header.e_shnum != 0 ? header.e_shnum : at(0).sh_size;
    names_ = contents(at(header.e_shstrndx != SHN_XINDEX ? header.e_shstrndx : at(0).sh_link));
  }

  /// Returns false unless the image is a 64-bit ELF file with all its section headers and their names.
  [[nodiscard]] bool are_whole() const {
    return count_ <= headers_.size() / sizeof(Elf64_Shdr) && !names_.empty();
  }
  [[nodiscard]] std::size_t count() const { return count_; }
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
    if (section.sh_offset > image_.size() || section.sh_size > image_.size() - section.sh_offset) return {};
    return image_.substr(section.sh_offset, section.sh_size);
  }

 private:
  std::string_view image_;
  std::string_view headers_;
  std::string_view names_;
  std::size_t count_ = 0;
};

}  // namespace memtally
