// The report's sections on unused memory, migrations, invalid frees and the cache of pinned memory.
#pragma once

#include "tools/analysis/summary.hpp"
#include "tools/output/text/page.hpp"

namespace memtally {

void add_unused_memory(Page& page, const DeviceSummary& device);
void add_migrations(Page& page, const ProcessSummary& process);
void add_invalid_frees(Page& page, const ProcessSummary& process);
void add_pinned_cache(Page& page, const ProcessSummary& process);

}  // namespace memtally
