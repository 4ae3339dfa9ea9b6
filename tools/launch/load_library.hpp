#pragma once

#include "schema/base/attach.hpp"
#include "tools/launch/target.hpp"

namespace memtally {

/// Has a debugger load the library into a running process and call memtally_attach(), and returns its answer.
/// Throws, with the reason, if it cannot. The process runs on in either case.
AttachAnswer load_library(const Target& target, const Path& debugger, const Path& library, const Path& lease);

}  // namespace memtally
