#include "inject/stacks/stack_tree.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <array>
#include <utility>

#include "inject/host/log.hpp"
#include "inject/host/redirect.hpp"
#include "inject/host/threads.hpp"
#include "schema/base/error.hpp"

namespace memtally {
namespace {

bool is_cuda_or_ours(const LoadedModule& module) {
  const std::string name = module.file_name();
  return module.contains(reinterpret_cast<std::uintptr_t>(&is_cuda_or_ours)) ||
         name.starts_with("libcuda.so") || name.starts_with("libcudart") || name.starts_with("libcupti") ||
         name.starts_with("libmemtally");
}

constexpr auto begin_of = [](const auto& module) { return module.loaded.begin; };

template <class T>
std::uint64_t hash_of(std::span<T> items) {
  if (items.empty()) return 0;
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(items.data()), items.size_bytes()});
}

LookupTable::Key key_of(std::span<void* const> frames, std::span<const PythonFrames::Line> lines) {
  return {hash_of(frames), hash_of(lines)};
}

StackTree* stack_tree_instance = nullptr;

}  // namespace

StackTree::StackTree(Emitter& emitter, LibraryObserver observer) : emitter_(emitter), observer_(observer) {
  stack_tree_instance = this;
}

/// Stands in for __cxa_finalize, which is the last thing that a module calls before it is unmapped.
void StackTree::finalize_module(void* inside) {
  abi::__cxa_finalize(inside);
  if (is_forked_child()) return;
  const ProgramThreadGuard guard;
  try {
    stack_tree_instance->module_closing(address_of(inside));
  } catch (const std::exception& error) {
    log::detail(error.what());
  }
}

void StackTree::module_closing(std::uintptr_t inside) {
  announced_unloads_ = loader_counts().unloads + 1;
  unwinder_.distrust_cache();
  const std::scoped_lock lock(mutex_);
  if (const Module* module = module_at(inside)) seen_.erase({module->loaded.path, module->loaded.bias});
}

StackId StackTree::capture(std::size_t depth, Extent extent) {
  if (unloads_.load(std::memory_order_relaxed) < announced_unloads_.load(std::memory_order_relaxed))
    notice_unloads();
  if (extent == Extent::native) return identify(depth, {}, extent);
  if (python_ == nullptr) {
    const StackId stack = identify(depth, {}, extent);
    // If Python has just been found on this very stack, it is captured again with its Python frames.
    if (python_ == nullptr) return stack;
  }
  return capture_with_python(depth, *python_, extent);
}

// This is not inlined, so that its large buffer takes no room on the small stacks of programs without Python.
[[gnu::noinline]] StackId StackTree::capture_with_python(std::size_t depth, PythonFrames& python,
                                                         Extent extent) {
  std::array<PythonFrames::Line, 2 * max_python_depth> buffer;
  return identify(depth, python.walk(buffer), extent);
}

// The first slot of a cached unwind holds this function's own return address, so the function must have a
// frame of its own. The fence at its end keeps the last call from becoming a jump.
[[gnu::noinline]] StackId StackTree::identify(std::size_t depth, Lines lines, Extent extent) {
  const std::uintptr_t anchor = address_of(__builtin_frame_address(0));
  // The shifts only keep the two small numbers from cancelling each other out.
  const std::uint64_t context = hash_of(lines) + (unloads_.load(std::memory_order_relaxed) << 40U) +
                                (static_cast<std::uint64_t>(extent) << 36U);
  StackId stack = unwind_cache_.find(anchor, context);
  if (stack == 0) stack = unwind(depth, lines, extent, anchor, context);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  return stack;
}

[[gnu::noinline]] StackId StackTree::unwind(std::size_t depth, Lines lines, Extent extent,
                                            std::uintptr_t anchor, std::uint64_t context) {
  std::array<void*, max_depth> buffer;
  const Frames frames = unwinder_.walk(std::span(buffer).first(depth));
  const StackId known = known_stack(frames, lines);
  if (known == 0) return look_up_new(frames, lines, extent);
  // Many stacks come only once, so a stack is cached when it comes for the second time.
  unwind_cache_.add(anchor, context, frames, known);
  return known;
}

