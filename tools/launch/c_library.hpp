#pragma once

#include <map>
#include <string>
#include <vector>

#include "tools/launch/target.hpp"

namespace memtally {

/// Returns the addresses that functions of the C library have in a process, and throws if one is missing. The
/// process must be stopped, so that it cannot start another program meanwhile.
std::map<std::string, long> c_library_functions(const Target& target, const std::vector<std::string>& names);

}  // namespace memtally
