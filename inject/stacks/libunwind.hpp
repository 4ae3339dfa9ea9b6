// Loads libunwind, and makes it safe to use inside another program.
#pragma once

namespace memtally {

/// The type of unw_backtrace.
using Backtrace = int (*)(void** addresses, int room);

/// Returns libunwind's unw_backtrace, or null if the library is missing or cannot be made safe.
Backtrace load_libunwind();

}  // namespace memtally
