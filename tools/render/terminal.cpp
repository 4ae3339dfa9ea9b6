#include "tools/render/terminal.hpp"

#include <unistd.h>

#include "schema/error.hpp"
#include "schema/file.hpp"
#include "schema/process.hpp"
#include "schema/text.hpp"

namespace memtally {

Style::Style(int fd)
    : colour_(::isatty(fd) != 0 && environment("NO_COLOR").empty() && environment("TERM") != "dumb") {}

std::string Style::paint(std::string_view code, std::string_view text) const {
  if (!colour_) return std::string(text);
  return std::string("\x1b[").append(code).append("m").append(text).append("\x1b[0m");
}

void tell(std::string_view message) { write_all(STDERR_FILENO, "memtally: " + printable(message) + "\n"); }

void print_result(std::string_view text) {
  if (!write_all(STDOUT_FILENO, text)) throw_errno("cannot write to the standard output");
}

}  // namespace memtally
