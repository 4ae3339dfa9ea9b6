// A fake CUPTI: one subscriber, and activity records that come only when they are flushed.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <deque>
#include <fstream>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "tests/fake/bridge.hpp"

using namespace fake;

namespace {

constexpr std::size_t domains = 7;
constexpr std::size_t callbacks = 1024;

union Record {
  CUpti_ActivityMemory3 memory;
  CUpti_ActivityKernel9 kernel;
  CUpti_ActivityUnifiedMemoryCounter2 counter;
};

/// Whatever the headers' minor version, it plays a release whose records are the ones above.
long version_played() { return knob("FAKE_CUPTI_VERSION", CUDA_VERSION < 13000 ? 28 : 130001); }

/// A CUPTI before 12.5 lets the driver's cuCtxCreate_v4 pass unreported.
bool is_too_new(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  constexpr CUpti_CallbackId context_create_v4 = 757;
  return domain == CUPTI_CB_DOMAIN_DRIVER_API && id == context_create_v4 && version_played() < 23;
}

std::uint64_t timestamp() {
  return static_cast<std::uint64_t>(std::chrono::system_clock::now().time_since_epoch().count());
}

void log_call(const char* what, CUpti_CallbackId id) {
  static const char* const file = std::getenv("FAKE_CUPTI_LOG");
  if (file != nullptr) std::ofstream(file, std::ios::app) << what << ' ' << id << '\n';
}

struct Cupti final : Listener {
  void callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) override {
    const CUpti_CallbackFunc function = subscriber;
    if (function == nullptr || !enabled.at(domain).at(id) || is_too_new(domain, id)) return;
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API && !has_come.at(id).exchange(true)) log_call("came", id);
    if (is_torn_down) std::raise(SIGSEGV);
    function(subscriber_data, domain, id, data);
  }

  void variable_loaded(const Variable& variable, int device) override {
    if (!kinds.at(CUPTI_ACTIVITY_KIND_MEMORY2)) return;
    const std::scoped_lock lock(mutex);
    CUpti_ActivityMemory3& record = (records.emplace_back().memory = {});
    record.kind = CUPTI_ACTIVITY_KIND_MEMORY2;
    record.memoryOperationType = CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION;
    record.memoryKind = variable.managed ? CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC
                                         : CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC;
    record.address = variable.address;
    record.bytes = variable.bytes;
    record.timestamp = timestamp();
    record.deviceId = static_cast<std::uint32_t>(device);
    record.name = names.emplace_back(variable.name).c_str();
  }

  void kernel_ran(const Execution& execution) override {
    if (!kinds.at(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)) return;
    const std::scoped_lock lock(mutex);
    CUpti_ActivityKernel9& record = (records.emplace_back().kernel = {});
    record.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    record.start = timestamp();
    record.end = record.start + 1000;
    record.deviceId = static_cast<std::uint32_t>(execution.context->device);
    record.contextId = execution.context->id;
    record.streamId = execution.stream;
    record.gridX = static_cast<std::int32_t>(execution.config->gridDimX);
    record.gridY = static_cast<std::int32_t>(execution.config->gridDimY);
    record.gridZ = static_cast<std::int32_t>(execution.config->gridDimZ);
    record.blockX = static_cast<std::int32_t>(execution.config->blockDimX);
    record.blockY = static_cast<std::int32_t>(execution.config->blockDimY);
    record.blockZ = static_cast<std::int32_t>(execution.config->blockDimZ);
    record.correlationId = execution.correlation;
    record.name = execution.name;
  }

  void migrated(CUdeviceptr address, std::uint64_t bytes, bool to_gpu) override {
    if (!kinds.at(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER)) return;
    const std::scoped_lock lock(mutex);
    const auto add = [&](CUpti_ActivityUnifiedMemoryCounterKind counter, std::uint64_t value) {
      CUpti_ActivityUnifiedMemoryCounter2& record = (records.emplace_back().counter = {});
      record.kind = CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER;
      record.counterKind = counter;
      record.value = value;
      record.start = timestamp();
      record.address = address;
    };
    // A fault of the CPU has the address of the instruction for its value.
    add(to_gpu ? CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT
               : CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_CPU_PAGE_FAULT_COUNT,
        to_gpu ? 1 : 0x401000);
    add(to_gpu ? CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD
               : CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH,
        bytes);
  }

  // CUPTI 13.0 crashes on this while it records memory activity.
  void freeing_foreign_memory_in_stream() override {
    if (kinds.at(CUPTI_ACTIVITY_KIND_MEMORY2)) std::raise(SIGSEGV);
  }

  std::atomic<CUpti_CallbackFunc> subscriber{nullptr};
  std::atomic<bool> is_torn_down{false};
  void* subscriber_data = nullptr;
  std::array<std::array<std::atomic<bool>, callbacks>, domains> enabled{};
  std::array<std::atomic<bool>, callbacks> has_come{};
  std::array<std::atomic<bool>, domains> whole_domains{};
  std::array<std::atomic<bool>, 128> kinds{};

  std::mutex mutex;
  std::mutex flush_mutex;
  std::vector<Record> records;
  std::deque<std::string> names;
  // Static, since the real ones are among the library's own variables too.
  static inline CUpti_BuffersCallbackRequestFunc request = nullptr;
  static inline CUpti_BuffersCallbackCompleteFunc complete = nullptr;
};

