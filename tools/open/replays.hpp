// Opens a job's files again for the analyses that replay its blocks.
#pragma once

#include "tools/analysis/summary.hpp"

namespace memtally {

/// Adds the roles at each in-use peak and, where that is quick, the smallest card and what would save memory.
void add_brief_replays(ProcessSummary& process);

/// Does so for a whole job, and where that is quick tries every setting, as the page shows them.
void add_replays_for_page(JobSummary& job);

/// Gives a fit to each GPU of each process that has none yet, from a replay of the whole run.
void add_fits(JobSummary& job, std::optional<std::uint64_t> card);

/// One job, recorded at a batch size or length.
struct SizedJob {
  std::uint64_t size = 0;
  JobSummary job;
};
/// Does as add_fits() for the larger job, and adds the predictions. Throws if the two do not belong together.
void add_predicted_fits(const SizedJob& smaller, SizedJob& larger, std::optional<std::uint64_t> size,
                        std::optional<std::uint64_t> card);

}  // namespace memtally
