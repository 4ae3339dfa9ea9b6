// The text of `memtally fit`, and what the report and `memtally check` say about the smallest card.
#pragma once

#include "tools/analysis/fit/job_fit.hpp"
#include "tools/output/text/page.hpp"

namespace memtally {

/// "needs 20.1 GiB", "needs at least 20.1 GiB" or "needs between 14.0 GiB and 27.2 GiB"
std::string need_of(const Fit& fit);
/// Returns a sentence about the setting that would make a job fit or need less, or "".
std::string better_setting_of(const Fit& fit);
/// Returns the fit's notes, and one on any growth, since the figures then hold only for a run of the recorded
/// length.
std::vector<std::string> notes_on(const JobFit::Member& member);

std::string render_fit(const JobSummary& job, std::optional<std::uint64_t> card, const Style& style);

/// Adds the last sections of a report: the smallest card, and what to change.
void add_fit_summary(Page& page, const ProcessSummary& process);

}  // namespace memtally
