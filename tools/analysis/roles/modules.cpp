#include "tools/analysis/roles/modules.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace memtally {
namespace {

/// A recording does not say whose gradient or optimizer state a block is. Both have the sizes of the
/// trainable weights, so each weight gets its share of the state and of DDP's buckets. The backward pass
/// reaches the last weights first, so those get the gradients that exist so far.
void deal_to_weights(std::vector<const ModelTensorRecord*> weights, std::uint64_t gradients,
                     const BytesByRole& shared, std::map<TextId, BytesByRole>& own) {
  std::ranges::sort(weights, std::greater(), &ModelTensorRecord::order);
  std::uint64_t total = 0;
  for (const ModelTensorRecord* weight : weights) total += weight->bytes;
  for (const ModelTensorRecord* weight : weights) {
    BytesByRole& module = own[weight->module];
    const std::uint64_t gradient = std::min(gradients, weight->bytes);
    gradients -= gradient;
    module[Role::gradients] += gradient;
    for (const Role role : {Role::gradients, Role::optimizer})
      module[role] +=
          static_cast<std::uint64_t>(static_cast<double>(shared[role]) * static_cast<double>(weight->bytes) /
                                     static_cast<double>(std::max<std::uint64_t>(total, 1)));
  }
}

/// Leaves out the weights of models that no backward pass went through, such as a teacher.
void keep_trained(std::vector<const ModelTensorRecord*>& weights, const Passes& passes,
                  const std::function<std::string(TextId)>& text_of) {
  const auto model_of = [&](TextId label) {
    const std::string path = text_of(label);
    return path.substr(0, path.find('.'));
  };
  std::set<std::string> trained;
  for (const TextId label : passes.trained_modules()) trained.insert(model_of(label));
  const auto is_idle = [&](const ModelTensorRecord* weight) {
    return !trained.contains(model_of(weight->module));
  };
  if (!std::ranges::all_of(weights, is_idle)) std::erase_if(weights, is_idle);
}

std::map<TextId, BytesByRole> bytes_by_label(std::span<const TracedBlock> blocks,
                                             const RoleClassifier& classifier,
                                             const std::function<std::string(TextId)>& text_of) {
  std::map<TextId, BytesByRole> own;
  std::vector<const ModelTensorRecord*> trainable;
  std::uint64_t gradients = 0;
  BytesByRole shared{};
  for (const TracedBlock& block : blocks) {
    const Role role = classifier.role_of(block);
    const std::uint64_t bytes = block.requested_bytes();
    std::uint64_t rest = bytes;
    for (const ModelTensorRecord* tensor : classifier.tensors_in(block)) {
      if (tensor->kind == TensorKind::argument) continue;
      own[tensor->module][role] += std::min(rest, tensor->bytes);
      rest -= std::min(rest, tensor->bytes);
      if (tensor->kind == TensorKind::trainable_parameter) trainable.push_back(tensor);
    }
    if (role == Role::optimizer || classifier.origin(block.stack).kind == Origin::Kind::bucket) {
      shared[role] += bytes;
    } else if (role == Role::gradients) {
      gradients += bytes;
    } else if (rest == bytes && role != Role::workspace) {
      own[block.label][role] += bytes;
    }
  }
  keep_trained(trainable, classifier.passes(), text_of);
  deal_to_weights(std::move(trainable), gradients, shared, own);
  own.erase(0);
  return own;
}

std::string parent_path(const std::string& path) { return path.substr(0, path.rfind('.')); }

}  // namespace

std::vector<ModuleShare> module_shares(std::span<const TracedBlock> blocks, const RoleClassifier& classifier,
                                       const std::function<std::string(TextId)>& text_of) {
  std::map<std::string, ModuleShare> by_path;
  for (const auto& [label, roles] : bytes_by_label(blocks, classifier, text_of)) {
    for (std::string path = text_of(label);; path = parent_path(path)) {
      ModuleShare& module = by_path[path];
      module.name = path;
      module.bytes += roles.total();
      std::ranges::transform(roles, module.roles, module.roles.begin(), std::plus());
      if (path.find('.') == std::string::npos) break;
    }
  }
  std::vector<ModuleShare> modules;
  modules.reserve(by_path.size());
  for (auto& [path, module] : by_path) modules.push_back(std::move(module));
  std::ranges::stable_sort(modules, std::greater(), &ModuleShare::bytes);

  // The paths in the model that holds most are those that named_modules() gives. Other models' start with
  // their class.
  const std::string main_model = modules.empty() ? "" : modules.front().name + ".";
  std::map<std::string, std::size_t> places;
  for (std::size_t i = 0; i < modules.size(); ++i) {
    ModuleShare& module = modules[i];
    if (module.name.find('.') != std::string::npos) module.parent = places.at(parent_path(module.name));
    places[module.name] = i;
    if (module.name.starts_with(main_model)) module.name.erase(0, main_model.size());
  }
  return modules;
}

std::vector<const ModuleShare*> telling_modules(const std::vector<ModuleShare>& modules) {
  std::uint64_t total = 0;
  std::vector<std::uint64_t> in_submodules(modules.size());
  for (const ModuleShare& module : modules)
    (module.parent == SIZE_MAX ? total : in_submodules[module.parent]) += module.bytes;
  // A module is opened if it has over a quarter of the total, and at least half of that lies in its
  // submodules.
  std::vector<bool> is_opened(modules.size());
  std::vector<const ModuleShare*> shown;
  for (std::size_t i = 0; i < modules.size(); ++i) {
    const ModuleShare& module = modules[i];
    if (module.parent != SIZE_MAX && !is_opened[module.parent]) continue;
    is_opened[i] = module.bytes > total / 4 && in_submodules[i] >= module.bytes / 2;
    if (!is_opened[i]) shown.push_back(&module);
  }
  return shown;
}

}  // namespace memtally
