// The analyses behind findings.hpp. docs/unused.md has their rules.
#pragma once

#include "tools/analysis/summary.hpp"

namespace memtally {

/// Returns what keeps a recording with --uses from telling the unused memory on a GPU, or an empty text.
std::string_view why_unused_is_unknown(const ProcessSummary& process, const DeviceSummary& device);
/// This is only for a recording with --uses, and a GPU for which there is no such reason.
UnusedMemory unused_memory_on(StackReader& stacks, const ProcessSummary& process,
                              const DeviceSummary& device);

/// These two return nothing if the recording does not tell.
std::optional<Migrations> migrations_of(StackReader& stacks, const ProcessSummary& process);
std::optional<PinnedCache> pinned_cache_of(StackReader& stacks, const ProcessSummary& process);

std::vector<InvalidFree> invalid_frees_of(StackReader& stacks, const ProcessSummary& process);

}  // namespace memtally
