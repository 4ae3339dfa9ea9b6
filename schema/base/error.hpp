#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>

namespace memtally {

/// A fault whose message is fit to show the user as it is.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

inline std::string errno_text(int code = errno) { return std::generic_category().message(code); }

[[noreturn]] inline void throw_errno(const std::string& what, int code = errno) {
  throw Error(what + ": " + errno_text(code));
}

}  // namespace memtally
