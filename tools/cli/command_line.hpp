// The command line's grammar. The work is in commands/.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "tools/cli/commands/commands.hpp"
#include "tools/cli/help/outline.hpp"

namespace memtally {

/// What the user asked for. Only the options of `command` mean anything.
struct Invocation {
  /// This is empty if no subcommand was named.
  std::string command;
  bool wants_library = false;
  bool is_strict = false;
  RunOptions run;
  AttachOptions attach;
  Query query;
  std::string page;
  std::string suppressions;
  std::array<std::string, 2> runs;
  FitOptions fit;
  CheckOptions check;
  TopOptions top;
  std::optional<std::string> listen;
  StacksOptions stacks;
  ExportOptions exporting;
  MergeOptions merge;
  std::string shell;
};

/// Returns nothing if it has answered --help or --version itself. Throws on bad usage.
std::optional<Invocation> parse_command_line(std::vector<std::string> arguments);

std::string overall_help();
Outline outline_of_command_line();

}  // namespace memtally
