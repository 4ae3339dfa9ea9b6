#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <span>
#include <tuple>
#include <vector>

#include "inject/host/modules.hpp"
#include "inject/lookup_table.hpp"
#include "inject/names.hpp"
#include "inject/stacks/unwinder.hpp"

namespace memtally {

/// Interns the calling thread's stack in a prefix tree, and sends new nodes through the ring.
/// A stack that was seen before costs a walk, a hash and a lookup without a lock.
class StackTree {
 public:
  /// Deeper stacks lose their outer frames.
  static constexpr std::size_t deepest = 256;

  StackTree(Ring& ring, Names& names) : ring_(ring), names_(names) {}

  /// The stack from the first frame outside memtally and CUDA's own libraries; 0 when there is none.
  StackId capture() { return capture(deepest); }
  /// Only the frames next to the call, which is enough to tell who frees.
  StackId capture_caller() { return capture(32); }

  /// The file name of the module that holds an address; empty when none does.
  std::string library_at(const void* address);
  /// That of the module that called CUDA.
  std::string calling_library();

  /// Stops trusting known addresses if a module has been unloaded, since another may take its place.
  void notice_unloads();

 private:
  struct Module {
    LoadedModule loaded;
    bool is_cuda = false;
    std::uint32_t id = 0;
  };

  StackId capture(std::size_t depth);
  StackId intern(std::span<void* const> frames);
  std::span<void* const> outside_cuda(std::span<void* const> frames);
  StackId node_for(StackId parent, std::uintptr_t pc);
  void refresh_modules();
  Module* module_at(std::uintptr_t pc);
  std::uint32_t module_id(Module& module);

  Ring& ring_;
  Names& names_;
  Unwinder unwinder_;
  LookupTable known_stacks_;
  std::atomic<std::uint64_t> unloads_{0};

  // Lock order: this, then that of Names. The loader's lock is never taken under it.
  std::mutex mutex_;
  LoaderCounts counts_;
  std::vector<Module> modules_;
  std::map<std::tuple<std::string, std::string, std::uintptr_t>, std::uint32_t> module_ids_;
  LookupTable nodes_;
  StackId last_node_ = 0;
};

}  // namespace memtally
