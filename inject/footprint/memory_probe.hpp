#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "inject/cuda/devices.hpp"
#include "inject/footprint/nvml.hpp"

namespace memtally {

/// Reads what the process holds on one GPU, from the best source that answers. That is chosen when its first
/// context there appears, and given up for a worse one if it fails later.
class Gauge {
 public:
  struct Tools {
    const Driver& driver;
    Nvml& nvml;
    Ring& ring;
    Names& names;
  };

  Gauge(Tools tools, DeviceId device, const std::string& uuid)
      : tools_(tools), device_(device), handle_(tools.nvml.device(uuid)) {}

  /// Notes who is on the GPU, so that a newcomer can be told.
  void expect_context();
  void context_refused();
  /// Returns the most that the context can have taken, as far as is known.
  std::uint64_t context_appeared();
  void context_ending() { --contexts_; }
  [[nodiscard]] bool has_context() const { return contexts_ > 0; }

  [[nodiscard]] Source source() const { return source_; }
  /// By Source::device, this includes other processes.
  std::optional<std::uint64_t> read();
  [[nodiscard]] std::optional<std::uint64_t> free_bytes() const;
  /// Records the other processes on the GPU.
  void send_neighbours(Time time) const;

 private:
  [[nodiscard]] std::optional<nvml::Memory> ask_driver() const;
  std::uint64_t choose_source(const std::optional<std::vector<nvml::Process>>& earlier);
  void use(Source source, std::uint32_t pid, const std::string& reason);

  Tools tools_;
  const DeviceId device_;
  nvml::Device handle_;
  std::atomic<Source> source_{Source::device};
  std::atomic<std::uint32_t> pid_{0};
  std::atomic<int> contexts_{0};
  /// NVML and the driver count from different zeros, so their readings must not be mixed.
  std::atomic<bool> nvml_has_totals_{handle_ != nullptr};

  std::atomic<bool> chosen_{false};
  std::mutex mutex_;  ///< Taken under the driver's lock, so never held across a call.
  std::optional<std::vector<nvml::Process>> before_;
};

}  // namespace memtally
