// A module or an instantiated graph does not tell its size, so that is estimated from the footprint.
#pragma once

#include "tools/analysis/summary.hpp"

namespace memtally {

/// Fills in `device.bytes_per_object` from the account of its graphs or of its modules, over the whole run.
/// The usage of that account must be there already.
void estimate_object_sizes(const SummaryContext& context, const Account& account, DeviceSummary& device);

}  // namespace memtally
