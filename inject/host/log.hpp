// Diagnostics. Warnings go to stderr. With MEMTALLY_LOG, they and the details go where it says.
#pragma once

#include <string>

namespace memtally::log {

/// Never from the writer thread, which has no stderr.
void warn(const std::string& message) noexcept;
void detail(const std::string& message) noexcept;

}  // namespace memtally::log
