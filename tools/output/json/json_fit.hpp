#pragma once

#include "tools/analysis/fit/job_fit.hpp"
#include "tools/output/json/json_writer.hpp"

namespace memtally {

/// Writes the members that describe one process on one GPU, except its savings.
void write_fit_members(JsonWriter& out, const JobFit::Member& member);
void write_savings(JsonWriter& out, const Fit& fit);

void write_fit_json(const JobSummary& job, std::optional<std::uint64_t> card, const TextSink& sink);

}  // namespace memtally
