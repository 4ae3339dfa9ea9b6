// How `memtally attach` and the library agree.
//
// The command writes a lease: a file with the variables to record by, each as a line NAME=VALUE that ends in
// a null byte. It has a debugger call memtally_attach() with that file's path, and then renews the file's
// time for as long as it wants the recording. So the recording ends even if the command is killed.
#pragma once

#include <chrono>

namespace memtally {

inline constexpr std::chrono::seconds lease_timeout{10};

enum class AttachAnswer : int { started, is_recorded, was_attached, no_cuda, failed };

}  // namespace memtally

/// Starts a thread that records the process, and returns an AttachAnswer without waiting for it.
extern "C" int memtally_attach(const char* lease_path);
