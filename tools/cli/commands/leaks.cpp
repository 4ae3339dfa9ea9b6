#include <unistd.h>

#include "tools/cli/commands/commands.hpp"
#include "tools/open/suppressions_file.hpp"
#include "tools/output/json/json_answers.hpp"
#include "tools/output/text/text_leaks.hpp"

namespace memtally {

int leaks_command(const Query& query, const std::string& suppressions_path) {
  auto rules = suppressions_path.empty() ? std::vector<Suppression>() : read_suppressions(suppressions_path);
  const JobSummary job = summarise(open_inputs(query.files), query.filter, Sites::all);
  const Leaks leaks = find_leaks(job, std::move(rules));
  if (query.json) {
    write_leaks_json(job, leaks, query.max_entries(), print_result);
  } else {
    print_result(render_leaks(job, leaks, query.max_entries(), Style(STDOUT_FILENO)));
  }
  return 0;
}

}  // namespace memtally
