#pragma once

#include "tools/analysis/summary.hpp"
#include "tools/output/text/page.hpp"

namespace memtally {

/// "context, created at app.cpp:75 in main"
std::string part_title(Page& page, const PartSummary& part);
/// An amount that may be negative, with ~ before an estimate.
std::string part_bytes(std::int64_t bytes, bool estimated);
/// A line for each of the largest parts and one for the rest. What is unexplained keeps its own.
void add_parts(Page& page, const PartList& parts, std::size_t indent);
/// The section on a GPU's footprint at its peak, unless that on running out of memory has said it all.
void add_footprint(Page& page, const DeviceSummary& device);
void add_advice(Page& page, const std::vector<Advice>& advice);

}  // namespace memtally
