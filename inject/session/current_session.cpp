#include "inject/session/current_session.hpp"

#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <set>

namespace memtally {
namespace {

std::atomic<bool> recording_claimed{false};
std::atomic<Session*> only_session{nullptr};
// This is a plain pointer, because it must outlive static destructors.
const char* folder_at_load = nullptr;

/// The measurements that began before CUDA did. This is never destroyed.
struct EarlyMeasurements {
  std::mutex mutex;
  std::set<std::uint64_t> ids;
  bool have_begun = false;
};

EarlyMeasurements& early_measurements() {
  static auto* const early = new EarlyMeasurements;
  return *early;
}

void begin_early_measurements(Session& session) {
  EarlyMeasurements& early = early_measurements();
  const std::scoped_lock lock(early.mutex);
  for (const std::uint64_t id : early.ids) session.begin_measurement(id);
  early.have_begun = true;
}

}  // namespace

const char* note_first_folder() { return folder_at_load = ::getcwd(nullptr, 0); }

bool has_cuda_started() {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  decltype(&cuCtxGetCurrent) current_context = nullptr;
  CUcontext context = nullptr;
  if (driver == nullptr || !bind_function(current_context, driver, "cuCtxGetCurrent")) return false;
  const CUresult result = current_context(&context);
  return result != CUDA_ERROR_NOT_INITIALIZED && result != CUDA_ERROR_DEINITIALIZED &&
         result != CUDA_ERROR_STUB_LIBRARY;
}

bool claim_recording() { return !recording_claimed.exchange(true); }

bool is_recording_claimed() { return recording_claimed; }

Session& start_session(bool is_attached) {
  only_session = new Session(folder_at_load != nullptr ? folder_at_load : "/", is_attached);
  return *only_session;
}

void start_recording(CaptureWay way, bool is_attached) {
  watch_for_forks();
  start_session(is_attached).follow_cuda(way);
  begin_early_measurements(*current_session());
  // Exit handlers run in reverse order, so this one runs before CUPTI's and the driver's.
  std::atexit([] { shielded("the last records are missing", [] { current_session()->begin_exit(); }); });
}

Session* current_session() { return only_session; }

void begin_measurement(std::uint64_t id) {
  if (is_forked_child()) return;
  EarlyMeasurements& early = early_measurements();
  const std::scoped_lock lock(early.mutex);
  if (early.have_begun) {
    current_session()->begin_measurement(id);
  } else {
    early.ids.insert(id);
  }
}

Measurement end_measurement(std::uint64_t id) {
  if (is_forked_child()) throw Error("this process was forked from one that had started CUDA");
  EarlyMeasurements& early = early_measurements();
  std::unique_lock lock(early.mutex);
  early.ids.erase(id);
  if (early.have_begun) {
    lock.unlock();
    return current_session()->end_measurement(id);
  }
  if (is_recording_claimed()) throw Error("the recording could not be started");
  throw Error(has_cuda_started() ? "CUDA started without memtally, as it does under another tool"
                                 : "this process has not started CUDA, or has no GPU");
}

}  // namespace memtally
