// Puts a finished recording in its place.
#pragma once

#include <vector>

#include "tools/open/draft.hpp"
#include "tools/open/input.hpp"

namespace memtally {

/// Fills a new draft with all of `inputs`, ready to be published.
void merge_inputs(Inputs& inputs, const Draft& draft);
/// Moves a finished file to `output`.
void publish(const Path& finished, const Path& output, bool replace);
/// Throws unless a recording may be written to `output`. Only a recording that no process is writing is ever
/// replaced.
void check_output(const Path& output, bool replace);

}  // namespace memtally
