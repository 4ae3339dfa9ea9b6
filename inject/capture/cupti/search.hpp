#pragma once

#include <string>
#include <vector>

#include "inject/host/modules.hpp"

namespace memtally {

inline std::string cupti_file_name(int major) { return "libcupti.so." + std::to_string(major); }

/// Where users have CUPTI, best first. An empty path stands for the loader's own search.
///
/// The copy that the program would load by itself must come first. All releases of one major version share a
/// name, so the one that we load is also the one that a later `import torch` gets, and an older one breaks
/// it.
std::vector<Path> cupti_folders(const std::vector<LoadedModule>& modules);

}  // namespace memtally
