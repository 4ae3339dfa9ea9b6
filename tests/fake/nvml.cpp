// A fake NVML. FAKE_NVML names one way in which the real one fails:
//
//   no_start      nvmlInit finds no driver
//   unknown_gpu   no UUID is known
//   mig           only the instance's UUID is known, and its processes may not be listed
//   no_figures    processes are listed without their memory, as under WSL
//   foreign_pids  pids are the host's, as in a container, and a stranger has the caller's number
//   hidden        the list is empty
//   crowded       a hundred small processes are listed too
//   mps           every process is a client of MPS, and only the server computes
//   desktop       a display server holds 900 MiB, and the processes that compute also draw
//   lost          every question fails once the file "go" exists
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>

#include "inject/footprint/nvml_api.hpp"
#include "tests/fake/driver.hpp"

using namespace fake;
namespace nvml = memtally::nvml;

namespace {

constexpr nvml::Result no_permission = 4;
constexpr nvml::Result not_found = 6;
constexpr nvml::Result driver_not_loaded = 9;
constexpr nvml::Result gpu_is_lost = 15;
/// NVML counts this as used, and the driver leaves it out of the card's size.
constexpr std::uint64_t firmware = 480 * mib;
constexpr unsigned host_pids = 5'000'000;

std::array<int, gpu_count> gpus{0, 1};

bool is(const char* way) {
  static const char* const chosen = std::getenv("FAKE_NVML");
  return chosen != nullptr && std::string_view(chosen) == way;
}

bool fails(const char* call) { return should_fail(call) || (is("lost") && std::filesystem::exists("go")); }

using Listed = std::map<unsigned, std::uint64_t>;

thread_local unsigned lists_read = 0;

nvml::Result answer_with(const Listed& listed, unsigned* count, nvml::Process* list) {
  if (std::exchange(*count, static_cast<unsigned>(listed.size())) < listed.size())
    return nvml::insufficient_size;
  for (const auto& [pid, bytes] : listed) *list++ = {pid, bytes, 0, 0};
  return nvml::success;
}

Listed listed_on(nvml::Device device) {
  const std::scoped_lock lock(state().mutex);
  Listed listed;
  for (const auto& [pid, bytes] : processes_on(*static_cast<int*>(device))) {
    if (!is("hidden"))
      listed[pid + (is("foreign_pids") ? host_pids : 0)] =
          is("no_figures") ? nvml::Process::not_available : bytes;
  }
  if (is("foreign_pids")) listed[static_cast<unsigned>(getpid())] = 700 * mib;
  for (unsigned i = 0; is("crowded") && i < 100; ++i) listed[host_pids + i] = mib;
  return listed;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): NVML's names.
extern "C" nvml::Result nvmlInit_v2() {
  const std::scoped_lock lock(state().injecting);

  return is("no_start") || fails(__func__) ? driver_not_loaded : nvml::success;
}

extern "C" nvml::Result nvmlDeviceGetHandleByUUID(const char* uuid, nvml::Device* device) {
  const std::string_view name = uuid;
  if (is("unknown_gpu") || !name.starts_with(is("mig") ? "MIG-" : "GPU-") || fails(__func__))
    return not_found;
  *device = &gpus.at(name.ends_with("aa") ? 0 : 1);
  return nvml::success;
}

extern "C" nvml::Result nvmlDeviceGetHandleByIndex_v2(unsigned index, nvml::Device* device) {
  *device = &gpus.at(index);
  return nvml::success;
}

extern "C" nvml::Result nvmlDeviceGetMemoryInfo(nvml::Device device, nvml::Memory* memory) {
  if (fails(__func__)) return gpu_is_lost;
  const std::scoped_lock lock(state().mutex);
  const std::uint64_t used = std::min(used_on(*static_cast<int*>(device)), capacity);
  *memory = {capacity + firmware, capacity - used, used + firmware};
  return nvml::success;
}

extern "C" nvml::Result nvmlDeviceGetComputeRunningProcesses_v2(nvml::Device device, unsigned* count,
                                                                nvml::Process* list) {
  ++lists_read;
  if (is("mig")) return no_permission;
  if (fails(__func__)) return gpu_is_lost;
  return answer_with(is("mps") ? Listed{{host_pids, 30 * mib}} : listed_on(device), count, list);
}

extern "C" nvml::Result nvmlDeviceGetMPSComputeRunningProcesses_v2(nvml::Device device, unsigned* count,
                                                                   nvml::Process* list) {
  return answer_with(is("mps") ? listed_on(device) : Listed(), count, list);
}

extern "C" nvml::Result nvmlDeviceGetGraphicsRunningProcesses_v2(nvml::Device device, unsigned* count,
                                                                 nvml::Process* list) {
  Listed listed = is("desktop") ? listed_on(device) : Listed();
  if (is("desktop")) listed[host_pids] = 900 * mib;
  return answer_with(listed, count, list);
}

// Drivers 535.43 to 535.86 write past the end of the list here.
extern "C" nvml::Result nvmlDeviceGetComputeRunningProcesses_v3() { std::abort(); }

/// For test programs: how often the list of processes has been read on the calling thread.
extern "C" unsigned fake_nvml_lists_read() { return lists_read; }
// NOLINTEND(readability-identifier-naming)