StackId StackTree::known_stack(Frames frames, Lines lines) const {
  const std::uint64_t value = known_stacks_.find(key_of(frames, lines)).value_or(0);
  return value >> 32U == static_cast<std::uint32_t>(unloads_.load(std::memory_order_relaxed))
             ? static_cast<StackId>(value)
             : 0;
}

StackId StackTree::look_up_new(Frames frames, Lines lines, Extent extent) {
  if (stack_count_ < max_stacks) return define(frames, lines, extent, frames.size() == max_depth);

  frames = frames.first(std::min<std::size_t>(frames.size(), depth_past_limit));
  lines = lines.first(std::min<std::size_t>(lines.size(), python_depth_past_limit));
  if (const StackId known = known_stack(frames, lines); known != 0) return known;
  return stack_count_ < 2 * max_stacks ? define(frames, lines, extent, true) : 0;
}

StackId StackTree::define(Frames frames, Lines lines, Extent extent, bool is_cut) {
  refresh_modules();
  report_new_modules(frames);
  const std::scoped_lock lock(mutex_);
  const std::vector<JoinedFrame> joined = join(frames, lines, extent, is_cut);
  StackId node = 0;
  for (auto frame = joined.rbegin(); frame != joined.rend(); ++frame) {
    node = node_for(node, *frame);
    if (node == 0) break;
  }
  if (node == 0) return 0;
  if (!innermost_pcs_.find({node}) && ++stack_count_ == max_stacks)
    emitter_.add_notice("the limit of " + std::to_string(max_stacks) +
                        " distinct stacks was reached, so later ones have only their innermost frames");
  innermost_pcs_.set({node}, joined.front().pc);
  known_stacks_.set(key_of(frames, lines), counts_.unloads << 32U | node);
  return node;
}

void StackTree::report_new_modules(Frames frames) {
  const std::scoped_lock observing(observer_mutex_);
  std::vector<LoadedModule> unseen;
  std::unique_lock lock(mutex_);
  for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
    Module* module = module_at(address_of(*frame));
    if (module == nullptr || module->is_cuda || std::exchange(module->was_seen, true)) continue;
    if (seen_.emplace(module->loaded.path, module->loaded.bias).second) unseen.push_back(module->loaded);
  }
  lock.unlock();
  for (const LoadedModule& module : unseen) {
    const std::array<Redirection, 1> hook{{{"__cxa_finalize", finalize_module}}};
    // The program itself is never unloaded.
    if (!module.path.empty()) redirect_imports_of(at_address<void>(module.begin), hook);
    if (!has_seen_python_ && Interpreter::is_in(module)) start_python_frames(module);
    observer_(module);
  }
}

void StackTree::report_loaded_modules() {
  const std::vector<LoadedModule> modules = relocated_modules();
  const std::scoped_lock observing(observer_mutex_);
  for (const LoadedModule& module : modules) observer_(module);
}

void StackTree::start_python_frames(const LoadedModule& module) {
  has_seen_python_ = true;
  const std::string name = Path(module.absolute_path()).filename();
  std::unique_lock lock(mutex_);
  if (name.starts_with("python") || name.starts_with("libpython")) interpreter_ = module;
  const std::uint32_t id = module_id(script_);
  lock.unlock();
  try {
    python_ = new PythonFrames(module, id, emitter_);
  } catch (const Error& error) {
    emitter_.add_notice(std::string("stacks have no Python frames: ") + error.what());
  }
}

std::vector<JoinedFrame> StackTree::join(Frames frames, Lines lines, Extent extent, bool is_cut) {
  using Role = NativeFrame::Role;
  const PythonFrames* python = python_;
  std::vector<NativeFrame> native;
  for (const void* frame : outside_cuda(frames)) {
    const std::uintptr_t pc = address_of(frame);
    native.push_back({pc, python != nullptr && python->is_evaluator(pc) ? Role::evaluator
                          : interpreter_.contains(pc)                   ? Role::interpreter
                                                                        : Role::other});
  }
  std::vector<JoinedFrame> joined = join_frames(native, lines, is_cut);
  const auto script = std::ranges::find(joined, 0U, &JoinedFrame::pc);
  if (extent == Extent::beyond_script && script != joined.end()) joined.erase(joined.begin(), script + 1);
  return joined;
}

void StackTree::notice_unloads() {
  if (loader_counts().unloads != unloads_.load(std::memory_order_relaxed)) refresh_modules();
}

