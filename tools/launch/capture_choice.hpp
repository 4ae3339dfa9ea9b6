// Chooses how the calls of a job are captured, and sets the job's environment up for that.
#pragma once

#include <optional>

#include "schema/base/settings.hpp"
#include "tools/launch/child.hpp"

namespace memtally {

/// Returns the variables with which a job records to `output_pattern`. Unless a way is `chosen`, that is
/// CUPTI, and direct capture takes its place where it is missing or taken. The user is told of that.
Variables recording_variables(std::optional<CaptureWay> chosen, const std::vector<std::string>& command,
                              const Path& output_pattern);

}  // namespace memtally
