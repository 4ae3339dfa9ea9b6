#include "schema/base/launcher.hpp"

#include <algorithm>
#include <array>

#include "schema/base/process.hpp"
#include "schema/base/text.hpp"

namespace memtally {
namespace {

struct Launcher {
  const char* rank;
  const char* size;
  const char* local_size;  ///< This is null if only Slurm's list of tasks tells it.
};

// The first match wins. torchrun may itself run under MPI or Slurm, so it comes before them.
constexpr std::array<Launcher, 5> launchers{{
    {"RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"},
    {"PMIX_RANK", "SLURM_STEP_NUM_TASKS", nullptr},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", nullptr},
}};

std::optional<std::int64_t> number_in(const char* variable) { return parse_count(environment(variable)); }

std::optional<std::int64_t> local_size_of(const Launcher& launcher, std::int64_t world_size) {
  if (launcher.local_size != nullptr) {
    if (const auto size = number_in(launcher.local_size)) return size;
  }
  // Slurm's list counts only if Slurm's tasks are these ranks, and not the launchers of these ranks.
  const auto node = number_in("SLURM_NODEID");
  if (!node || number_in("SLURM_STEP_NUM_TASKS") != world_size) return std::nullopt;
  return tasks_on_node(environment("SLURM_STEP_TASKS_PER_NODE"), *node);
}

}  // namespace

JobPlace place_in_job() {
  for (const Launcher& launcher : launchers) {
    const auto rank = number_in(launcher.rank);
    if (!rank) continue;
    const auto size = number_in(launcher.size);
    if (!size || *size <= *rank) return {.rank = rank};
    return {rank, size, local_size_of(launcher, *size)};
  }
  return {};
}

std::int64_t launcher_ranks() {
  for (const Launcher& launcher : launchers) {
    const std::int64_t ranks = number_in(launcher.size).value_or(1);
    if (ranks > 1 && number_in(launcher.rank)) return ranks;
  }
  return 1;
}

std::optional<std::int64_t> tasks_on_node(std::string_view counts, std::int64_t node) {
  constexpr std::string_view times = "(x";
  while (!counts.empty()) {
    const std::string_view entry = counts.substr(0, counts.find(','));
    counts.remove_prefix(std::min(counts.size(), entry.size() + 1));
    const std::size_t bracket = entry.find(times);
    std::optional<std::int64_t> nodes = 1;
    if (bracket != std::string_view::npos) {
      if (!entry.ends_with(')')) break;
      const std::string_view repeats = entry.substr(bracket + times.size());
      nodes = parse_count(repeats.substr(0, repeats.size() - 1));
    }
    if (!nodes) break;
    if (node < *nodes) return parse_count(entry.substr(0, bracket));
    node -= *nodes;
  }
  return std::nullopt;
}

}  // namespace memtally
