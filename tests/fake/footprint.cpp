// What the fake driver charges, with the sizes of an H100 under driver 580.
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "tests/fake/driver.hpp"

using namespace fake;

namespace {

constexpr int processors = 132;
constexpr int threads_per_processor = 2048;
constexpr std::uint64_t local_memory_base = 150 * mib;
/// What each process takes that NVML does not charge it.
constexpr std::uint64_t uncharged = 8 * mib;

std::filesystem::path shared_folder() {
  static const char* const folder = std::getenv("FAKE_CUDA_SHARED");
  return folder != nullptr ? folder : "";
}

int gpu_of(int device) { return state().visible.at(static_cast<std::size_t>(device)); }

/// With no system call, so that a test can count memtally's.
pid_t own_pid() {
  static pid_t pid = (pthread_atfork(nullptr, nullptr, [] { pid = getpid(); }), getpid());
  return pid;
}

void tell_neighbours(int device) {
  if (device < 0 || shared_folder().empty()) return;
  const auto name = shared_folder() / (std::to_string(own_pid()) + "." + std::to_string(gpu_of(device)));
  std::ofstream(name.string() + "~") << state().used[device];
  std::filesystem::rename(name.string() + "~", name);
}

std::uint64_t pages_of(CUdeviceptr address, std::uint64_t bytes, int step) {
  std::uint64_t changed = 0;
  for (std::uint64_t each = address / page; each <= (address + bytes - 1) / page; ++each) {
    int& blocks = state().blocks_on_page[each];
    if (blocks == (step < 0 ? 1 : 0)) ++changed;
    blocks += step;
    if (blocks == 0) state().blocks_on_page.erase(each);
  }
  return changed * page;
}

CUmemPoolHandle_st* pool_of(const Allocation& block) {
  return block.sort == Sort::graph ? &state().graph_pools[block.device] : block.pool;
}

}  // namespace

std::map<unsigned, std::uint64_t> fake::processes_on(int gpu) {
  std::map<unsigned, std::uint64_t> processes;
  using Listing = std::filesystem::directory_iterator;
  for (const auto& entry : shared_folder().empty() ? Listing() : Listing(shared_folder())) {
    if (entry.path().extension() != "." + std::to_string(gpu)) continue;
    const int pid = std::stoi(entry.path().stem());
    std::uint64_t bytes = 0;
    std::ifstream(entry.path()) >> bytes;
    if (bytes != 0 && pid != own_pid() && kill(pid, 0) == 0) processes[static_cast<unsigned>(pid)] = bytes;
  }
  for (const auto& [device, contexts] : state().contexts) {
    if (contexts != 0 && gpu_of(device) == gpu)
      processes[static_cast<unsigned>(own_pid())] = state().used[device];
  }
  return processes;
}

std::uint64_t fake::used_on(int gpu) {
  std::uint64_t used = 0;
  for (const auto& [pid, bytes] : processes_on(gpu)) used += bytes + uncharged;
  return used;
}

void fake::charge(int device, std::uint64_t bytes) {
  const std::uint64_t room = device < 0 ? host_capacity - state().used[device]
                                        : capacity - std::min(capacity, used_on(gpu_of(device)));
  require(bytes <= room, CUDA_ERROR_OUT_OF_MEMORY);
  state().used[device] += bytes;
  tell_neighbours(device);
}

void fake::refund(int device, std::uint64_t bytes) {
  state().used[device] -= bytes;
  tell_neighbours(device);
}

void fake::charge_context(CUcontext context, std::uint64_t bytes) {
  charge(context->device, bytes);
  context->bytes += bytes;
}

void fake::charge_block(CUdeviceptr address, const Allocation& block) {
  require(block.bytes <= capacity, CUDA_ERROR_OUT_OF_MEMORY);
  if (CUmemPoolHandle_st* pool = pool_of(block)) {
    const std::uint64_t needed = std::max(pool->reserved, round_up(pool->used + block.bytes, chunk));
    if (needed != pool->reserved) charge(block.device, needed - pool->reserved);
    pool->reserved = needed;
    pool->used += block.bytes;
  } else if (block.sort == Sort::device) {
    charge(block.device, pages_of(address, block.bytes, 0));
    pages_of(address, block.bytes, 1);
  } else {
    charge(block.device, block.sort == Sort::array ? round_up(block.bytes, page) : block.bytes);
  }
}

void fake::refund_block(CUdeviceptr address, const Allocation& block) {
  if (CUmemPoolHandle_st* pool = pool_of(block)) {
    pool->used -= block.bytes;
  } else if (block.sort == Sort::device) {
    refund(block.device, pages_of(address, block.bytes, -1));
  } else {
    refund(block.device, block.sort == Sort::array ? round_up(block.bytes, page) : block.bytes);
  }
}

void fake::trim(CUmemPoolHandle_st& pool, int device) {
  const std::uint64_t kept = round_up(pool.used, chunk);
  refund(device, std::exchange(pool.reserved, kept) - kept);
}

// The old size goes first, and stays gone if the new one is refused.
void fake::resize_stack(CUcontext context, std::uint64_t per_thread) {
  refund(context->device, context->local_bytes);
  context->bytes -= std::exchange(context->local_bytes, 0);
  const std::uint64_t bytes =
      local_memory_base + round_up(per_thread * processors * threads_per_processor, page);
  charge_context(context, bytes);
  context->local_bytes = bytes;
  context->stack_limit = per_thread;
}

void fake::prepare_to_run(CUfunction function) {
  CUcontext context = needed_context();
  load_code(function);
  if (context->local_bytes == 0 || function->local_bytes > context->stack_limit) {
    resize_stack(context, std::max(function->local_bytes, context->stack_limit));
  }
  if (!function->calls_malloc || context->has_heap) return;
  charge_context(context, context->heap_limit + page);
  context->has_heap = true;
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  if (should_fail(__func__)) return CUDA_ERROR_UNKNOWN;
  return traced(CALL(cuMemGetInfo_v2, free, total), [&] {
    *free = capacity - std::min(capacity, used_on(gpu_of(needed_context()->device)));
    *total = capacity;
  });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice /*device*/) {
  return tool_call(__func__, [&] {
    *value = attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT ? processors : threads_per_processor;
  });
}

CUresult cuCtxGetLimit(size_t* value, CUlimit limit) {
  return tool_call(__func__, [&] {
    *value = limit == CU_LIMIT_STACK_SIZE ? needed_context()->stack_limit : needed_context()->heap_limit;
  });
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value) {
  return traced(CALL(cuCtxSetLimit, limit, value), [&] {
    if (limit == CU_LIMIT_STACK_SIZE) resize_stack(needed_context(), value);
    if (limit == CU_LIMIT_MALLOC_HEAP_SIZE) needed_context()->heap_limit = value;
  });
}

CUresult cuDeviceGetGraphMemAttribute(CUdevice device, CUgraphMem_attribute /*attribute*/, void* value) {
  return tool_call(__func__,
                   [&] { *static_cast<cuuint64_t*>(value) = state().graph_pools[device].reserved; });
}

CUresult cuDeviceGraphMemTrim(CUdevice device) {
  return plain_call([&] { trim(state().graph_pools[device], device); });
}
