#pragma once

#include <map>
#include <mutex>
#include <span>

#include "inject/cuda/module_image.hpp"
#include "inject/cuda/devices.hpp"

namespace memtally {

/// Records the static variables of a module for as long as it is loaded.
///
/// They come from the module's image, which has their names and sizes but not their addresses. CUPTI's memory
/// records have the addresses too, but CUPTI crashes some correct programs while those records are enabled.
class StaticVariables {
 public:
  StaticVariables(Ring& ring, Names& names) : ring_(ring), names_(names) {}

  void module_loaded(std::uint32_t id, const Place& place, std::span<const ModuleImage::Variable> variables);
  void module_unloading(std::uint32_t id, const Place& place);

 private:
  /// A module's variables have consecutive keys, so that one event ends them all.
  struct Keys {
    std::uint64_t first = 0;
    std::uint64_t count = 0;
  };

  Ring& ring_;
  Names& names_;
  std::mutex mutex_;
  std::uint64_t next_key_ = 1;
  std::map<std::pair<std::uint32_t, std::uint32_t>, Keys> modules_;  ///< By context and module.
};

}  // namespace memtally
