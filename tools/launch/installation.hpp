#pragma once

#include "tools/launch/child.hpp"

namespace memtally {

/// Returns the path of the libmemtally.so that was installed with this command.
Path library_path();
/// Returns the environment variables that make the CUDA driver load the library.
Variables injection_variables(const Path& output_pattern);

}  // namespace memtally
