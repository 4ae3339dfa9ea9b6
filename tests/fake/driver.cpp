#include "tests/fake/driver.hpp"

#include <sched.h>

#include <cstdlib>
#include <fstream>

namespace fake {
namespace {

constexpr CUdeviceptr first_address = 0x7000'0000'0000;
constexpr std::uint64_t alignment = 512;

thread_local std::uint32_t correlation = 0;
thread_local bool refuses_next_call = false;

void notify(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (Listener* cupti = listener) cupti->callback(domain, id, data);
}

/// Only small blocks share a page.
std::uint64_t unit_of(const Allocation& block) {
  return block.sort == Sort::device && block.bytes > mib ? page : alignment;
}

/// The first gap that fits, so that addresses come again. Among many blocks it gives up on the gaps, and goes
/// on from the highest address so far.
CUdeviceptr find_room(const Allocation& block) {
  constexpr int most_tries = 256;
  static CUdeviceptr highest = first_address;
  const auto& taken = state().allocations;
  const std::uint64_t bytes = std::min(round_up(block.bytes, unit_of(block)), capacity);
  CUdeviceptr at = first_address;
  auto next = taken.lower_bound(at);
  for (int tries = 1; next != taken.end() && next->first < at + bytes; ++tries) {
    const std::uint64_t unit = std::max(unit_of(block), unit_of(next->second));
    at = std::max<std::uint64_t>(at, round_up(next->first + next->second.bytes, unit));
    ++next;
    if (tries == most_tries && at < highest) {
      at = round_up(highest, unit_of(block));
      next = taken.lower_bound(highest);
    }
  }
  highest = std::max(highest, at + bytes);
  return at;
}

}  // namespace

std::atomic<Listener*> listener{nullptr};

long knob(const char* name, long fallback) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::strtol(text, nullptr, 10) : fallback;
}

bool should_fail(const char* call) {
  static const long chosen = knob("FAKE_CUDA_FAIL_AT", 0);
  static std::atomic<long> calls{0};
  if (chosen == 0 || ++calls != chosen) return false;
  std::ofstream("failed-call") << call;
  return true;
}

State& state() {
  static auto* const instance = new State;
  return *instance;
}

CUcontext& current_context() {
  thread_local CUcontext context = nullptr;
  return context;
}

void require(bool condition, CUresult error) {
  if (!condition) throw error;
}

CUcontext needed_context() {
  require(current_context() != nullptr, CUDA_ERROR_INVALID_CONTEXT);
  require(state().sticky_error == CUDA_SUCCESS, state().sticky_error);
  return current_context();
}

std::uint32_t stream_id(CUcontext context, CUstream stream) {
  thread_local const std::uint32_t own_stream = ++state().last_id;
  if (stream == CU_STREAM_PER_THREAD) return own_stream;
  return stream == nullptr || stream == CU_STREAM_LEGACY ? context->default_stream : stream->id;
}

CUdeviceptr add_allocation(const Allocation& allocation, CUdeviceptr at) {
  if (at == 0) at = find_room(allocation);
  charge_block(at, allocation);
  state().allocations[at] = allocation;
  return at;
}

void remove_allocation(CUdeviceptr address, const std::set<Sort>& allowed) {
  const auto found = state().allocations.find(address);
  require(found != state().allocations.end() && allowed.contains(found->second.sort));
  Allocation& allocation = found->second;
  if (--allocation.references > 0) return;
  refund_block(address, allocation);
  state().allocations.erase(found);
}

void run_kernel(CUfunction function, const CUlaunchConfig& config) {
  prepare_to_run(function);
  if (function->name == "crash") state().sticky_error = CUDA_ERROR_LAUNCH_FAILED;
  if (Listener* cupti = listener) {
    CUcontext context = current_context();
    cupti->kernel_ran(
        {function->name.c_str(), &config, context, stream_id(context, config.hStream), correlation});
  }
}

void announce(CUpti_CallbackIdResource id, CUcontext context, void* descriptor) {
  const CUpti_ResourceData data{.context = context, .resourceHandle = {}, .resourceDescriptor = descriptor};
  state().mutex.unlock();
  notify(CUPTI_CB_DOMAIN_RESOURCE, id, &data);
  state().mutex.lock();
}

CUresult plain_call(const std::function<void()>& body) {
  if (state().shut_down) return CUDA_ERROR_DEINITIALIZED;
  const std::scoped_lock lock(state().mutex);
  if (!state().started) return CUDA_ERROR_NOT_INITIALIZED;
  try {
    body();
    return CUDA_SUCCESS;
  } catch (const CUresult& error) {
    return error;
  }
}

CUresult tool_call(const char* name, const std::function<void()>& body) {
  return should_fail(name) ? CUDA_ERROR_UNKNOWN : plain_call(body);
}

CUresult traced_call(CUpti_CallbackId id, const char* name, const void* params,
                     const std::function<void()>& body, const char* symbol) {
  if (state().shut_down) return CUDA_ERROR_DEINITIALIZED;
  const bool is_refused = std::exchange(refuses_next_call, false);
  CUresult result = CUDA_SUCCESS;
  std::uint64_t correlation_data = 0;
  correlation = ++state().last_correlation;
  CUpti_CallbackData data{CUPTI_API_ENTER,   name,       params, &result, symbol, nullptr, 0,
                          &correlation_data, correlation};
  const auto report = [&](CUpti_ApiCallbackSite site) {
    data.callbackSite = site;
    data.context = current_context();
    data.contextUid = data.context != nullptr ? data.context->id : 0;
    notify(CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
  };
  report(CUPTI_API_ENTER);
  result = is_refused ? CUDA_ERROR_OUT_OF_MEMORY : plain_call(body);
  // Lets another thread be handed a freed address before this call's exit is reported.
  if (correlation % 4 == 0) sched_yield();
  report(CUPTI_API_EXIT);
  return result;
}

}  // namespace fake

/// For test programs: takes memory as a call would that memtally does not follow.
extern "C" void fake_take_unseen(std::uint64_t bytes) {
  fake::plain_call([&] { fake::charge_context(fake::needed_context(), bytes); });
}

/// For test programs: the calling thread's next call runs out of memory.
extern "C" void fake_refuse_next_call() { fake::refuses_next_call = true; }
