// Puts a finished recording in its place.
#pragma once

#include <vector>

#include "tools/input.hpp"

namespace memtally {

/// Writes one file that holds all of `inputs`, and that appears whole or not at all.
void merge_inputs(Inputs& inputs, const Path& output, bool replace);
/// Moves a finished file to `output`.
void publish(const Path& finished, const Path& output, bool replace);
/// Throws unless a recording may be written to `output`. Only a recording at rest is ever replaced.
void check_output(const Path& output, bool replace);

}  // namespace memtally
