// Starts memtally's own threads, and runs its code safely on the threads of the profiled program.
#pragma once

#include <pthread.h>

#include <cerrno>
#include <cstdint>
#include <functional>

namespace memtally {

/// Starts a detached thread that takes none of the program's signals. `work` must not throw.
void start_thread(const char* name, std::function<void()> work);

/// Runs `work`, which must not throw. If this thread's stack is small, a larger one is taken from the heap
/// for it. Handing the work to another thread could deadlock, because this thread may hold one of the
/// driver's locks.
void run_on_large_stack(const std::function<void()>& work);

/// After this call, is_forked_child() is true in any child of fork(). Such a child has none of memtally's
/// threads, and must leave its parent's files alone.
void watch_for_forks();
bool is_forked_child();

/// The kernel's id of the calling thread.
std::uint32_t thread_id();

/// Held while our code runs on one of the program's threads. It restores errno, and defers pthread
/// cancellation, which would otherwise unwind through the driver from one of our waits.
class ProgramThreadGuard {
 public:
  ProgramThreadGuard() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_); }
  ProgramThreadGuard(const ProgramThreadGuard&) = delete;
  ProgramThreadGuard& operator=(const ProgramThreadGuard&) = delete;
  ~ProgramThreadGuard() {
    pthread_setcancelstate(cancel_state_, nullptr);
    errno = errno_;
  }

 private:
  int errno_ = errno;
  int cancel_state_ = PTHREAD_CANCEL_ENABLE;
};

}  // namespace memtally
