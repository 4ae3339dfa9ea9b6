// Being a guest among the host's threads.
#pragma once

#include <pthread.h>

#include <cerrno>
#include <cstdint>
#include <functional>

namespace memtally {

/// Starts a detached thread that takes none of the host's signals. `work` must not throw.
void start_thread(const char* name, std::function<void()> work);

/// Runs `work`, which must not throw, on a stack from the heap if this thread's is small. Another thread
/// would not do: it could wait for ever for a lock of the driver's that this one holds.
void run_on_roomy_stack(const std::function<void()>& work);

/// From this call on, a child of fork() knows itself. It has none of our threads, and must leave our files
/// alone.
void watch_for_forks();
bool is_forked_child();

/// The kernel's id of the calling thread.
std::uint32_t thread_id();

/// Held while our code runs on a thread of the host's. It keeps errno, and puts off a cancellation, which
/// would otherwise unwind through the driver from one of our waits.
class HostThreadGuard {
 public:
  HostThreadGuard() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_); }
  HostThreadGuard(const HostThreadGuard&) = delete;
  HostThreadGuard& operator=(const HostThreadGuard&) = delete;
  ~HostThreadGuard() {
    pthread_setcancelstate(cancel_state_, nullptr);
    errno = errno_;
  }

 private:
  int errno_ = errno;
  int cancel_state_ = PTHREAD_CANCEL_ENABLE;
};

}  // namespace memtally
