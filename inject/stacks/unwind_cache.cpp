#include "inject/stacks/unwind_cache.hpp"

#include <unwind.h>

#include <algorithm>

#include "inject/host/addresses.hpp"
#include "inject/host/machine.hpp"

namespace memtally {
namespace {

constexpr unsigned address_bits = 48;
constexpr std::uint64_t address_mask = (std::uint64_t{1} << address_bits) - 1;
constexpr std::size_t word_bytes = sizeof(std::uintptr_t);

struct Survey {
  std::uintptr_t anchor;
  std::span<void* const> unmet;
  std::vector<std::uint64_t> marks;

  /// False once the stack turns out to be one that cannot be marked, or all of it is.
  bool pass(std::uintptr_t pc, std::uintptr_t stack_pointer) {
    const std::uintptr_t place = stack_pointer - word_bytes;
    if (place < anchor) return marks.empty();
    // The two unwinders start in different frames of ours.
    if (marks.empty()) unmet = {std::ranges::find(unmet, at_address<void>(pc)), unmet.end()};
    const std::uintptr_t distance = (place - anchor) / word_bytes;
    if (unmet.empty() || address_of(unmet.front()) != pc || pc > address_mask ||
        distance >> (64 - address_bits) != 0 || field_of(place, 0) != pc)
      return false;
    marks.push_back(distance << address_bits | pc);
    unmet = unmet.subspan(1);
    return !unmet.empty();
  }
};

/// Only the compiler's unwinder tells each frame's stack pointer. Empty unless it finds the same frames.
std::vector<std::uint64_t> marks_of(std::uintptr_t anchor, std::span<void* const> frames) {
  Survey survey{anchor, frames, {}};
  survey.marks.reserve(frames.size());
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* data) {
        return static_cast<Survey*>(data)->pass(_Unwind_GetIP(context), _Unwind_GetCFA(context))
                   ? _URC_NO_REASON
                   : _URC_END_OF_STACK;
      },
      &survey);
  if (!survey.unmet.empty()) survey.marks.clear();
  return std::move(survey.marks);
}

}  // namespace

StackId Trails::find(std::uintptr_t anchor, std::uint64_t context) const {
  // From the innermost on, so that no place is read that this stack does not have.
  const auto is_there = [&](std::uint64_t mark) {
    return field_of(anchor, (mark >> address_bits) * word_bytes) == (mark & address_mask);
  };
  for (const Trail* trail = first_at({anchor, context}); trail != nullptr; trail = trail->other) {
    if (std::ranges::all_of(trail->marks, is_there)) return trail->stack;
  }
  return 0;
}

void Trails::learn(std::uintptr_t anchor, std::uint64_t context, std::span<void* const> frames,
                   StackId stack) {
  const LookupTable::Key key{anchor, context};
  const LookupTable::Key attempt{anchor, context + stack};
  const Trail* first = first_at(key);
  if (!calls_push_return_address || attempts_ >= most_attempts ||
      (first != nullptr && first->others + 1 >= most_for_one_anchor) || tried_.find(attempt))
    return;
  std::vector<std::uint64_t> marks = marks_of(anchor, frames);

  const std::scoped_lock lock(mutex_);
  ++attempts_;
  tried_.set(attempt, 1);
  if (!marks.empty())
    first_.set(key, address_of(&trails_.emplace_back(
                        Trail{stack, first, first != nullptr ? first->others + 1 : 0, std::move(marks)})));
}

const Trails::Trail* Trails::first_at(LookupTable::Key key) const {
  return at_address<const Trail>(first_.find(key).value_or(0));
}

}  // namespace memtally
