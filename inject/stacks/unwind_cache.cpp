#include "inject/stacks/unwind_cache.hpp"

#include <unwind.h>

#include <algorithm>

#include "inject/host/addresses.hpp"
#include "inject/host/machine.hpp"

namespace memtally {
namespace {

/// The addresses of user code fit in this many bits.
constexpr unsigned address_bits = 48;
constexpr std::uint64_t address_mask = (std::uint64_t{1} << address_bits) - 1;
constexpr std::size_t word_bytes = sizeof(std::uintptr_t);

struct SlotFinder {
  std::uintptr_t anchor;
  std::span<void* const> remaining;
  std::vector<std::uint64_t> slots;

  /// Takes the next frame. Returns false when all frames are done, or when this one is not as expected.
  bool visit(std::uintptr_t pc, std::uintptr_t stack_pointer) {
    const std::uintptr_t address = stack_pointer - word_bytes;
    if (address < anchor) return slots.empty();
    // The two unwinders start in different frames of ours.
    if (slots.empty()) remaining = {std::ranges::find(remaining, at_address<void>(pc)), remaining.end()};
    const std::uintptr_t distance = (address - anchor) / word_bytes;
    if (remaining.empty() || address_of(remaining.front()) != pc || pc > address_mask ||
        distance >> (64 - address_bits) != 0 || field_of(address, 0) != pc)
      return false;
    slots.push_back(distance << address_bits | pc);
    remaining = remaining.subspan(1);
    return !remaining.empty();
  }
};

/// This uses the compiler's unwinder, because only that tells each frame's stack pointer. The result is empty
/// unless it finds the same frames.
std::vector<std::uint64_t> slots_of(std::uintptr_t anchor, std::span<void* const> frames) {
  SlotFinder finder{anchor, frames, {}};
  finder.slots.reserve(frames.size());
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* data) {
        return static_cast<SlotFinder*>(data)->visit(_Unwind_GetIP(context), _Unwind_GetCFA(context))
                   ? _URC_NO_REASON
                   : _URC_END_OF_STACK;
      },
      &finder);
  if (!finder.remaining.empty()) finder.slots.clear();
  return std::move(finder.slots);
}

}  // namespace

StackId UnwindCache::find(std::uintptr_t anchor, std::uint64_t context) const {
  // Slots are compared from the innermost outwards, so that nothing is read beyond the end of this stack.
  const auto is_there = [&](std::uint64_t slot) {
    return field_of(anchor, (slot >> address_bits) * word_bytes) == (slot & address_mask);
  };
  for (const CachedUnwind* entry = first_at({anchor, context}); entry != nullptr; entry = entry->next) {
    if (std::ranges::all_of(entry->slots, is_there)) return entry->stack;
  }
  return 0;
}

void UnwindCache::add(std::uintptr_t anchor, std::uint64_t context, std::span<void* const> frames,
                      StackId stack) {
  const LookupTable::Key key{anchor, context};
  const LookupTable::Key attempt{anchor, context + stack};
  const CachedUnwind* first = first_at(key);
  if (!calls_push_return_address || attempts_ >= max_attempts ||
      (first != nullptr && first->chain_length >= max_chain_length) || tried_.find(attempt))
    return;
  std::vector<std::uint64_t> slots = slots_of(anchor, frames);

  const std::scoped_lock lock(mutex_);
  ++attempts_;
  tried_.set(attempt, 1);
  if (!slots.empty())
    chains_.set(key, address_of(&entries_.emplace_back(CachedUnwind{
                         stack, first, first != nullptr ? first->chain_length + 1 : 1, std::move(slots)})));
}

const UnwindCache::CachedUnwind* UnwindCache::first_at(LookupTable::Key key) const {
  return at_address<const CachedUnwind>(chains_.find(key).value_or(0));
}

}  // namespace memtally
