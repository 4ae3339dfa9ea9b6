#include "inject/footprint/nvml.hpp"

#include <algorithm>

#include "inject/host/modules.hpp"
#include "inject/host/threads.hpp"

namespace memtally {
namespace {

/// NVML keeps large structures on the stack.
template <class... Arguments>
nvml::Result ask(nvml::Result (*function)(Arguments...), Arguments... arguments) {
  nvml::Result result = nvml::success;
  run_on_roomy_stack([&] { result = function(arguments...); });
  return result;
}

}  // namespace

Nvml::Nvml() {
  void* library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_NODELETE);
  if (library == nullptr) {
    problem_ = "libnvidia-ml.so.1 cannot be loaded";
  } else if (!bind_function(start_, library, "nvmlInit_v2") ||
             !bind_function(by_uuid_, library, "nvmlDeviceGetHandleByUUID") ||
             !bind_function(memory_, library, "nvmlDeviceGetMemoryInfo") ||
             !bind_function(processes_, library, "nvmlDeviceGetComputeRunningProcesses_v3")) {
    problem_ = "libnvidia-ml.so.1 is too old";
  }
}

const std::string& Nvml::start() {
  std::call_once(started_, [&] {
    const nvml::Result result = problem_.empty() ? ask(start_) : nvml::success;
    if (result != nvml::success) problem_ = "NVML does not start (error " + std::to_string(result) + ")";
  });
  return problem_;
}

nvml::Device Nvml::device(const std::string& uuid) {
  if (!start().empty() || uuid.empty()) return nullptr;
  for (const std::string& name : {uuid, "MIG" + uuid.substr(uuid.find('-'))}) {
    nvml::Device device = nullptr;
    if (ask(by_uuid_, name.c_str(), &device) == nvml::success) return device;
  }
  return nullptr;
}

std::optional<nvml::Memory> Nvml::memory(nvml::Device device) const {
  nvml::Memory memory{};
  if (device == nullptr || ask(memory_, device, &memory) != nvml::success) return std::nullopt;
  return memory;
}

std::optional<std::vector<nvml::Process>> Nvml::processes(nvml::Device device) const {
  if (device == nullptr) return std::nullopt;
  for (const unsigned room : {32U, 4096U}) {
    std::vector<nvml::Process> list(room);
    unsigned count = room;
    const nvml::Result result = ask(processes_, device, &count, list.data());
    if (result == nvml::insufficient_size) continue;
    list.resize(std::min(count, room));
    if (result != nvml::success ||
        std::ranges::count(list, nvml::Process::not_available, &nvml::Process::bytes) != 0)
      break;
    return list;
  }
  return std::nullopt;
}

}  // namespace memtally
