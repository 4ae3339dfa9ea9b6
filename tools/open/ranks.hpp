// Finds the ranks of a job of which there is no recording.
#pragma once

#include <compare>
#include <set>
#include <string>
#include <vector>

#include "schema/base/process.hpp"

namespace memtally {

/// A rank that ran to its end under a `memtally run` of its own and never used CUDA, so that it has no
/// recording and needs none.
struct IdleRank {
  std::int64_t rank = 0;
  std::int64_t world_size = 0;

  auto operator<=>(const IdleRank&) const = default;
};

/// How the user named the files.
enum class RankScope {
  chosen_files,  ///< The user may have meant only one rank, or only one node.
  whole_job,
};

/// Returns one sentence for each job that lacks ranks. Processes belong to one job if their world sizes are
/// equal.
std::vector<std::string> describe_missing_ranks(const std::vector<ProcessIdentity>& processes,
                                                const std::set<IdleRank>& idle, RankScope scope);

}  // namespace memtally
