#include "inject/cupti/static_variables.hpp"

#include <utility>

#include "schema/process.hpp"

namespace memtally {

void StaticVariables::found(const event::Allocation& variable, std::uint64_t stamp) {
  const std::scoped_lock lock(mutex_);
  if (!send({variable, stamp})) waiting_.push_back({variable, stamp});
}

void StaticVariables::module_loaded(std::uint32_t id, const Place& place, std::uint64_t stamp) {
  const std::scoped_lock lock(mutex_);
  modules_.push_back({id, place, stamp});
  std::erase_if(waiting_, [&](const Found& found) { return send(found); });
}

void StaticVariables::module_unloading(std::uint32_t id, const Place& place) {
  const std::scoped_lock lock(mutex_);
  for (auto module = modules_.rbegin(); module != modules_.rend(); ++module) {
    if (module->id != id || module->place.context != place.context || module->unloaded) continue;
    module->unloaded = now();
    for (const std::uint64_t address : std::exchange(module->addresses, {}))
      send_free(address, *module->unloaded);
    return;
  }
}

bool StaticVariables::send(Found found) {
  Module* owner = nullptr;
  for (auto module = modules_.rbegin(); module != modules_.rend() && module->stamp >= found.stamp; ++module) {
    if (module->place.device == found.variable.device) owner = &*module;
  }
  if (owner == nullptr) return false;

  found.variable.context = owner->place.context;
  ring_.push(found.variable);
  if (owner->unloaded) {
    send_free(found.variable.key, *owner->unloaded);
  } else {
    owner->addresses.push_back(found.variable.key);
  }
  return true;
}

void StaticVariables::send_free(std::uint64_t address, Time time) {
  ring_.push(event::FreeBegun{.time = time, .key = address, .space = Space::variable, .immediate = 1});
}

}  // namespace memtally
