#pragma once

#include <functional>

#include "schema/base/file.hpp"

namespace memtally {

/// Makes a recording of a snapshot of PyTorch's memory, and returns its path. `advance` is told the share of
/// the work that is done.
Path convert_snapshot(const Path& file, const Path& recording, const std::function<void(double)>& advance);

}  // namespace memtally
