// The analyses behind findings.hpp. docs/unused.md has their rules.
#pragma once

#include "tools/analysis/summary.hpp"

namespace memtally {

/// These three return nothing if the recording does not tell.
std::optional<UnusedMemory> unused_memory_on(StackReader& stacks, const ProcessSummary& process,
                                             const DeviceSummary& device);
std::optional<Migrations> migrations_of(StackReader& stacks, const ProcessSummary& process);
std::optional<PinnedCache> pinned_cache_of(StackReader& stacks, const ProcessSummary& process);

std::vector<InvalidFree> invalid_frees_of(StackReader& stacks, const ProcessSummary& process);

}  // namespace memtally
