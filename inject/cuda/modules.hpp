#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <set>
#include <string>

#include "inject/cuda/devices.hpp"

namespace memtally {

/// What is known about the code that is loaded on the GPUs. It records each module's static variables for as
/// long as the module is loaded.
///
/// The variables come from the module's image, which has their names and sizes but not their addresses.
/// CUPTI's memory records have the addresses too, but CUPTI crashes some correct programs while those are
/// enabled.
class CudaModules {
 public:
  CudaModules(const Driver& driver, Emitter& emitter) : driver_(driver), emitter_(emitter) {}

  void loaded(std::uint32_t id, const CallScope& scope, std::string_view cubin);
  void unloading(std::uint32_t id, const CallScope& scope);

  /// Whether any module so far calls malloc, and so may make the driver create the device heap.
  [[nodiscard]] bool any_calls_malloc() const { return any_calls_malloc_; }
  void note_use_of_malloc() { any_calls_malloc_ = true; }

  /// Asks the driver whether it loads code eagerly. The first call must not come from within a driver call.
  bool ask_if_loading_is_eager();
  /// The answer to the above, or false if it has not been asked yet.
  [[nodiscard]] bool is_loading_eager() const { return loading_mode_ == CU_MODULE_EAGER_LOADING; }

  /// With eager loading, each new context loads the code of every shared library that has registered some.
  void library_registered(const std::string& file_name);
  /// Returns their file names, separated by commas.
  std::string registered_libraries();

 private:
  /// A module's variables have consecutive keys, so that one event can end them all.
  struct KeyRange {
    std::uint64_t first = 0;
    std::uint64_t count = 0;
  };

  const Driver& driver_;
  Emitter& emitter_;
  std::atomic<int> loading_mode_{0};
  std::atomic<bool> any_calls_malloc_{false};

  std::mutex mutex_;
  std::uint64_t next_key_ = 1;
  std::map<std::pair<std::uint32_t, std::uint32_t>, KeyRange> variables_;  ///< By context and module.
  std::set<std::string> registered_;
};

}  // namespace memtally
