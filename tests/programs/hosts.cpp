// Programs that make life hard for a guest.
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <set>
#include <stdexcept>
#include <thread>

#include "tests/programs/scenario.hpp"

/// In static_runtime.cpp, which is built without debug information, as CUDA's static runtime is.
extern "C" int cudaMalloc(CUdeviceptr* pointer, std::size_t bytes);
extern "C" int cudaFree(CUdeviceptr pointer);

/// The host has a SQLite of its own, which it exports. memtally must never reach it.
extern "C" [[gnu::visibility("default")]] int sqlite3_open_v2() {
  insist(false, "the host's SQLite is left alone");
  return 1;
}

namespace {

std::set<int> open_descriptors() {
  std::set<int> open;
  for (int fd = 0; fd < 1024; ++fd) {
    if (fcntl(fd, F_GETFD) != -1) open.insert(fd);
  }
  return open;
}

// NOLINTNEXTLINE(misc-no-recursion): a deep stack is the point.
[[gnu::noinline]] void allocate_at_depth(int depth) {
  if (depth == 0) allocate(kib);
  if (depth > 0) allocate_at_depth(depth - 1);
  asm volatile("");  // No tail call.
}

[[gnu::always_inline]] inline void inlined_helper(std::size_t bytes) {
  CUdeviceptr pointer = 0;
  MARK_LINE("helper"), OK(cuMemAlloc(&pointer, bytes));
}

}  // namespace

namespace solver {

[[gnu::noinline]] void make_grid(std::size_t bytes) { MARK_LINE("make_grid"), inlined_helper(bytes); }

}  // namespace solver

SCENARIO(sites) {
  start_cuda();
  MARK_LINE("caller"), solver::make_grid(std::size_t{8} * mib + arguments.size());
  CUdeviceptr pointer = 0;
  for (std::size_t i = arguments.size(); i < 3; ++i) MARK_LINE("loop"), OK(cuMemAlloc(&pointer, mib));
  OK(cuMemFree(pointer));
  allocate(kib);
}

SCENARIO(static_runtime) {
  start_cuda();
  CUdeviceptr pointer = 0;
  MARK_LINE("allocation"), insist(cudaMalloc(&pointer, 32) == 0, "cudaMalloc");
  MARK_LINE("free"), insist(cudaFree(pointer) == 0, "cudaFree");
}

SCENARIO(deep_stack) {
  start_cuda();
  allocate_at_depth(1000);
}

// It closes all but the standard descriptors and gives their numbers to files of its own, which must stay as
// they are. Only on the fake: the real driver needs its descriptors.
SCENARIO(close_all) {
  const std::set<int> own = open_descriptors();
  start_cuda();
  allocate(mib);
  constexpr int files = 32;
  // Only a write that is under way during the closing would show this fault, so its cause is tested.
  for (const int fd : open_descriptors())
    insist(own.contains(fd) || fd >= 3 + files, "no number that is about to be reused is memtally's", fd);
  for (int fd = 3; fd < 1024; ++fd) close(fd);
  for (int i = 0; i < files; ++i) {
    const int fd = open(("own" + std::to_string(i)).c_str(), O_RDWR | O_CREAT, 0600);
    insist(pwrite(fd, "data", 4, 0) == 4, "the file is written");
  }
  std::thread([context = start_cuda()] {
    OK(cuCtxSetCurrent(context));
    allocate_at_depth(200);
  }).join();
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
  for (int fd = 3; fd < 3 + files; ++fd) {
    struct stat status {};
    insist(fstat(fd, &status) == 0 && status.st_size == 4 && lseek(fd, 0, SEEK_CUR) == 0,
           "the file is untouched", fd);
  }
}

// Only on the fake.
SCENARIO(unseen_context) {
  OK(cuInit(0));
  reinterpret_cast<void (*)()>(symbol_named("fake_start_context_unseen"))();
  allocate(mib);
  OK(cuDevicePrimaryCtxReset(0));
}

// Only on the fake, which itself leaves no trace either.
SCENARIO(unnoticed) {
  const std::set<int> descriptors = open_descriptors();
  start_cuda();
  errno = EDOM;
  OK(cuMemFree(allocate(kib)));
  insist(errno == EDOM, "errno is kept", errno);
  insist(open_descriptors() == descriptors, "no descriptor is left open");
  // Whoever asks for one of these later would get the copy that is loaded, and not their own.
  for (const char* name : {"libunwind.so.8", "liblzma.so.5", "libz.so.1"})
    insist(dlopen(name, RTLD_LAZY | RTLD_NOLOAD) == nullptr, "no library's name is taken");
  for (int signal = 1; signal < SIGRTMIN - 2; ++signal) {
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    insist(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN, "no handler is set", signal);
  }
  // A signal that this thread blocks must wait for it, and not be taken by one of memtally's.
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  kill(getpid(), SIGUSR1);
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  insist(sigwaitinfo(&signals, nullptr) == SIGUSR1, "the signal waits");
  try {
    throw std::runtime_error("exceptions still work");
  } catch (const std::runtime_error& error) {
    std::puts(error.what());
  }
}

SCENARIO(change_directory) {
  std::filesystem::create_directories("before/after");
  if (!arguments.empty()) std::filesystem::current_path("before");
  start_cuda();
  allocate(mib);
  std::filesystem::current_path("/");
  allocate(mib);
}

SCENARIO(small_stack) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  insist(pthread_attr_setstacksize(&attributes, 64 * kib) == 0, "the stack size is set");
  const auto work = [](void*) -> void* {
    start_cuda();
    launch(load_kernel("touch"), nullptr);
    OK(cuMemFree(allocate(mib)));
    return nullptr;
  };
  pthread_t thread{};
  insist(pthread_create(&thread, &attributes, work, nullptr) == 0, "the thread starts");
  pthread_join(thread, nullptr);
}

// No file may grow past the argument, in KiB: to a writer, that is a full disk.
SCENARIO(limited_files) {
  const rlim_t bytes = std::stoul(arguments.at(0)) * kib;
  const rlimit limit{bytes, bytes};
  setrlimit(RLIMIT_FSIZE, &limit);
  start_cuda();
  for (int i = 0; i < 50000; ++i) OK(cuMemFree(allocate(kib)));
  std::puts("done");
}
