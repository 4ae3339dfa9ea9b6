#include "tools/cli/commands/commands.hpp"
#include "tools/open/merged_file.hpp"

namespace memtally {

int merge_command(const MergeOptions& options) {
  check_output(options.output, options.force);
  Inputs inputs = open_inputs(options.files);
  const Draft draft(options.output, permissions_of(options.output));
  merge_inputs(inputs, draft);
  publish(draft.path(), options.output, options.force);
  return 0;
}

}  // namespace memtally
