#pragma once

#include "tools/analysis/summary.hpp"
#include "tools/output/text/page.hpp"

namespace memtally {

/// Returns a title such as "context, created at app.cpp:75 in main".
std::string part_title(Page& page, const PartSummary& part);
/// Formats an amount that may be negative, with ~ before an estimate.
std::string part_bytes(std::int64_t bytes, bool estimated);
/// Adds a line for each of the largest parts and one for the rest. The unexplained part always has its own
/// line.
void add_parts(Page& page, const PartList& parts, std::size_t indent);
/// Adds the section on a GPU's footprint at its peak, unless the section on a fatal refusal has listed the
/// same parts.
void add_footprint(Page& page, const DeviceSummary& device);
void add_advice(Page& page, const std::vector<Advice>& advice);

}  // namespace memtally
