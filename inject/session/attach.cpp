// The way into the library that `memtally attach` takes, through a debugger.
#include "schema/base/attach.hpp"

#include <cstdlib>
#include <thread>

#include "inject/session/current_session.hpp"
#include "inject/session/lease.hpp"

namespace memtally {
namespace {

std::atomic<bool> was_attached{false};
std::atomic<bool> is_attaching{false};

constexpr std::chrono::milliseconds look_interval{20};

/// Holds the exit up for a while, so that the driver is not shut down under a CUPTI that is just starting.
void wait_for_attach() {
  const auto deadline = std::chrono::steady_clock::now() + lease_timeout;
  while (is_attaching && !is_forked_child() && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(look_interval);
}

void record_for_lease(Lease lease) {
  shielded("nothing is recorded", [] { start_recording(CaptureWay::cupti, true); });
  is_attaching = false;
  Session* session = current_session();
  if (session == nullptr) return;
  while (!lease.has_ended() && session->is_recording()) std::this_thread::sleep_for(look_interval);
  session->detach();
}

/// The command waits until no thread is named memtally-attach. CUPTI starts threads that stay for good and
/// inherit the name of their starter, so the work is done by a thread with another name.
void stand_for_recording(const Lease& lease) {
  std::thread([&] {
    pthread_setname_np(pthread_self(), "memtally-cupti");
    shielded("the recording is unfinished", [&] { record_for_lease(lease); });
  }).join();
}

/// This runs on a thread that a debugger has borrowed, and so leaves all that it can to one of its own.
AttachAnswer attach(const Path& lease_path) {
  if (was_attached) return AttachAnswer::was_attached;
  if (!has_cuda_started()) return AttachAnswer::no_cuda;
  const Lease lease(lease_path);
  auto variables = lease.variables();
  if (!claim_recording()) return AttachAnswer::is_recorded;
  was_attached = is_attaching = true;
  watch_for_forks();
  std::atexit(wait_for_attach);
  override_environment(std::move(variables));
  start_thread("memtally-attach",
               [lease] { shielded("nothing is recorded", [&] { stand_for_recording(lease); }); });
  return AttachAnswer::started;
}

}  // namespace
}  // namespace memtally

extern "C" __attribute__((visibility("default"))) int memtally_attach(const char* lease_path) {
  using namespace memtally;
  const ProgramThreadGuard guard;
  try {
    return static_cast<int>(attach(lease_path));
  } catch (const std::exception&) {
    // The command says so. The program's stderr is not ours to write to.
    return static_cast<int>(AttachAnswer::failed);
  }
}
