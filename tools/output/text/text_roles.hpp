#pragma once

#include "tools/analysis/summary.hpp"
#include "tools/output/text/page.hpp"

namespace memtally {

/// Says what the in-use peak is for, and which modules hold it.
void add_role_shares(Page& page, const DeviceSummary& device);

}  // namespace memtally
