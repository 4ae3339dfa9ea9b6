#pragma once

#include <optional>
#include <string>
#include <vector>

#include "inject/footprint/nvml_api.hpp"

namespace memtally {

/// NVML, found at run time. Every question may go unanswered.
class Nvml {
 public:
  /// Loads and starts it. It is never shut down.
  Nvml();

  /// Why it is of no use; empty when it has started.
  [[nodiscard]] const std::string& problem() const { return problem_; }

  /// Null when it does not know that GPU, or that MIG instance.
  [[nodiscard]] nvml::Device device(const std::string& uuid) const;
  [[nodiscard]] std::optional<nvml::Memory> memory(nvml::Device device) const;
  /// Nothing, too, when it lists them without their memory.
  [[nodiscard]] std::optional<std::vector<nvml::Process>> processes(nvml::Device device) const;

 private:
  std::string problem_;
  nvml::Result (*by_uuid_)(const char*, nvml::Device*) = nullptr;
  nvml::Result (*memory_)(nvml::Device, nvml::Memory*) = nullptr;
  nvml::Result (*processes_)(nvml::Device, unsigned*, nvml::Process*) = nullptr;
};

}  // namespace memtally