Cupti& cupti = *new Cupti;

bool is_subscriber(CUpti_SubscriberHandle handle) {
  return cupti.subscriber != nullptr && static_cast<void*>(handle) == &cupti;
}

template <class Body>
CUptiResult call(const char* name, bool valid, Body body) {
  if (should_fail(name)) return CUPTI_ERROR_UNKNOWN;
  if (!valid) return CUPTI_ERROR_INVALID_PARAMETER;
  listener = &cupti;
  body();
  return CUPTI_SUCCESS;
}

void drop_subscriber() {
  cupti.subscriber = nullptr;
  std::fill(cupti.whole_domains.begin(), cupti.whole_domains.end(), false);
  for (auto& domain : cupti.enabled) std::fill(domain.begin(), domain.end(), false);
}

/// A thread that calls the driver after this crashes, if there still is a subscriber.
void tear_down_as_cupti_12_1() {
  cupti.is_torn_down = cupti.subscriber != nullptr;
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
}

void flush() {
  const std::scoped_lock flushing(cupti.flush_mutex);
  std::vector<Record> records;
  if (const std::scoped_lock lock(cupti.mutex); Cupti::request != nullptr) records.swap(cupti.records);
  for (std::size_t done = 0; done < records.size();) {
    std::uint8_t* buffer = nullptr;
    std::size_t size = 0;
    std::size_t most = 0;
    Cupti::request(&buffer, &size, &most);
    const std::size_t count = std::min(records.size() - done, size / sizeof(Record));
    std::memcpy(buffer, &records[done], count * sizeof(Record));
    Cupti::complete(nullptr, 0, buffer, size, count * sizeof(Record));
    done += count;
  }
}

}  // namespace

CUptiResult cuptiGetVersion(uint32_t* version) {
  return call(__func__, true, [&] { *version = static_cast<uint32_t>(version_played()); });
}

CUptiResult cuptiGetResultString(CUptiResult result, const char** text) {
  *text = result == CUPTI_ERROR_UNKNOWN ? "CUPTI_ERROR_UNKNOWN" : nullptr;
  return *text != nullptr ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc function, void* data) {
  if (cupti.subscriber != nullptr) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  return call(__func__, true, [&] {
    if (version_played() < 20) std::atexit(tear_down_as_cupti_12_1);
    // The real one starts a worker that stays until the exit, and that inherits the name of this thread.
    std::thread([] {
      while (true) ::pause();
    }).detach();
    cupti.subscriber_data = data;
    cupti.subscriber = function;
    *handle = reinterpret_cast<CUpti_SubscriberHandle>(&cupti);
  });
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle) {
  return call(__func__, is_subscriber(handle), drop_subscriber);
}

CUptiResult cuptiFinalize() {
  drop_subscriber();
  std::fill(cupti.kinds.begin(), cupti.kinds.end(), false);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain,
                                CUpti_CallbackId id) {
  return call(__func__, is_subscriber(handle) && domain < domains && id < callbacks, [&] {
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API) log_call("enabled", id);
    cupti.enabled[domain][id] = enable != 0;
  });
}

CUptiResult cuptiEnableDomain(uint32_t enable, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain) {
  return call(__func__, is_subscriber(handle) && domain < domains, [&] {
    // Enabling a domain again does not bring back callbacks that were disabled one by one.
    if (cupti.whole_domains[domain].exchange(enable != 0) && enable != 0) return;
    std::fill(cupti.enabled[domain].begin(), cupti.enabled[domain].end(), enable != 0);
  });
}

