#pragma once

#include <deque>
#include <mutex>
#include <span>
#include <vector>

#include "inject/host/lookup_table.hpp"
#include "schema/event.hpp"

namespace memtally {

/// Knows a stack again without unwinding it, by the places where its return addresses lay.
///
/// A return address and the stack pointer fix where the next return address is. So if, from the same `anchor`
/// in our own frame, each place holds what it held then, the stack is the same. Those loads do not depend on
/// each other, where an unwinder's each wait for a lookup.
class Trails {
 public:
  /// `context` stands for all else that the stack's id depends on. 0 when it is not known. This takes no
  /// lock.
  [[nodiscard]] StackId find(std::uintptr_t anchor, std::uint64_t context) const;
  /// For the calling thread's stack, of which `frames` are the return addresses. It tries once for each, and
  /// is slow then.
  void learn(std::uintptr_t anchor, std::uint64_t context, std::span<void* const> frames, StackId stack);

 private:
  static constexpr std::size_t most_attempts = 20'000;
  static constexpr std::size_t most_for_one_anchor = 6;

  struct Trail {
    StackId stack;
    const Trail* other;  ///< With the same anchor and context.
    std::size_t others;
    std::vector<std::uint64_t>
        marks;  ///< Each is a return address, and above that its distance from the anchor in words.
  };

  [[nodiscard]] const Trail* first_at(LookupTable::Key key) const;

  LookupTable first_;
  LookupTable tried_;
  std::atomic<std::size_t> attempts_{0};
  std::mutex mutex_;
  std::deque<Trail> trails_;
};

}  // namespace memtally
