// Conversions between pointers and the integer addresses that ELF, CUDA and Python's layouts use.
#pragma once

#include <cstdint>
#include <cstring>

namespace memtally {

template <class T>
T* at_address(std::uintptr_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr): that is its purpose.
}

inline std::uintptr_t address_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

template <class T = std::uintptr_t>
T field_of(std::uintptr_t object, std::size_t offset) {
  T value;
  // NOLINTNEXTLINE(bugprone-sizeof-expression): if the field is a pointer, it is the pointer that is copied.
  std::memcpy(static_cast<void*>(&value), at_address<const void>(object + offset), sizeof value);
  return value;
}

}  // namespace memtally
