#include "tools/open/terminal.hpp"

#include <unistd.h>

#include "schema/base/error.hpp"
#include "schema/base/file.hpp"
#include "schema/base/process.hpp"
#include "schema/base/text.hpp"

namespace memtally {

bool is_smart_terminal(int fd) { return ::isatty(fd) != 0 && environment("TERM") != "dumb"; }

Style::Style(int fd) : colour_(is_smart_terminal(fd) && environment("NO_COLOR").empty()) {}

std::string Style::paint(std::string_view code, std::string_view text) const {
  if (!colour_) return std::string(text);
  return std::string("\x1b[").append(code).append("m").append(text).append("\x1b[0m");
}

void tell(std::string_view message) { write_all(STDERR_FILENO, "memtally: " + printable(message) + "\n"); }

void print_result(std::string_view text) {
  if (!write_all(STDOUT_FILENO, text)) throw_errno("cannot write to the standard output");
}

}  // namespace memtally
