// Jobs of several processes.
#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <fstream>
#include <thread>

#include "tests/programs/scenario.hpp"

namespace {

struct Exports {
  CUipcMemHandle ipc;
  CUmemPoolPtrExportData pooled;
  int handle_fd;
  int pool_fd;
};

void* as_handle(int fd) {
  return reinterpret_cast<void*>(static_cast<std::intptr_t>(fd));  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

SCENARIO(exporter) {
  constexpr auto by_descriptor = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  start_cuda();
  Exports exports{};
  OK(cuIpcGetMemHandle(&exports.ipc, allocate(3 * mib + 5)));

  CUmemAllocationProp properties = handle_properties();
  properties.requestedHandleTypes = by_descriptor;
  CUmemGenericAllocationHandle handle = 0;
  OK(cuMemCreate(&handle, 8 * mib, &properties, 0));
  OK(cuMemExportToShareableHandle(&exports.handle_fd, handle, by_descriptor, 0));

  CUmemPoolProps shared_pool = pool_properties();
  shared_pool.handleTypes = by_descriptor;
  CUmemoryPool pool = nullptr;
  CUdeviceptr pooled = 0;
  OK(cuMemPoolCreate(&pool, &shared_pool));
  OK(cuMemPoolExportToShareableHandle(&exports.pool_fd, pool, by_descriptor, 0));
  OK(cuMemAllocFromPoolAsync(&pooled, 2 * mib, pool, nullptr));
  OK(cuCtxSynchronize());
  OK(cuMemPoolExportPointer(&exports.pooled, pooled));

  std::ofstream("exports").write(reinterpret_cast<const char*>(&exports), sizeof exports);
  for (const int fd : {exports.handle_fd, exports.pool_fd}) fcntl(fd, F_SETFD, 0);
  const pid_t child = fork();
  if (child == 0) become({"importer"});
  reap(child);
}

SCENARIO(importer) {
  constexpr auto by_descriptor = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  start_cuda();
  Exports exports{};
  std::ifstream("exports").read(reinterpret_cast<char*>(&exports), sizeof exports);

  // Opened twice and closed once, it is still open.
  CUdeviceptr opened = 0;
  OK(cuIpcOpenMemHandle(&opened, exports.ipc, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
  OK(cuIpcOpenMemHandle(&opened, exports.ipc, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
  OK(cuIpcCloseMemHandle(opened));

  CUmemGenericAllocationHandle handle = 0;
  CUdeviceptr range = 0;
  OK(cuMemImportFromShareableHandle(&handle, as_handle(exports.handle_fd), by_descriptor));
  OK(cuMemAddressReserve(&range, 8 * mib, 0, 0, 0));
  OK(cuMemMap(range, 8 * mib, 0, handle, 0));

  CUmemoryPool pool = nullptr;
  CUdeviceptr pooled = 0;
  OK(cuMemPoolImportFromShareableHandle(&pool, as_handle(exports.pool_fd), by_descriptor, 0));
  OK(cuMemPoolImportPointer(&pooled, pool, &exports.pooled));

  OK(cuMemFreeAsync(pooled, nullptr));
  OK(cuMemRelease(handle));
  OK(cuMemUnmap(range, 8 * mib));
  OK(cuIpcCloseMemHandle(opened));
  allocate(mib);
}

// hold MIB [FILE_TO_MAKE [FILE_TO_WAIT_FOR...]]
SCENARIO(hold) {
  start_cuda();
  allocate(std::stoul(arguments.at(0)) * mib);
  if (arguments.size() > 1) std::ofstream(arguments[1]).put('\n');
  for (std::size_t i = 2; i < arguments.size(); ++i) wait_for_file(arguments[i]);
}

// Both take their block, and only then leave, without a word to the recording.
SCENARIO(overlap_and_vanish) {
  const pid_t child = fork();
  start_cuda();
  if (child != 0) wait_for_file("first");
  allocate(child == 0 ? 2 * mib : 4 * mib);
  std::ofstream(child == 0 ? "first" : "second").put('\n');
  if (child != 0) return reap(child);
  wait_for_file("second");
  _exit(0);
}

// Counts the SIGUSR1 that it gets. It waits for one, and then for the file "go".
SCENARIO(count_signals) {
  static volatile std::sig_atomic_t count = 0;
  std::signal(SIGUSR1, [](int) { count = count + 1; });
  std::ofstream("ready").put('\n');
  while (count == 0) std::this_thread::yield();
  wait_for_file("go");
  std::printf("%d\n", count);
}

SCENARIO(fork_before_cuda) {
  const pid_t child = fork();
  start_cuda();
  allocate(child == 0 ? 2 * mib : 4 * mib);
  if (child != 0) reap(child);
}

SCENARIO(fork_after_cuda) {
  start_cuda();
  const CUdeviceptr pointer = allocate(4 * mib);
  const pid_t child = fork();
  if (child == 0) {
    // The real driver refuses a forked child; the fake goes on, and calls back.
    CUdeviceptr childs = 0;
    cuMemAlloc(&childs, 64 * mib);
    std::exit(0);
  }
  reap(child);
  allocate(mib);
  OK(cuMemFree(pointer));
}

// worker_pool WORKERS: they run two at a time, take 1 MiB each, and leave by _exit as Python's do.
SCENARIO(worker_pool) {
  const auto start_worker = [] {
    const pid_t child = fork();
    if (child != 0) return child;
    start_cuda();
    allocate(mib);
    _exit(0);
  };
  for (int started = 0; started < std::stoi(arguments.at(0)); started += 2) {
    for (const pid_t worker : {start_worker(), start_worker()}) reap(worker);
  }
}

// Takes and frees blocks of 1 KiB until there is a file "go", prints how many, and kills itself.
SCENARIO(churn_until_go) {
  constexpr int blocks_between_looks = 1000;
  start_cuda();
  std::ofstream("ready").put('\n');
  int blocks = 0;
  for (; access("go", F_OK) != 0; blocks += blocks_between_looks) {
    for (int i = 0; i < blocks_between_looks; ++i) OK(cuMemFree(allocate(kib)));
  }
  std::printf("blocks %d\n", blocks);
  std::fflush(stdout);
  std::raise(SIGKILL);
}

// Takes a block before "ready", and another after "go".
SCENARIO(allocate_around_pause) {
  start_cuda();
  allocate(mib);
  std::ofstream("ready").put('\n');
  wait_for_file("go");
  allocate(mib);
}

SCENARIO(ending_with_a_context) {
  start_cuda();
  std::exit(1);
}
