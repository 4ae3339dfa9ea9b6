#include "inject/capture/cupti/data_snapshot.hpp"

#include "inject/host/dynamic_section.hpp"

namespace memtally {

DataSnapshot::DataSnapshot(const void* inside) {
  constexpr std::size_t word = sizeof(std::uintptr_t);
  dl_phdr_info found{};
  for_each_module([&](const dl_phdr_info& module) {
    if (DynamicSection(module).contains(inside)) found = module;
  });
  for (const Elf64_Phdr& segment : segments_of(found)) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) == 0) continue;
    const std::uintptr_t start = found.dlpi_addr + segment.p_vaddr;
    const std::uintptr_t first = (start + word - 1) / word * word;
    const std::uintptr_t end = (start + segment.p_memsz) / word * word;
    if (first < end)
      segments_.push_back({first, {at_address<std::uintptr_t>(first), at_address<std::uintptr_t>(end)}});
  }
}

std::optional<DataSnapshot::Change> DataSnapshot::change_to(const void* pointer) const {
  std::optional<Change> change;
  for (const Segment& segment : segments_) {
    std::uintptr_t address = segment.address;
    for (const std::uintptr_t before : segment.words) {
      if (before != address_of(pointer) && field_of(address, 0) == address_of(pointer)) {
        if (change) return std::nullopt;
        change = {address, before};
      }
      address += sizeof before;
    }
  }
  return change;
}

}  // namespace memtally
