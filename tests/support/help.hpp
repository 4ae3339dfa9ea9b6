// What --help prints, read as a user reads it.
#pragma once

#include <set>

#include "tests/support/workspace.hpp"

/// That of memtally itself stands under "".
const std::map<std::string, std::string>& help_by_command();
/// Every spelling of those that it lists.
std::set<std::string> options_in(const std::string& help);
