#include "inject/stacks/stack_tree.hpp"

#include <algorithm>
#include <array>

namespace memtally {
namespace {

bool is_cuda_or_ours(const LoadedModule& module) {
  const std::string name = module.file_name();
  return module.contains(reinterpret_cast<std::uintptr_t>(&is_cuda_or_ours)) ||
         name.starts_with("libcuda.so") || name.starts_with("libcudart") || name.starts_with("libcupti");
}

std::uint64_t hash_of(std::span<void* const> frames) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(frames.data()), frames.size_bytes()});
}

}  // namespace

StackId StackTree::capture(std::size_t depth) {
  std::array<void*, deepest> buffer;
  const auto frames = unwinder_.walk(std::span(buffer).first(depth));
  const auto key = [&, hash = hash_of(frames)] {
    return LookupTable::Key{hash, unloads_.load(std::memory_order_relaxed)};
  };
  if (const auto known = known_stacks_.find(key())) return static_cast<StackId>(*known);

  refresh_modules();
  const std::scoped_lock lock(mutex_);
  const StackId stack = intern(frames);
  if (stack != 0) known_stacks_.set(key(), stack);
  return stack;
}

void StackTree::notice_unloads() { unloads_.store(loader_counts().unloads, std::memory_order_relaxed); }

std::string StackTree::library_at(const void* address) {
  refresh_modules();
  const std::scoped_lock lock(mutex_);
  const Module* module = module_at(address_of(address));
  if (module == nullptr) return "";
  return module->loaded.path.empty() ? Path(module->loaded.absolute_path()).filename().string()
                                     : module->loaded.file_name();
}

std::string StackTree::calling_library() {
  std::array<void*, 48> buffer;
  std::span<void* const> frames = unwinder_.walk(buffer);
  refresh_modules();
  if (const std::scoped_lock lock(mutex_); (frames = outside_cuda(frames)).empty()) return "";
  return library_at(frames.front());
}

std::span<void* const> StackTree::outside_cuda(std::span<void* const> frames) {
  const auto first = std::ranges::find_if(frames, [&](const void* pc) {
    const Module* module = module_at(address_of(pc));
    return module == nullptr || !module->is_cuda;
  });
  return {first, frames.end()};
}

StackId StackTree::intern(std::span<void* const> frames) {
  frames = outside_cuda(frames);
  StackId node = 0;
  for (auto frame = frames.end(); frame != frames.begin();) {
    node = node_for(node, address_of(*--frame));
    if (node == 0) break;
  }
  return node;
}

StackId StackTree::node_for(StackId parent, std::uintptr_t pc) {
  Module* module = module_at(pc);
  const event::StackNode node{.pc = pc,
                              .offset = module != nullptr ? pc - module->loaded.bias : pc,
                              .id = last_node_ + 1,
                              .parent = parent,
                              .module = module != nullptr ? module_id(*module) : 0};
  const LookupTable::Key key{pc, std::uint64_t{parent} << 32U | node.module};
  if (const auto known = nodes_.find(key)) return static_cast<StackId>(*known);
  if (!ring_.push(node)) return 0;
  nodes_.set(key, node.id);
  return ++last_node_;
}

void StackTree::refresh_modules() {
  const LoaderCounts counts = loader_counts();
  if (const std::scoped_lock lock(mutex_); counts == counts_) return;

  std::vector<Module> modules;
  for (LoadedModule& loaded : loaded_modules()) {
    const bool is_cuda = is_cuda_or_ours(loaded);
    modules.push_back({std::move(loaded), is_cuda});
  }
  const std::scoped_lock lock(mutex_);
  // Another thread may have looked later than we did, and finished sooner.
  if (counts.loads < counts_.loads || counts.unloads < counts_.unloads) return;
  modules_ = std::move(modules);
  counts_ = counts;
  unloads_.store(counts.unloads, std::memory_order_relaxed);
}

StackTree::Module* StackTree::module_at(std::uintptr_t pc) {
  const auto found =
      std::ranges::find_if(modules_, [&](const Module& module) { return module.loaded.contains(pc); });
  return found != modules_.end() ? &*found : nullptr;
}

std::uint32_t StackTree::module_id(Module& module) {
  if (module.id != 0) return module.id;
  const LoadedModule& loaded = module.loaded;
  const std::tuple key{loaded.path, loaded.build_id, loaded.bias};
  if (const auto known = module_ids_.find(key); known != module_ids_.end()) return module.id = known->second;

  const event::Module definition{.load_address = loaded.bias,
                                 .id = static_cast<std::uint32_t>(module_ids_.size() + 1),
                                 .path = names_.id(loaded.absolute_path()),
                                 .build_id = names_.id(loaded.build_id)};
  if (ring_.push(definition)) module.id = module_ids_[key] = definition.id;
  return module.id;
}

}  // namespace memtally
