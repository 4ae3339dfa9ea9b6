#include <fmt/format.h>

#include "schema/base/text.hpp"
#include "tools/analysis/location.hpp"
#include "tools/analysis/named_stacks.hpp"
#include "tools/cli/commands/commands.hpp"
#include "tools/open/symbols/resolver.hpp"
#include "tools/output/json/json_answers.hpp"

namespace memtally {

int stacks_command(const StacksOptions& options) {
  NameResolver resolver;
  std::vector<NamedStack> stacks;
  Input(options.file, resolver, Input::OpenMode::peek).read([&](const Recording& recording) {
    stacks = name_stacks(recording, options.ids);
  });
  if (options.json) {
    write_stacks_json(stacks, print_result);
    return 0;
  }
  for (const NamedStack& named : stacks) {
    std::string text = fmt::format("{}: {}\n", named.id, locate(named.stack).lines.front());
    for (const Frame& frame : named.stack) text += "    " + printable(describe(frame)) + "\n";
    print_result(text);
  }
  return 0;
}

}  // namespace memtally
