#include "inject/session/current_session.hpp"

#include <unistd.h>

#include <atomic>
#include <cstdlib>

namespace memtally {
namespace {

std::atomic<bool> recording_claimed{false};
std::atomic<Session*> only_session{nullptr};
// This is a plain pointer, because it must outlive static destructors.
const char* folder_at_load = nullptr;

}  // namespace

const char* note_first_folder() { return folder_at_load = ::getcwd(nullptr, 0); }

bool claim_recording() { return !recording_claimed.exchange(true); }

bool is_recording_claimed() { return recording_claimed; }

Session& start_session(bool is_attached) {
  only_session = new Session(folder_at_load != nullptr ? folder_at_load : "/", is_attached);
  return *only_session;
}

void start_recording(CaptureWay way, bool is_attached) {
  watch_for_forks();
  start_session(is_attached).follow_cuda(way);
  // Exit handlers run in reverse order, so this one runs before CUPTI's and the driver's.
  std::atexit([] { shielded("the last records are missing", [] { current_session()->begin_exit(); }); });
}

Session* current_session() { return only_session; }

}  // namespace memtally
