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
  /// Nothing, too, when it lists them without their memory.
  [[nodiscard]] std::optional<std::vector<nvml::Process>> processes(nvml::Device device) const;

 private:
  std::once_flag started_;
  std::string problem_;
  nvml::Result (*start_)() = nullptr;
  nvml::Result (*by_uuid_)(const char*, nvml::Device*) = nullptr;
  nvml::Result (*memory_)(nvml::Device, nvml::Memory*) = nullptr;
  nvml::Result (*processes_)(nvml::Device, unsigned*, nvml::Process*) = nullptr;
};

}  // namespace memtally
