#pragma once

#include "tools/analysis/summary.hpp"
#include "tools/output/text_sink.hpp"

namespace memtally {

/// Lists of sites hold at most `top`.
void write_report_json(const JobSummary& job, std::size_t top, const TextSink& sink);

}  // namespace memtally