CUptiResult cuptiGetCallbackState(uint32_t* enable, CUpti_SubscriberHandle handle,
                                  CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  return call(__func__, is_subscriber(handle), [&] { *enable = cupti.enabled.at(domain).at(id) ? 1 : 0; });
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char** name) {
  // The first two came after CUDA 13.0, so the headers may lack them.
  static const std::map<uint32_t, const char*> names{
      {820, "cuMulticastBindMem_v2"},
      {821, "cuMulticastBindAddr_v2"},
#include "callback_names.inc"
  };
  if (domain != CUPTI_CB_DOMAIN_DRIVER_API || !names.contains(id)) return CUPTI_ERROR_INVALID_PARAMETER;
  *name = names.at(id);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetContextId(CUcontext context, uint32_t* id) {
  return call(__func__, context != nullptr, [&] { *id = context->id; });
}

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t* id) {
  return call(__func__, context != nullptr, [&] { *id = static_cast<uint32_t>(context->device); });
}

CUptiResult cuptiGetStreamIdEx(CUcontext context, CUstream stream, uint8_t /*per_thread*/, uint32_t* id) {
  return call(__func__, context != nullptr, [&] { *id = stream_id(context, stream); });
}

CUptiResult cuptiGetTimestamp(uint64_t* time) {
  return call(__func__, true, [&] { *time = timestamp(); });
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc /*clock*/) {
  return CUPTI_ERROR_NOT_SUPPORTED;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  return call(__func__, true, [&] {
    const std::scoped_lock lock(cupti.flush_mutex, cupti.mutex);
    Cupti::request = request;
    Cupti::complete = complete;
  });
}

CUptiResult cuptiActivityConfigureUnifiedMemoryCounter(CUpti_ActivityUnifiedMemoryCounterConfig* /*counters*/,
                                                       uint32_t /*count*/) {
  return knob("FAKE_CUPTI_NO_COUNTERS", 0) != 0 ? CUPTI_ERROR_INSUFFICIENT_PRIVILEGES : CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  return call(__func__, true, [&] { cupti.kinds.at(kind) = true; });
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  cupti.kinds.at(kind) = false;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t /*flags*/) { return call(__func__, true, flush); }

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t used, CUpti_Activity** record) {
  uint8_t* next = *record == nullptr ? buffer : reinterpret_cast<uint8_t*>(*record) + sizeof(Record);
  if (next >= buffer + used) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  return call(__func__, true, [&] { *record = reinterpret_cast<CUpti_Activity*>(next); });
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, uint32_t /*stream*/, size_t* dropped) {
  return call(__func__, true, [&] { *dropped = 0; });
}

// The calls of CUPTI 13.2 that take a subscriber. They have names of their own here, since the headers may
// declare them or not.
using Request = void (*)(uint8_t**, size_t*, size_t*, void*);
using Complete = void (*)(uint8_t*, size_t, size_t, void*);
CUptiResult register_v2(CUpti_SubscriberHandle handle, Request request,
                        Complete complete) asm("cuptiActivityRegisterCallbacks_v2");
CUptiResult enable_v2(CUpti_SubscriberHandle handle, CUpti_ActivityKind kind) asm("cuptiActivityEnable_v2");
CUptiResult disable_v2(CUpti_SubscriberHandle handle, CUpti_ActivityKind kind) asm("cuptiActivityDisable_v2");
CUptiResult list_enabled(CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain, void* ids, void* room,
                         uint32_t* count) asm("cuptiGetEnabledCallbacks");

CUptiResult register_v2(CUpti_SubscriberHandle handle, Request request, Complete complete) {
  static Request its_request = nullptr;
  static Complete its_complete = nullptr;
  if (!is_subscriber(handle)) return CUPTI_ERROR_INVALID_PARAMETER;
  its_request = request;
  its_complete = complete;
  const std::scoped_lock lock(cupti.flush_mutex, cupti.mutex);
  Cupti::request = [](uint8_t** buffer, size_t* size, size_t* most) {
    its_request(buffer, size, most, nullptr);
  };
  Cupti::complete = [](CUcontext, uint32_t, uint8_t* buffer, size_t size, size_t used) {
    its_complete(buffer, size, used, nullptr);
  };
  return CUPTI_SUCCESS;
}

CUptiResult enable_v2(CUpti_SubscriberHandle handle, CUpti_ActivityKind kind) {
  return call(__func__, is_subscriber(handle), [&] { cupti.kinds.at(kind) = true; });
}

CUptiResult disable_v2(CUpti_SubscriberHandle handle, CUpti_ActivityKind kind) {
  return call(__func__, is_subscriber(handle), [&] { cupti.kinds.at(kind) = false; });
}

CUptiResult list_enabled(CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain, void* /*ids*/,
                         void* /*room*/, uint32_t* count) {
  return call(__func__, is_subscriber(handle), [&] {
    *count = static_cast<uint32_t>(
        std::count(cupti.enabled.at(domain).begin(), cupti.enabled.at(domain).end(), true));
  });
}
