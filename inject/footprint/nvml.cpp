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
  run_on_large_stack([&] { result = function(arguments...); });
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
             !bind_function(compute_processes_, library, "nvmlDeviceGetComputeRunningProcesses_v2")) {
    problem_ = "libnvidia-ml.so.1 is too old";
  } else {
    bind_function(graphics_processes_, library, "nvmlDeviceGetGraphicsRunningProcesses_v2");
    bind_function(mps_processes_, library, "nvmlDeviceGetMPSComputeRunningProcesses_v2");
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

std::optional<std::vector<nvml::Process>> Nvml::read(ProcessList list, nvml::Device device) {
  if (list == nullptr || device == nullptr) return std::nullopt;
  // The short list is nearly always enough, and is much quicker to clear.
  constexpr unsigned usual_room = 32;
  constexpr unsigned max_room = 4096;
  for (const unsigned room : {usual_room, max_room}) {
    std::vector<nvml::Process> processes(room);
    unsigned count = room;
    const nvml::Result result = ask(list, device, &count, processes.data());
    if (result == nvml::insufficient_size) continue;
    if (result != nvml::success) break;
    processes.resize(std::min(count, room));
    return processes;
  }
  return std::nullopt;
}

std::optional<std::vector<nvml::Process>> Nvml::processes(nvml::Device device, unsigned needed_pid) const {
  auto all = read(compute_processes_, device);
  if (!all || std::ranges::count(*all, nvml::Process::not_available, &nvml::Process::bytes) != 0)
    return std::nullopt;
  const auto is_listed = [&](unsigned pid) {
    return std::ranges::count(*all, pid, &nvml::Process::pid) != 0;
  };
  for (const ProcessList list : {mps_processes_, graphics_processes_}) {
    if (needed_pid != 0 && is_listed(needed_pid)) break;
    // A process that both computes and draws is in two lists, and each gives all of its memory.
    for (const nvml::Process& process : read(list, device).value_or(std::vector<nvml::Process>())) {
      if (process.bytes != nvml::Process::not_available && !is_listed(process.pid)) all->push_back(process);
    }
  }
  return all;
}

}  // namespace memtally
