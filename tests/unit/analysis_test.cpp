// Parts of the analysis that need no recorded program.
#include <rapidcheck.h>

#include <algorithm>

#include "schema/store/format.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/recording.hpp"
#include "tools/analysis/tail_calls.hpp"
#include "tools/open/summarise.hpp"

using namespace memtally;

namespace {

bool is_other_less_callers(const Functions& shorter, const Functions& longer) {
  auto rest = longer.begin();
  for (const std::string& function : shorter) {
    rest = std::find(rest, longer.end(), function);
    if (rest == longer.end()) return false;
    ++rest;
  }
  return shorter.back() == longer.back();
}

}  // namespace

TEST_CASE("paths are matched across tail calls as if each were compared with every other") {
  CHECK(rc::check([] {
    std::vector<Functions> paths;
    for (const Step& step : random_steps()) {
      Functions& path = paths.emplace_back();
      for (std::size_t i = step[0] % 3U + 1; i < step.size(); ++i)
        path.push_back(std::to_string(step[i] % 6));
    }
    std::vector<const Functions*> gone;
    std::vector<const Functions*> added;
    for (std::size_t i = 0; i < std::min<std::size_t>(paths.size(), 100); ++i)
      (i % 2 == 0 ? gone : added).push_back(&paths[i]);

    std::vector<std::pair<std::size_t, std::size_t>> expected;
    std::vector<const Functions*> left = gone;
    for (std::size_t i = 0; i < added.size(); ++i) {
      const auto match = std::ranges::find_if(left, [&](const Functions* path) {
        return path != nullptr &&
               (is_other_less_callers(*path, *added[i]) || is_other_less_callers(*added[i], *path));
      });
      if (match == left.end()) continue;
      expected.emplace_back(match - left.begin(), i);
      *match = nullptr;
    }
    RC_ASSERT(match_across_tail_calls(gone, added) == expected);
  }));
}

TEST_CASE("a summary can read its recording after the inputs are gone") {
  const ScratchFolder folder;
  const Path file = folder.path() / "app.db";
  // It has no ending and no ring, so it is read through a temporary copy.
  create_database(file, ProcessIdentity{}, default_max_size);
  Database running(file, Database::Access::write);
  running.run_script("PRAGMA journal_mode = WAL");

  const JobSummary job = summarise(open_inputs({file}), {});
  const auto& source = dynamic_cast<const Input&>(*job.processes.at(0).source);
  CHECK(source.file().path() != file);
  std::size_t processes = 0;
  source.read([&](const Recording& recording) { processes = recording.processes().size(); });
  CHECK(processes == 1);
}
