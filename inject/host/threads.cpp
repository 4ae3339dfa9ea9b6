#include "inject/host/threads.hpp"

#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <memory>

#include "schema/base/error.hpp"
#include "schema/base/signal_block.hpp"

namespace memtally {
namespace {

using Work = std::function<void()>;

// The host may have made the default small, and SQLite needs more.
constexpr std::size_t stack_bytes = std::size_t{8} << 20U;

// This is enough for NVML, whose calls overflow a stack of 64 KiB.
constexpr std::size_t large_stack_bytes = std::size_t{512} << 10U;

// Written only while the child has one thread.
bool forked = false;

bool has_small_stack() {
  pthread_attr_t attributes;
  std::size_t size = large_stack_bytes;
  // The main thread is not asked about, because that is slow and its stack grows on demand.
  if (thread_id() != static_cast<std::uint32_t>(::getpid()) &&
      pthread_getattr_np(pthread_self(), &attributes) == 0) {
    pthread_attr_getstacksize(&attributes, &size);
    pthread_attr_destroy(&attributes);
  }
  return size < large_stack_bytes;
}

}  // namespace

void start_thread(const char* name, Work work) {
  auto task = std::make_unique<Work>([name, body = std::move(work)] {
    pthread_setname_np(pthread_self(), name);
    body();
  });
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_attr_setstacksize(&attributes, stack_bytes);

  const auto block = SignalBlock::of_all();
  pthread_t thread{};
  const int error = pthread_create(
      &thread, &attributes,
      [](void* data) -> void* {
        (*std::unique_ptr<Work>(static_cast<Work*>(data)))();
        return nullptr;
      },
      task.get());
  pthread_attr_destroy(&attributes);

  if (error != 0) throw_errno("cannot start a thread", error);
  [[maybe_unused]] const Work* owned_by_the_thread = task.release();
}

void run_on_large_stack(const Work& work) {
  thread_local const bool is_small = has_small_stack();
  if (!is_small) return work();
  struct SpareStack {
    ucontext_t caller;
    ucontext_t callee;
    std::array<std::byte, large_stack_bytes> stack;
  };
  thread_local const Work* pending = nullptr;
  const auto spare = std::make_unique_for_overwrite<SpareStack>();
  ::getcontext(&spare->callee);
  spare->callee.uc_stack = {spare->stack.data(), 0, spare->stack.size()};
  spare->callee.uc_link = &spare->caller;
  ::makecontext(
      &spare->callee, [] { (*pending)(); }, 0);
  pending = &work;
  ::swapcontext(&spare->caller, &spare->callee);
  pending = nullptr;
}

void watch_for_forks() {
  pthread_atfork(nullptr, nullptr, [] { forked = true; });
}

bool is_forked_child() { return forked; }

std::uint32_t thread_id() {
  thread_local const auto id = static_cast<std::uint32_t>(::syscall(SYS_gettid));
  return id;
}

}  // namespace memtally
