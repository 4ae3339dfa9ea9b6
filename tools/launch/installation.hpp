#pragma once

#include "tools/launch/child.hpp"

namespace memtally {

/// Where the library is that belongs to this command.
Path library_path();
/// The variables that make the driver load it.
Variables injection_variables(const Path& output_pattern);

}  // namespace memtally
