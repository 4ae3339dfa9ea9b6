#pragma once

namespace memtally {

/// PyMethodDef, which is part of Python's stable interface. Objects are `void*` here.
template <class... Arguments>
struct PythonMethod {
  const char* name;
  void* (*call)(void* self, Arguments...);
  int flags;
  const char* documentation = nullptr;
};

inline constexpr int takes_keywords = 3;      ///< METH_VARARGS | METH_KEYWORDS
inline constexpr int takes_no_arguments = 4;  ///< METH_NOARGS
inline constexpr int takes_one_argument = 8;  ///< METH_O

}  // namespace memtally
