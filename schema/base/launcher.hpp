// What a launcher (torchrun, MPI, Slurm) tells a process about its place in the job.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace memtally {

struct JobPlace {
  std::optional<std::int64_t> rank{};
  std::optional<std::int64_t> world_size{};
  std::optional<std::int64_t> local_world_size{};  ///< How many of the ranks are on this host.
};

/// Reads the variables of the innermost launcher that gave this process a rank.
JobPlace place_in_job();
/// Returns how many ranks the launcher started, or 1 if there is no launcher.
std::int64_t launcher_ranks();

/// Returns one node's entry in Slurm's list of task counts, where "2(x3),1" stands for 2, 2, 2, 1.
std::optional<std::int64_t> tasks_on_node(std::string_view counts, std::int64_t node);

}  // namespace memtally
