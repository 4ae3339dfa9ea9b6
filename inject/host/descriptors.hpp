#pragma once

#include <vector>

#include "schema/base/file.hpp"

namespace memtally {

/// Gives the calling thread an empty descriptor table of its own. The host can then neither close what this
/// thread opens nor pass it to a child, and this thread cannot reach the host's files, or CUDA's.
/// Returns false if the kernel refuses.
bool use_private_descriptors();

/// Occupies the lower descriptor numbers for as long as the result lives, so that what is opened meanwhile
/// gets high ones. A host that closes all descriptors reuses the lowest numbers first. A write to one of ours
/// then fails, where it would otherwise land in the host's new file.
std::vector<Descriptor> occupy_low_descriptors();

}  // namespace memtally
