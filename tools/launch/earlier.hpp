// Keeps the recording that `memtally run --force` replaces, until there is a new one with figures.
//
// A run's recording is its output file, its parts folder, or both. They wait as OUTPUT.earlier and
// OUTPUT.earlier.parts, so that every command reads them by the name OUTPUT.earlier.
#pragma once

#include "schema/base/permissions.hpp"

namespace memtally {

/// Returns whether there is an output file, a side file of one, or a parts folder.
bool has_run(const Path& output);
/// Returns whether that run allocated any memory, or else succeeded without.
bool has_figures(const Path& output);
/// Returns the permissions that a new recording of this name inherits, if it replaces one.
std::optional<Permissions> permissions_to_keep(const Path& output);

/// Throws, having changed nothing, if the run cannot be set aside, as when it is still recording.
void check_can_set_aside(const Path& output);
/// Renames the run to OUTPUT.earlier, and returns true if it did. A run without figures never replaces an
/// earlier one, and is removed instead.
bool set_aside(const Path& output);
/// Undoes set_aside().
void restore_earlier(const Path& output);
void remove_run(const Path& output);

}  // namespace memtally
