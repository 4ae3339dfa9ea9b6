#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <set>
#include <span>
#include <tuple>
#include <vector>

#include "inject/emit/emitter.hpp"
#include "inject/host/lookup_table.hpp"
#include "inject/host/modules.hpp"
#include "inject/stacks/join.hpp"
#include "inject/stacks/python/frames.hpp"
#include "inject/stacks/unwind_cache.hpp"
#include "inject/stacks/unwinder.hpp"

namespace memtally {

/// Captures the calling thread's stack and gives it an id. Stacks are kept as a prefix tree, whose new nodes
/// are sent through the ring. A stack that was seen before costs only a look at its return addresses, and
/// takes no lock.
///
/// A module here is a shared library or the program itself, not a CUDA module.
class StackTree {
 public:
  /// Deeper stacks lose their outer frames.
  static constexpr std::size_t max_depth = 256;
  static constexpr std::size_t max_python_depth = 512;
  /// Past this many distinct stacks, new ones keep only their innermost frames. Past twice as many they are
  /// not recorded at all.
  static constexpr std::size_t max_stacks = 100'000;

  /// This is called when a module first appears on a stack, before that stack is returned. The loader has
  /// finished with the module by then, which is not true of every module that the loader lists.
  using LibraryObserver = void (*)(const LoadedModule&);

  /// A process has at most one StackTree.
  StackTree(Emitter& emitter, LibraryObserver observer);

  /// Returns the stack from the first frame outside memtally and CUDA's own libraries, or 0 if there is none.
  StackId capture() { return capture(max_depth, Extent::whole); }
  /// Does the same for a call from memtally's own Python code, whose frame is left out.
  StackId capture_beyond_script() { return capture(max_depth, Extent::beyond_script); }
  /// Captures only the native frames nearest to the call, which are enough to tell who frees a block.
  StackId capture_caller() { return capture(caller_depth, Extent::native); }

  /// Returns a stack with one more frame within, which names what a block is for, such as 'the View "grid"'.
  StackId with_label(StackId stack, TextId label);

  /// Returns null until Python has shown on a stack, and for a Python whose frames cannot be read.
  [[nodiscard]] const PythonFrames* python() const { return python_; }

  /// Returns the return address in the innermost frame of a captured stack, or 0.
  [[nodiscard]] std::uintptr_t innermost_pc(StackId stack) const {
    return innermost_pcs_.find({stack}).value_or(0);
  }
  /// Returns the file name of the module that holds an address, or an empty string if none does.
  std::string library_at(const void* address);
  /// Returns the file name of the module that called CUDA.
  std::string calling_library();

  /// Shows the observer every module that is loaded now, although it has not appeared on a stack.
  void report_loaded_modules();

  /// Stops trusting known addresses if a module has been unloaded, since another may take its place. Modules
  /// that have shown on a stack announce their end, but for the few that are built without the C runtime's
  /// start files. For those, this must be called now and then.
  void notice_unloads();

 private:
  // Each of these depths includes about a dozen frames of memtally, CUPTI and the driver, which are dropped.
  static constexpr std::size_t caller_depth = 32;
  static constexpr std::size_t library_search_depth = 48;
  static constexpr std::size_t depth_past_limit = 18;
  static constexpr std::size_t python_depth_past_limit = 8;

  enum class Extent : std::uint8_t { native, whole, beyond_script };
  using Frames = std::span<void* const>;
  using Lines = std::span<const PythonFrames::Line>;

  struct Module {
    LoadedModule loaded;
    bool is_cuda = false;
    bool was_seen = false;
    std::uint32_t id = 0;
  };

  static void finalize_module(void* inside);
  void module_closing(std::uintptr_t inside);
  StackId capture(std::size_t depth, Extent extent);
  StackId capture_with_python(std::size_t depth, PythonFrames& python, Extent extent);
  StackId identify(std::size_t depth, Lines lines, Extent extent);
  StackId unwind(std::size_t depth, Lines lines, Extent extent, std::uintptr_t anchor, std::uint64_t context);
  StackId look_up_new(Frames frames, Lines lines, Extent extent);
  [[nodiscard]] StackId known_stack(Frames frames, Lines lines) const;
  StackId define(Frames frames, Lines lines, Extent extent, bool is_cut);
  void report_new_modules(Frames frames);
  void start_python_frames(const LoadedModule& module);
  std::vector<JoinedFrame> join(Frames frames, Lines lines, Extent extent, bool is_cut);
  Frames outside_cuda(Frames frames);
  StackId node_for(StackId parent, JoinedFrame frame);
  void refresh_modules();
  Module* module_at(std::uintptr_t pc);
  std::uint32_t module_id(Module& module);

  Emitter& emitter_;
  const LibraryObserver observer_;
  Unwinder unwinder_;
  UnwindCache unwind_cache_;
  LookupTable
      known_stacks_;  ///< Each value is a stack and, above it, the count of unloads that it is good for.
  LookupTable innermost_pcs_;
  std::atomic<std::uint64_t> unloads_{0};
  std::atomic<std::uint64_t> announced_unloads_{0};  ///< Ahead of the above while a module is going.

  // Locks are taken in this order: observer_mutex_, mutex_, and then the Emitter's.
  std::mutex observer_mutex_;
  bool has_seen_python_ = false;
  std::atomic<PythonFrames*> python_{nullptr};

  // The loader's lock is never taken while this one is held.
  std::mutex mutex_;
  LoaderCounts counts_;
  std::vector<Module> modules_;  ///< By address.
  std::set<std::pair<std::string, std::uintptr_t>> seen_;
  std::map<std::tuple<std::string, std::string, std::uintptr_t>, std::uint32_t> module_ids_;
  Module script_{.loaded = {.path = python_module, .build_id = ""}};
  Module labels_{.loaded = {.path = label_module, .build_id = ""}};
  LoadedModule interpreter_;  ///< Empty where Python is linked into a program, whose frames must stay.
  LookupTable nodes_;
  StackId last_node_ = 0;
  std::atomic<std::size_t> stack_count_{0};
};

}  // namespace memtally
