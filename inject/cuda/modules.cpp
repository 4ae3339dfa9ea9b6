#include "inject/cuda/modules.hpp"

#include "inject/cuda/module_image.hpp"
#include "schema/base/process.hpp"

namespace memtally {

void CudaModules::loaded(std::uint32_t id, const CallScope& scope, std::string_view cubin) {
  const auto image = read_module_image(cubin);
  if (!image) {
    emitter_.add_notice("the image of some module cannot be read, so its static variables are not recorded");
    return;
  }
  if (image->calls_malloc) any_calls_malloc_ = true;
  if (image->variables.empty() || scope.device == no_device) return;

  std::unique_lock lock(mutex_);
  std::uint64_t key = next_key_;
  next_key_ += image->variables.size();
  variables_[{scope.context, id}] = {key, image->variables.size()};
  lock.unlock();

  const Time time = now();
  for (const ModuleImage::Variable& variable : image->variables) {
    emitter_.push(event::Allocation{
        .time = time,
        .key = key++,
        .bytes = variable.bytes,
        .detail = emitter_.intern(variable.name),
        .context = scope.context,
        .device = scope.device,
        .kind = variable.is_managed ? MemoryKind::managed_static : MemoryKind::device_static,
        .space = Space::variable,
        .flags = event::Allocation::key_is_no_address});
  }
}

void CudaModules::unloading(std::uint32_t id, const CallScope& scope) {
  std::unique_lock lock(mutex_);
  const auto keys = variables_.extract({scope.context, id});
  lock.unlock();
  if (keys.empty()) return;
  emitter_.push(event::FreeBegun{.time = now(),
                                 .key = keys.mapped().first,
                                 .length = keys.mapped().count,
                                 .space = Space::variable,
                                 .immediate = 1});
}

bool CudaModules::ask_if_loading_is_eager() {
  CUmoduleLoadingMode mode{};
  if (loading_mode_ == 0 && driver_.loading_mode(&mode) == CUDA_SUCCESS) loading_mode_ = mode;
  return is_loading_eager();
}

void CudaModules::library_registered(const std::string& file_name) {
  const std::scoped_lock lock(mutex_);
  if (!file_name.empty()) registered_.insert(file_name);
}

std::string CudaModules::registered_libraries() {
  const std::scoped_lock lock(mutex_);
  std::string all;
  for (const std::string& library : registered_) all += (all.empty() ? "" : ", ") + library;
  return all;
}

}  // namespace memtally
