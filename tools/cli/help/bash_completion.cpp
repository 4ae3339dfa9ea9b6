#include <fmt/format.h>

#include "tools/cli/help/outline.hpp"

namespace memtally {
namespace {

// Needs nothing but bash. Where the bash-completion package is loaded, run's program gets its own completion.
constexpr const char* bash_logic = R"bash(
_memtally() {
  local word=${COMP_WORDS[COMP_CWORD]} command='' pending='' options operand i
  local -A values=()
  COMPREPLY=()
  ((COMP_CWORD > 1)) && command=${COMP_WORDS[1]}
  _memtally_describe "$command" || return

  # Bash cuts words at = and :, so --from=1:30 comes as five.
  for ((i = 2; i < COMP_CWORD; i++)); do
    if [[ ${COMP_WORDS[i]} == [=:] ]]; then
      pending=${pending:-none}
    elif [[ $pending ]]; then
      pending=''
    elif [[ ${COMP_WORDS[i]} == -- ]]; then
      options=''
    elif [[ $options && ${COMP_WORDS[i]} == -* ]]; then
      pending=${values[${COMP_WORDS[i]}]-}
    elif [[ $operand == program ]]; then
      if declare -F _command_offset >/dev/null; then _command_offset "$i"; else compopt -o default; fi
      return
    fi
  done
  [[ $word == = ]] && word=''

  local wanted=${pending:-$operand}
  [[ ! $pending && $options && ($word == -* || $operand == none) ]] && wanted=$options
  case $wanted in
    none) ;;
    file) compopt -o default ;;
    program)
      compopt -o filenames
      mapfile -t COMPREPLY < <(compgen -c -- "$word")
      ;;
    *) mapfile -t COMPREPLY < <(compgen -W "$wanted" -- "$word") ;;
  esac
}

complete -F _memtally memtally
)bash";

std::string wanted_by(const OptionOutline& option) {
  if (option.takes_choice()) return option.choices();
  return option.takes_program() ? "program" : option.takes_file() ? "file" : "none";
}

std::string bash_case(const std::string& name, const CommandOutline& command, std::string operand) {
  std::string options;
  std::string values;
  for (const OptionOutline& option : command.options) {
    if (option.is_positional()) operand = wanted_by(option);
    for (const std::string& spelling : option.names) {
      options += (options.empty() ? "" : " ") + spelling;
      if (!option.value.empty()) values += fmt::format(" [{}]='{}'", spelling, wanted_by(option));
    }
  }
  return fmt::format("    '{}')\n      options='{}'\n      values=({} )\n      operand='{}'\n      ;;\n",
                     name, options, values, operand);
}

}  // namespace

std::string bash_completion(const Outline& outline) {
  std::string names;
  std::string cases;
  for (const CommandOutline& command : outline.commands) {
    names += (names.empty() ? "" : " ") + command.name;
    cases += bash_case(command.name, command, "none");
  }
  return "# Completion of memtally for bash, from: memtally completion bash\n\n"
         "_memtally_describe() {\n  case $1 in\n" +
         bash_case("", outline.program, names) + cases + "    *) return 1 ;;\n  esac\n}\n" + bash_logic;
}

}  // namespace memtally
