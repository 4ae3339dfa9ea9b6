#include "inject/cuda/modules.hpp"

#include "schema/process.hpp"

namespace memtally {

void StaticVariables::module_loaded(std::uint32_t id, const Place& place,
                                    std::span<const ModuleImage::Variable> variables) {
  if (variables.empty() || place.device == no_device) return;
  std::unique_lock lock(mutex_);
  std::uint64_t key = next_key_;
  next_key_ += variables.size();
  modules_[{place.context, id}] = {key, variables.size()};
  lock.unlock();

  const Time time = now();
  for (const ModuleImage::Variable& variable : variables) {
    ring_.push(event::Allocation{
        .time = time,
        .key = key++,
        .bytes = variable.bytes,
        .detail = names_.id(variable.name),
        .context = place.context,
        .device = place.device,
        .kind = variable.is_managed ? MemoryKind::managed_static : MemoryKind::device_static,
        .space = Space::variable,
        .flags = event::Allocation::key_is_no_address});
  }
}

void StaticVariables::module_unloading(std::uint32_t id, const Place& place) {
  std::unique_lock lock(mutex_);
  const auto module = modules_.extract({place.context, id});
  lock.unlock();
  if (module.empty()) return;
  ring_.push(event::FreeBegun{.time = now(),
                              .key = module.mapped().first,
                              .length = module.mapped().count,
                              .space = Space::variable,
                              .immediate = 1});
}

}  // namespace memtally
