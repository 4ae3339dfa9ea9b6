#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "inject/footprint/nvml_api.hpp"

namespace memtally {

/// NVML, found at run time. Every question may go unanswered.
class Nvml {
 public:
  /// Loads it, so that its exit handlers come after ours.
  Nvml();

  /// Starts it, once, and says why it is of no use, if so. Not to be called from the injection's entry point,
  /// where another thread that is starting NVML would be waiting for us. It is never shut down.
  const std::string& start();

  /// Null when it does not know that GPU, or that MIG instance.
  [[nodiscard]] nvml::Device device(const std::string& uuid);
  [[nodiscard]] std::optional<nvml::Memory> memory(nvml::Device device) const;
  /// Those that compute, draw or are clients of MPS, each once. Nothing, too, when it lists those that
  /// compute without their memory. Each of the three lists costs a call, so a caller that needs only one
  /// process names it, and gets the lists up to the first that has it.
  [[nodiscard]] std::optional<std::vector<nvml::Process>> processes(nvml::Device device,
                                                                    unsigned needed_pid = 0) const;

 private:
  /// These are bound in their second form. The third has the same records, but drivers 535.43 to 535.86 write
  /// longer ones from it, past the end of the list.
  using ProcessList = nvml::Result (*)(nvml::Device, unsigned*, nvml::Process*);
  static std::optional<std::vector<nvml::Process>> read(ProcessList list, nvml::Device device);

  std::once_flag started_;
  std::string problem_;
  nvml::Result (*start_)() = nullptr;
  nvml::Result (*by_uuid_)(const char*, nvml::Device*) = nullptr;
  nvml::Result (*memory_)(nvml::Device, nvml::Memory*) = nullptr;
  ProcessList compute_processes_ = nullptr;
  ProcessList mps_processes_ = nullptr;
  ProcessList graphics_processes_ = nullptr;
};

}  // namespace memtally
