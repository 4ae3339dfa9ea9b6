#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "inject/footprint/nvml_api.hpp"

namespace memtally {

/// NVML, loaded at run time. It may be missing, and each query may fail.
class Nvml {
 public:
  /// Loads the library early, so that its exit handlers run after memtally's.
  Nvml();

  /// Initialises NVML once, and returns why it cannot be used, or an empty string. This must not be called
  /// from the injection's entry point: another thread that is initialising NVML would be waiting for that to
  /// return. NVML is never shut down.
  const std::string& start();

  /// Returns null if NVML knows no GPU and no MIG instance with that UUID.
  [[nodiscard]] nvml::Device device(const std::string& uuid);
  [[nodiscard]] std::optional<nvml::Memory> memory(nvml::Device device) const;
  /// Lists the compute, MPS and graphics processes, each once. Returns nothing if the compute processes
  /// cannot be listed with their memory. Each of the three lists costs a query, so a caller that needs only
  /// one process passes its pid, and gets the lists up to the first that has it.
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
