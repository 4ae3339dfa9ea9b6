#include "inject/host/threads.hpp"

#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <memory>

#include "schema/error.hpp"

namespace memtally {
namespace {

using Work = std::function<void()>;

// The host may have made the default small, and SQLite needs more.
constexpr std::size_t stack_bytes = std::size_t{8} << 20U;

constexpr std::size_t roomy_stack = std::size_t{512} << 10U;

// Written only while the child has one thread.
bool forked = false;

bool has_small_stack() {
  pthread_attr_t attributes;
  std::size_t size = roomy_stack;
  // For the first thread the question is a slow one, and its stack grows.
  if (thread_id() != static_cast<std::uint32_t>(::getpid()) &&
      pthread_getattr_np(pthread_self(), &attributes) == 0) {
    pthread_attr_getstacksize(&attributes, &size);
    pthread_attr_destroy(&attributes);
  }
  return size < roomy_stack;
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

  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread{};
  const int error = pthread_create(
      &thread, &attributes,
      [](void* data) -> void* {
        (*std::unique_ptr<Work>(static_cast<Work*>(data)))();
        return nullptr;
      },
      task.get());
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  pthread_attr_destroy(&attributes);

  if (error != 0) throw_errno("cannot start a thread", error);
  [[maybe_unused]] const Work* owned_by_the_thread = task.release();
}

void run_on_roomy_stack(const Work& work) {
  thread_local const bool is_small = has_small_stack();
  if (!is_small) return work();
  struct Aside {
    ucontext_t caller;
    ucontext_t callee;
    std::array<std::byte, roomy_stack> stack;
  };
  thread_local const Work* pending = nullptr;
  const auto aside = std::make_unique_for_overwrite<Aside>();
  ::getcontext(&aside->callee);
  aside->callee.uc_stack = {aside->stack.data(), 0, aside->stack.size()};
  aside->callee.uc_link = &aside->caller;
  ::makecontext(
      &aside->callee, [] { (*pending)(); }, 0);
  pending = &work;
  ::swapcontext(&aside->caller, &aside->callee);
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
