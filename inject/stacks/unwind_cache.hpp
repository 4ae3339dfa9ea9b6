#pragma once

#include <deque>
#include <mutex>
#include <span>
#include <vector>

#include "inject/host/lookup_table.hpp"
#include "schema/events/event.hpp"

namespace memtally {

/// Recognises a stack that was seen before without unwinding it, from where its return addresses lay.
///
/// A return address and the stack pointer together fix where the next return address is. So if every stack
/// slot that held a return address last time still holds the same one, at the same distance from an `anchor`
/// in our own frame, then the stack is the same. This is quick because the loads do not depend on each other,
/// whereas each step of an unwinder waits for a table lookup.
class UnwindCache {
 public:
  /// Returns the calling thread's stack, or 0 if it is not cached. `context` is a hash of everything else
  /// that the stack's id depends on. This takes no lock.
  [[nodiscard]] StackId find(std::uintptr_t anchor, std::uint64_t context) const;
  /// Caches the calling thread's stack, whose return addresses are `frames`. This is slow, and is tried only
  /// once for each stack.
  void add(std::uintptr_t anchor, std::uint64_t context, std::span<void* const> frames, StackId stack);

 private:
  /// This bounds the cache's memory, and the time spent on filling it.
  static constexpr std::size_t max_attempts = 20'000;
  /// Entries with the same anchor and context are tried in turn, and with more of them unwinding is quicker.
  static constexpr std::size_t max_chain_length = 6;

  struct CachedUnwind {
    StackId stack;
    const CachedUnwind* next;  ///< Another with the same anchor and context.
    std::size_t chain_length;  ///< From this one on.
    /// Each has a return address in its low bits, and above them the slot's distance from the anchor in
    /// words.
    std::vector<std::uint64_t> slots;
  };

  [[nodiscard]] const CachedUnwind* first_at(LookupTable::Key key) const;

  LookupTable chains_;
  LookupTable tried_;
  std::atomic<std::size_t> attempts_{0};
  std::mutex mutex_;
  std::deque<CachedUnwind> entries_;
};

}  // namespace memtally
