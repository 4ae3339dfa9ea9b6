#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <span>
#include <tuple>
#include <vector>

#include "inject/host/modules.hpp"
#include "inject/host/lookup_table.hpp"
#include "inject/emit/emitter.hpp"
#include "inject/stacks/python/frames.hpp"
#include "inject/stacks/join.hpp"
#include "inject/stacks/unwind_cache.hpp"
#include "inject/stacks/unwinder.hpp"

namespace memtally {

/// Interns the calling thread's stack in a prefix tree, and sends new nodes through the ring.
/// A stack that was seen before costs a look at its return addresses, and no lock.
class StackTree {
 public:
  /// Deeper stacks lose their outer frames.
  static constexpr std::size_t deepest = 256;
  static constexpr std::size_t deepest_in_python = 512;
  /// Later ones keep only their innermost frames, and past twice as many none.
  static constexpr std::size_t most_stacks = 100'000;

  /// Is told of each module when it first shows on a stack, before any such stack is returned. By then the
  /// loader is done with it, which is not true of every module that it lists.
  using Greeter = std::function<void(const LoadedModule&)>;

  /// There is at most one.
  StackTree(Ring& ring, Names& names, Greeter greet);

  /// The stack from the first frame outside memtally and CUDA's own libraries; 0 when there is none.
  StackId capture() { return capture(deepest, Extent::whole); }
  /// The same for a call from our own Python code, which is left out.
  StackId capture_beyond_script() { return capture(deepest, Extent::beyond_script); }
  /// Only the native frames next to the call, which is enough to tell who frees.
  StackId capture_caller() { return capture(32, Extent::native); }

  /// An address in the innermost frame of a stack that was captured; 0 for none.
  [[nodiscard]] std::uintptr_t innermost_pc(StackId stack) const {
    return innermost_pcs_.find({stack}).value_or(0);
  }
  /// The file name of the module that holds an address; empty when none does.
  std::string library_at(const void* address);
  /// That of the module that called CUDA.
  std::string calling_library();

  /// Stops trusting known addresses if a module has been unloaded, since another may take its place. Modules
  /// that have shown on a stack announce their end, but for the few that are built without the C runtime's
  /// start files. For those, this must be called now and then.
  void notice_unloads();

 private:
  enum class Extent : std::uint8_t { native, whole, beyond_script };
  using Frames = std::span<void* const>;
  using Lines = std::span<const PythonFrames::Line>;

  struct Module {
    LoadedModule loaded;
    bool is_cuda = false;
    bool was_greeted = false;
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
  void greet_new_modules(Frames frames);
  void greet_python(const LoadedModule& module);
  std::vector<JoinedFrame> join(Frames frames, Lines lines, Extent extent, bool is_cut);
  Frames outside_cuda(Frames frames);
  StackId node_for(StackId parent, JoinedFrame frame);
  void refresh_modules();
  Module* module_at(std::uintptr_t pc);
  std::uint32_t module_id(Module& module);

  Ring& ring_;
  Names& names_;
  const Greeter greet_;
  Unwinder unwinder_;
  Trails trails_;
  LookupTable
      known_stacks_;  ///< Each value is a stack and, above it, the count of unloads that it is good for.
  LookupTable innermost_pcs_;
  std::atomic<std::uint64_t> unloads_{0};
  std::atomic<std::uint64_t> announced_unloads_{0};  ///< Ahead of the above while a module is going.

  // Lock order: this, then the next, then that of Names.
  std::mutex greeting_mutex_;
  bool has_met_python_ = false;
  std::atomic<PythonFrames*> python_{nullptr};

  // The loader's lock is never taken under it.
  std::mutex mutex_;
  LoaderCounts counts_;
  std::vector<Module> modules_;  ///< By address.
  std::set<std::pair<std::string, std::uintptr_t>> greeted_;
  std::map<std::tuple<std::string, std::string, std::uintptr_t>, std::uint32_t> module_ids_;
  Module script_{.loaded = {.path = python_module, .build_id = ""}};
  LoadedModule interpreter_;  ///< Empty where Python is linked into a program, whose frames must stay.
  LookupTable nodes_;
  StackId last_node_ = 0;
  std::atomic<std::size_t> stack_count_{0};
};

}  // namespace memtally
