#include <unistd.h>

#include "tools/commands/commands.hpp"
#include "tools/render/json_answers.hpp"
#include "tools/render/text_leaks.hpp"

namespace memtally {

int leaks_command(const Query& query, const std::string& suppressions) {
  auto rules = suppressions.empty() ? std::vector<Suppression>() : read_suppressions(suppressions);
  const JobSummary job = summarise(open_inputs(query.files), query.filter, Sites::all);
  const Leaks leaks = find_leaks(job, std::move(rules));
  print_result(query.json ? render_leaks_json(job, leaks, query.most_entries())
                          : render_leaks(job, leaks, query.most_entries(), Style(STDOUT_FILENO)));
  return 0;
}

}  // namespace memtally
