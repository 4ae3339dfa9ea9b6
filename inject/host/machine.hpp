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
/// The version that dlsym had in the first C library for this processor, and has in all later ones too.
inline constexpr const char* dlsym_version = "GLIBC_2.2.5";

/// Given a call's arguments as words, returns where the one at `index` lies if it is a struct of over 16
/// bytes. The first such struct is on the stack, which the words go on with after those of the six registers.
inline std::uintptr_t large_argument(const std::uint64_t* words, std::size_t /*index*/) {
  return reinterpret_cast<std::uintptr_t>(words + 6);
}

/// The code of a function of two arguments that passes them to `chooser`, and then jumps with them to the
/// function that this returns. That function sees the first one's caller as its own.
#define MEMTALLY_JUMP_THROUGH(chooser)                                                      \
  "endbr64\n push %rdi\n .cfi_adjust_cfa_offset 8\n push %rsi\n .cfi_adjust_cfa_offset 8\n" \
  "push %rax\n .cfi_adjust_cfa_offset 8\n call " #chooser                                   \
  "\n pop %rsi\n .cfi_adjust_cfa_offset -8\n"                                               \
  "pop %rsi\n .cfi_adjust_cfa_offset -8\n pop %rdi\n .cfi_adjust_cfa_offset -8\n jmp *%rax\n"
#elif defined(__aarch64__)
inline constexpr bool calls_push_return_address = false;
// On this processor, libunwind 1.6 reads through wild pointers on ordinary stacks.
inline constexpr bool libunwind_is_safe = false;
inline constexpr std::array<std::uint64_t, 2> import_relocations{R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT};
inline constexpr const char* dlsym_version = "GLIBC_2.17";

// The caller passes the address of a copy.
inline std::uintptr_t large_argument(const std::uint64_t* words, std::size_t index) { return words[index]; }

// The hint is "bti c", which older assemblers do not know by that name.
#define MEMTALLY_JUMP_THROUGH(chooser)                                                                     \
  "hint 34\n stp x29, x30, [sp, -32]!\n .cfi_def_cfa_offset 32\n .cfi_offset x30, -24\n stp x0, x1, [sp, " \
  "16]\n"                                                                                                  \
  "bl " #chooser                                                                                           \
  "\n mov x16, x0\n ldp x0, x1, [sp, 16]\n ldp x29, x30, [sp], 32\n"                                       \
  ".cfi_def_cfa_offset 0\n .cfi_restore x30\n br x16\n"
#else
#error "memtally does not know this processor"
#endif

}  // namespace memtally