std::string StackTree::library_at(const void* address) {
  refresh_modules();
  const std::scoped_lock lock(mutex_);
  const Module* module = module_at(address_of(address));
  if (module == nullptr) return "";
  return module->loaded.path.empty() ? Path(module->loaded.absolute_path()).filename().string()
                                     : module->loaded.file_name();
}

std::string StackTree::calling_library() {
  std::array<void*, library_search_depth> buffer;
  std::span<void* const> frames = unwinder_.walk(buffer);
  refresh_modules();
  std::unique_lock lock(mutex_);
  frames = outside_cuda(frames);
  lock.unlock();
  return frames.empty() ? "" : library_at(frames.front());
}

StackTree::Frames StackTree::outside_cuda(Frames frames) {
  const auto first = std::ranges::find_if(frames, [&](const void* pc) {
    const Module* module = module_at(address_of(pc));
    return module == nullptr || !module->is_cuda;
  });
  return {first, frames.end()};
}

StackId StackTree::node_for(StackId parent, JoinedFrame frame) {
  Module* module = frame.line != 0 ? &script_ : module_at(frame.pc);
  const std::uint64_t place = frame.pc + frame.line;
  const event::StackNode node{.pc = frame.pc,
                              .offset = module != nullptr ? place - module->loaded.bias : place,
                              .id = last_node_ + 1,
                              .parent = parent,
                              .module = module != nullptr ? module_id(*module) : 0};
  const LookupTable::Key key{place, std::uint64_t{parent} << 32U | node.module};
  if (const auto known = nodes_.find(key)) return static_cast<StackId>(*known);
  if (!emitter_.push(node)) return 0;
  nodes_.set(key, node.id);
  return ++last_node_;
}

StackId StackTree::with_label(StackId stack, TextId label) {
  // No other node has this key, since its place would have to be an address or a line of a real module.
  const LookupTable::Key key{~std::uint64_t{label}, stack};
  if (const auto known = nodes_.find(key)) return static_cast<StackId>(*known);
  const std::scoped_lock lock(mutex_);
  if (const auto known = nodes_.find(key)) return static_cast<StackId>(*known);
  // A program may number its labels, and those must leave room for its calls.
  if (stack == 0 || label == 0 || stack_count_ >= max_stacks / 2) return stack;
  const event::StackNode node{
      .offset = label, .id = last_node_ + 1, .parent = stack, .module = module_id(labels_)};
  if (!emitter_.push(event::SourceLine{.module = node.module, .offset = label, .function = label}) ||
      !emitter_.push(node))
    return stack;
  ++stack_count_;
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
  std::ranges::sort(modules, {}, begin_of);
  const std::scoped_lock lock(mutex_);
  // Another thread may have looked later than we did, and finished sooner.
  if (counts.loads < counts_.loads || counts.unloads < counts_.unloads) return;
  modules_ = std::move(modules);
  const auto has_gone = [&](const auto& seen) {
    return std::ranges::none_of(modules_, [&](const Module& module) {
      return module.loaded.bias == seen.second && module.loaded.path == seen.first;
    });
  };
  if (counts.unloads != counts_.unloads && std::erase_if(seen_, has_gone) != 0) unwinder_.distrust_cache();
  counts_ = counts;
  unloads_.store(counts.unloads, std::memory_order_relaxed);
}

StackTree::Module* StackTree::module_at(std::uintptr_t pc) {
  const auto next = std::ranges::upper_bound(modules_, pc, {}, begin_of);
  return next != modules_.begin() && std::prev(next)->loaded.contains(pc) ? &*std::prev(next) : nullptr;
}

std::uint32_t StackTree::module_id(Module& module) {
  if (module.id != 0) return module.id;
  const LoadedModule& loaded = module.loaded;
  const std::tuple key{loaded.absolute_path(), loaded.build_id, loaded.bias};
  if (const auto known = module_ids_.find(key); known != module_ids_.end()) return module.id = known->second;

  const event::Module definition{.load_address = loaded.bias,
                                 .id = static_cast<std::uint32_t>(module_ids_.size() + 1),
                                 .path = emitter_.intern(std::get<0>(key)),
                                 .build_id = emitter_.intern(loaded.build_id)};
  if (emitter_.push(definition)) module.id = module_ids_[key] = definition.id;
  return module.id;
}

}  // namespace memtally
