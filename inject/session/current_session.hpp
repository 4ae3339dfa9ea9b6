// A process has at most one Session in its life, whichever way into the library comes first.
#pragma once

#include "inject/host/log.hpp"
#include "inject/session/session.hpp"

namespace memtally {

/// Runs `work` on one of the program's threads. An exception becomes a warning that starts with
/// `consequence`.
template <class Work>
void shielded(const char* consequence, Work work) noexcept {
  const ProgramThreadGuard guard;
  try {
    work();
  } catch (const std::exception& error) {
    log::warn(std::string(consequence) + ": " + error.what());
  }
}

/// Remembers the working directory, from which a relative output path is taken, and returns it or null.
const char* note_first_folder();

/// Returns whether the program has initialised the driver, without doing so.
bool has_cuda_started();

/// Returns true for the first caller, who is then to start the session.
bool claim_recording();
bool is_recording_claimed();

/// Creates the session and its files, and throws if that fails.
Session& start_session(bool is_attached);
/// Does the same, and has it follow CUDA until the exit.
void start_recording(CaptureWay way, bool is_attached);
/// Returns null until there is one.
Session* current_session();

/// Begins a measurement at once or, if no session follows CUDA yet, as soon as one does.
void begin_measurement(std::uint64_t id);
/// Throws, with the reason, if its figures are not known.
Measurement end_measurement(std::uint64_t id);

}  // namespace memtally
