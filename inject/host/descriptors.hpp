#pragma once

namespace memtally {

/// Gives the calling thread an empty descriptor table of its own. The host can then neither close what this
/// thread opens nor pass it to a child, and this thread cannot reach the host's files, or CUDA's.
/// Returns false if the kernel refuses.
bool use_private_descriptors();

}  // namespace memtally
