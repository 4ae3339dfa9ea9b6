// Puts into words what a change to the program would save. All results are safe for a terminal.
#pragma once

#include "tools/analysis/fit/answers.hpp"
#include "tools/output/text/page.hpp"

namespace memtally {

/// "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True". It keeps the settings that the job had already.
std::string setting_assignment(const Fit& fit, const std::string& setting);

struct SavingWords {
  std::string change;  ///< This is a sentence that says what to do.
  std::string method;  ///< This is a sentence that says how the saving was worked out.
};
SavingWords words_for(const Saving& saving, const Fit& fit);

/// Adds the section "What to change", unless there is nothing to say.
void add_savings(Page& page, const Fit& fit, const std::string& where);

}  // namespace memtally
