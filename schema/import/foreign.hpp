// Reads the files of nvprof, Nsight Systems and PyTorch, by replaying them through the writer.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "schema/base/file.hpp"

namespace memtally {

/// Returns the name of the tool that made a file, if its content shows it to be one of those.
std::optional<std::string> foreign_tool(const Path& file);

/// Makes a recording in `folder` for each process. `advance` is told the share of the work that is done.
std::vector<Path> convert_foreign(const Path& file, const Path& folder,
                                  const std::function<void(double)>& advance);

}  // namespace memtally
