// Counts the allocations, locks and system calls that memtally makes for calls that it has seen before.
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <utility>

#include "tests/programs/scenario.hpp"

extern "C" void* __libc_malloc(std::size_t bytes);  // NOLINT(readability-identifier-naming): glibc's name.

namespace {

thread_local bool is_counting = false;
int uses = 0;
volatile std::sig_atomic_t system_calls = 0;

void count_if_ours(const void* caller) {
  if (!std::exchange(is_counting, false)) return;
  Dl_info module{};
  dladdr(caller, &module);
  if (std::strstr(module.dli_fname, "libmemtally") != nullptr ||
      std::strstr(module.dli_fname, "libunwind") != nullptr)
    ++uses;
  is_counting = true;
}

/// For this thread, all but those that the fake driver needs, and printing and the exit.
void trap_system_calls() {
  std::signal(SIGSYS, [](int) { system_calls = system_calls + 1; });
  std::vector<sock_filter> program{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  for (const unsigned allowed :
       std::array<unsigned, 7>{SYS_sched_yield, SYS_futex, SYS_mprotect, SYS_rt_sigreturn, SYS_write,
                               SYS_exit_group, SYS_madvise}) {
    program.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, allowed, 0, 1));
    program.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  }
  program.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP));
  const sock_fprog filter{static_cast<unsigned short>(program.size()), program.data()};
  insist(
      prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0,
      "seccomp works");
}

}  // namespace

extern "C" [[gnu::visibility("default")]] void* malloc(std::size_t bytes) noexcept {
  count_if_ours(__builtin_return_address(0));
  return __libc_malloc(bytes);
}

extern "C" [[gnu::visibility("default")]] int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  static auto* const lock =
      reinterpret_cast<decltype(&pthread_mutex_lock)>(dlsym(RTLD_NEXT, "pthread_mutex_lock"));
  count_if_ours(__builtin_return_address(0));
  return lock(mutex);
}

SCENARIO(hot_path) {
  start_cuda();
  CUstream stream = new_stream();
  CUfunction kernel = load_kernel("idle");
  CUgraphExec graph = nullptr;
  OK(cuGraphInstantiate(&graph, capture(stream, [&] { launch(kernel, stream); }), 0));
  is_counting = true;
  for (int round = 0; round < 1000; ++round) {
    CUdeviceptr block = 0;
    nvtxRangePushA("round");
    OK(cuMemFree(allocate(kib)));
    OK(cuMemAllocAsync(&block, kib, stream));
    launch(kernel, stream);
    OK(cuGraphLaunch(graph, stream));
    OK(cuMemFreeAsync(block, stream));
    nvtxRangePop();
    if (round != 2) continue;
    mark_line("cold", std::exchange(uses, 0));
    trap_system_calls();
  }
  mark_line("warm", uses);
  mark_line("system", system_calls);
  getppid();
  mark_line("provoked", system_calls);
  _exit(0);
}
