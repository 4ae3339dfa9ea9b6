#include <fmt/format.h>

#include "tools/cli/help/outline.hpp"

namespace memtally {
namespace {

// The script's last line makes it work both from a folder of fpath and when it is sourced.
constexpr const char* zsh_frame = R"zsh(#compdef memtally
# Completion of memtally for zsh, from: memtally completion zsh

_memtally() {{
  local curcontext=$curcontext state state_descr line
  local -A opt_args
  local -a subcommands=({commands}
  )
  if ((CURRENT == 2)); then
    _arguments{options} \
      '1:command:{{_describe command subcommands}}'
    return
  fi
  curcontext=${{curcontext%:*:*}}:memtally-$words[2]:
  shift words
  ((CURRENT--))
  case $words[1] in
{cases}  esac
}}

if [[ $funcstack[1] == _memtally ]]; then _memtally "$@"; else compdef _memtally memtally; fi
)zsh";

/// Escapes text for use between single quotes, in a field of _arguments or _describe.
std::string in_zsh_field(std::string_view text) {
  std::string safe;
  for (const char letter : text) {
    if (std::string_view("[]:\\").find(letter) != std::string_view::npos) safe += '\\';
    safe += letter == '\'' ? "'\\''" : std::string(1, letter);
  }
  return safe;
}

std::string zsh_value(const OptionOutline& option) {
  if (option.takes_choice()) return ":choice:(" + option.choices() + ")";
  return ":" + option.value + (option.takes_file() ? ":_files" : ": ");
}

std::string zsh_arguments(const CommandOutline& command) {
  constexpr const char* next = " \\\n      ";
  std::string arguments;
  for (const OptionOutline& option : command.options) {
    if (option.takes_program()) {
      arguments += fmt::format("{0}'(-)1:program:_command_names -e'{0}'*::argument:_normal'", next);
    } else if (option.is_positional()) {
      arguments += fmt::format("{}'{}{}'", next, option.repeats ? "*" : "", zsh_value(option));
    }
    const std::string rivals =
        option.names.size() > 1 ? "(" + option.names[0] + " " + option.names[1] + ")" : "";
    for (const std::string& name : option.names) {
      const bool is_flag = option.value.empty();
      const char* joint = is_flag ? "" : name.starts_with("--") ? "=" : "+";
      arguments += fmt::format("{}'{}{}{}[{}]{}'", next, rivals, name, joint,
                               in_zsh_field(option.description), is_flag ? "" : zsh_value(option));
    }
  }
  return arguments;
}

}  // namespace

std::string zsh_completion(const Outline& outline) {
  std::string commands;
  std::string cases;
  for (const CommandOutline& command : outline.commands) {
    commands += fmt::format("\n    '{}:{}'", command.name, in_zsh_field(command.description));
    cases += fmt::format("    {}) _arguments -S{} ;;\n", command.name, zsh_arguments(command));
  }
  return fmt::format(fmt::runtime(zsh_frame), fmt::arg("commands", commands),
                     fmt::arg("options", zsh_arguments(outline.program)), fmt::arg("cases", cases));
}

}  // namespace memtally
