// All that depends on the processor.
#pragma once

#include <elf.h>

#include <array>
#include <cstdint>

namespace memtally {

#if defined(__x86_64__)
/// A return address lies right below the caller's stack pointer.
inline constexpr bool calls_push_return_address = true;
inline constexpr bool libunwind_is_safe = true;
/// The relocations that fill a slot with the address of an imported function.
inline constexpr std::array<std::uint64_t, 2> import_relocations{R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT};
#elif defined(__aarch64__)
inline constexpr bool calls_push_return_address = false;
// On this processor, libunwind 1.6 reads through wild pointers on ordinary stacks.
inline constexpr bool libunwind_is_safe = false;
inline constexpr std::array<std::uint64_t, 2> import_relocations{R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT};
#else
#error "memtally does not know this processor"
#endif

}  // namespace memtally
