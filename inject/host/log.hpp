// Diagnostics. Warnings go to stderr. If MEMTALLY_LOG is set, warnings and details both go where it says.
#pragma once

#include <string>

namespace memtally::log {

/// This must not be called from the writer thread, which has no stderr.
void warn(const std::string& message) noexcept;
void detail(const std::string& message) noexcept;

}  // namespace memtally::log
