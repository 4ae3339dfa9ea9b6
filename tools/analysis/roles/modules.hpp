// Divides the blocks at the peak among the modules of PyTorch's models.
#pragma once

#include <span>

#include "tools/analysis/roles/classifier.hpp"

namespace memtally {

/// Returns nothing if the recording names no module. `text_of` gives the path behind a label.
std::vector<ModuleShare> module_shares(std::span<const TracedBlock> blocks, const RoleClassifier& classifier,
                                       const std::function<std::string(TextId)>& text_of);

/// Returns the modules that together say most about where the memory is: large ones are replaced by their
/// submodules. None of the result lies within another, and the largest comes first.
std::vector<const ModuleShare*> telling_modules(const std::vector<ModuleShare>& modules);

}  // namespace memtally
