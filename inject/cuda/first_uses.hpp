#pragma once

#include <mutex>
#include <set>
#include <unordered_map>
#include <vector>

#include "inject/host/lookup_table.hpp"
#include "schema/base/terms.hpp"

namespace memtally {

/// Remembers which kernels, graphs and the like have been used. Only a first use can take memory, so only
/// that is measured.
///
/// The driver gives a handle another meaning once its *owner* has gone: the module, library or instantiated
/// graph that it came from. So what is known of a handle ends with its owner. What is known of a handle whose
/// owner is not known ends with any module.
class FirstUses {
 public:
  using Handle = std::uint64_t;
  /// The first half is a handle.
  using Key = LookupTable::Key;
  enum class Use : std::uint8_t { none, captured, done };

  /// These two are for the hot path, and take no lock.
  [[nodiscard]] Use use_of(Key key) const { return static_cast<Use>(uses_.find(key).value_or(0)); }
  /// The name that was noted, or 0.
  [[nodiscard]] TextId name_of(Key key) const {
    return static_cast<TextId>(uses_.find(key).value_or(0) >> 32U);
  }
  void note(Key key, Use use, TextId name = 0);

  /// `context` is the one that it ends with, or 0, and `site` is the stack that made it.
  void owner_created(Handle owner, std::uint32_t context, StackId site);
  void handle_derived(Handle handle, Handle source);
  /// The stack that made a handle's owner; 0 when that is not known.
  StackId site_of(Handle handle);
  void owner_ending(Handle owner);
  void module_unloading() { owner_ending(no_owner); }
  void context_ending(std::uint32_t context);
  /// Makes every next use a first one again, for when kernels may need their memory anew.
  void forget_uses();

  /// How many handles and uses are held.
  std::size_t size();

 private:
  static constexpr Handle no_owner = 0;

  struct Owner {
    std::uint32_t context = 0;
    StackId site = 0;
    std::vector<Handle> handles{};
    std::set<Key> keys{};
  };

  [[nodiscard]] Handle owner_of(Handle handle) const;
  void forget(Handle handle, const Owner& owner);

  LookupTable uses_;
  std::mutex mutex_;
  std::unordered_map<Handle, Owner> owners_;
  std::unordered_map<Handle, Handle> owner_of_;
};

}  // namespace memtally
