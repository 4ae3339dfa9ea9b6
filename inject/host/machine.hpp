// All that depends on the processor.
#pragma once

#include <elf.h>

#include <cstdint>

namespace memtally {

/// Whether a return address lies right below the caller's stack pointer.
#if defined(__x86_64__)
inline constexpr bool calls_push_return_address = true;
#else
inline constexpr bool calls_push_return_address = false;
#endif

/// Whether a relocation fills a slot with the address of an imported function.
constexpr bool is_import_slot(std::uint64_t relocation_type) {
#if defined(__x86_64__)
  return relocation_type == R_X86_64_JUMP_SLOT || relocation_type == R_X86_64_GLOB_DAT;
#elif defined(__aarch64__)
  return relocation_type == R_AARCH64_JUMP_SLOT || relocation_type == R_AARCH64_GLOB_DAT;
#else
#error "memtally does not know this processor's relocations"
#endif
}

}  // namespace memtally
