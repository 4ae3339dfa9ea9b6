#include <fmt/format.h>

#include <cctype>
#include <sstream>

#include "schema/base/text.hpp"
#include "tools/cli/help/outline.hpp"

namespace memtally {
namespace {

/// Escapes text so that roff does not take it for a request, and so that it can be pasted from the page into
/// a shell.
std::string roff(std::string_view text) {
  std::string safe = text.starts_with('.') ? "\\&" : "";
  for (const char letter : text) {
    safe += letter == '\\'   ? "\\e"
            : letter == '-'  ? "\\-"
            : letter == '\'' ? "\\(aq"
            : letter == '~'  ? "\\(ti"
                             : std::string(1, letter);
  }
  return safe;
}

std::string bold(std::string_view text) { return "\\fB" + roff(text) + "\\fR"; }

std::string value_in_roff(const OptionOutline& option) {
  const std::string value = option.takes_choice() ? bold(option.value) : "\\fI" + roff(option.value) + "\\fR";
  if (option.takes_program()) return bold("--") + " " + value + " \\fIARGS\\fR...";
  return option.repeats ? value + "..." : value;
}

std::string synopsis(const CommandOutline& command) {
  std::string line = bold("memtally " + command.name);
  if (std::ranges::any_of(command.options, [](const OptionOutline& option) {
        return !option.required && !option.is_positional() && option.names.back() != "--help";
      }))
    line += " [\\fIOPTIONS\\fR]";
  for (const OptionOutline& option : command.options) {
    if (option.required && !option.is_positional())
      line += " " + bold(option.names.front()) + " " + value_in_roff(option);
  }
  for (const OptionOutline& option : command.options) {
    if (option.is_positional()) line += " " + value_in_roff(option);
  }
  return line;
}

std::string entry(const OptionOutline& option) {
  std::string head;
  for (const std::string& name : option.names) head += (head.empty() ? "" : ", ") + bold(name);
  if (!option.value.empty()) head += (head.empty() ? "" : " ") + value_in_roff(option);
  return ".TP\n" + head + "\n" + roff(option.description) + "\n";
}

/// With `makes_sections`, the footer's headings become sections of the page.
std::string footer_in_roff(const std::string& footer, bool makes_sections) {
  std::string page;
  bool is_in_paragraph = false;
  bool is_in_example = false;
  std::istringstream lines(footer + "\n\n");
  for (std::string line; std::getline(lines, line);) {
    const std::string_view text = trimmed(line);
    const bool is_indented = line.starts_with(' ');
    const std::size_t gap = text.find("  ");
    const bool is_example = is_indented && gap == std::string_view::npos;
    if (is_example != is_in_example) page += is_example ? ".RS 4\n.nf\n" : ".fi\n.RE\n";
    is_in_example = is_example;

    if (is_example) {
      page += roff(text) + "\n";
    } else if (is_indented) {
      page += ".TP\n" + bold(text.substr(0, gap)) + "\n" + roff(trimmed(text.substr(gap))) + "\n";
    } else if (makes_sections && text.ends_with(':')) {
      line.pop_back();
      for (char& letter : line) letter = static_cast<char>(std::toupper(letter));
      page += ".SH " + roff(line) + "\n";
    } else if (!text.empty()) {
      page += (is_in_paragraph ? "" : ".PP\n") + roff(text) + "\n";
    }
    is_in_paragraph = !text.empty() && !is_indented;
  }
  return page;
}

}  // namespace

std::string man_page(const Outline& outline) {
  // The date is left out, so that a build gives the same page on any day.
  std::string page = ".TH MEMTALLY 1 \"\" \"memtally " MEMTALLY_VERSION "\"\n.nh\n.ad l\n";
  page += ".SH NAME\nmemtally \\- GPU memory profiler for CUDA programs\n.SH SYNOPSIS\n";
  for (const CommandOutline& command : outline.commands)
    page += (&command != &outline.commands.front() ? ".br\n" : "") + synopsis(command) + "\n";
  page += ".SH DESCRIPTION\n" + roff(trimmed(outline.program.description)) + "\n";
  for (const OptionOutline& option : outline.program.options) page += entry(option);

  page += ".SH COMMANDS\n";
  for (const CommandOutline& command : outline.commands) {
    page += fmt::format(".SS memtally {}\n{}.\n", command.name, roff(command.description));
    for (const OptionOutline& option : command.options) {
      if (option.is_positional() || option.names.back() != "--help") page += entry(option);
    }
    page += footer_in_roff(command.footer, false);
  }
  return page + footer_in_roff(outline.program.footer, true) + ".SH SEE ALSO\n" + bold("nvidia-smi") +
         "(1), and the manual in \\fIshare/doc/memtally\\fR under the prefix of this page.\n";
}

}  // namespace memtally
