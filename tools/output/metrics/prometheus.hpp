// A job's figures in Prometheus's text format. docs/monitoring.md lists the metrics.
#pragma once

#include "tools/analysis/summary.hpp"

namespace memtally {

inline constexpr const char* prometheus_content_type = "text/plain; version=0.0.4; charset=utf-8";

/// `top` bounds the lines that are named for each process, GPU and layer. The job must be summarised with
/// Sites::all.
std::string render_metrics(const JobSummary& job, std::size_t top);
/// Returns what a server answers while its recordings cannot be read.
std::string render_no_metrics();

}  // namespace memtally
