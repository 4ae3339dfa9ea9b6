#pragma once

#include "tools/analysis/budget.hpp"
#include "tools/analysis/difference.hpp"
#include "tools/analysis/leaks.hpp"
#include "tools/analysis/named_stacks.hpp"
#include "tools/output/text_sink.hpp"

namespace memtally {

/// Lists of sites hold at most `top`.
void write_leaks_json(const JobSummary& job, const Leaks& leaks, std::size_t top, const TextSink& sink);
void write_verdict_json(const JobSummary& job, const Verdict& verdict, const TextSink& sink);
void write_difference_json(const JobSummary& before, const JobSummary& after, const Difference& difference,
                           std::size_t top, const TextSink& sink);
void write_stacks_json(const std::vector<NamedStack>& stacks, const TextSink& sink);

}  // namespace memtally
