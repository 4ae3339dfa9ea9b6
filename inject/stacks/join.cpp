#include "inject/stacks/join.hpp"

#include <algorithm>

namespace memtally {

std::vector<JoinedFrame> join_frames(std::span<const NativeFrame> native,
                                     std::span<const std::uint32_t> lines, bool is_cut) {
  using Role = NativeFrame::Role;
  std::vector<JoinedFrame> joined;
  auto line = lines.begin();
  const auto add_calls = [&](std::ptrdiff_t calls) {
    for (; line != lines.end() && calls > 0; ++line) {
      if (*line != 0) {
        joined.push_back({.line = *line});
      } else {
        --calls;
      }
    }
  };

  auto evaluators = std::ranges::count(native, Role::evaluator, &NativeFrame::role);
  // These are calls of the evaluator that have Python frames, but whose native frame was not recognised.
  auto unseen = is_cut ? 0 : std::ranges::count(lines, 0U) - evaluators;
  bool run_lacks_evaluator = false;
  for (const NativeFrame& frame : native) {
    if (lines.empty() || frame.role == Role::other) {
      if (run_lacks_evaluator && unseen > 0) {
        add_calls(1);
        --unseen;
      }
      run_lacks_evaluator = false;
      joined.push_back({.pc = frame.pc});
    } else if (frame.role == Role::evaluator) {
      add_calls(--evaluators == 0 && !is_cut ? PTRDIFF_MAX : 1);
      run_lacks_evaluator = false;
    } else if (&frame == &native.front() || (&frame - 1)->role == Role::other) {
      run_lacks_evaluator = true;
    }
  }
  add_calls(PTRDIFF_MAX);
  return joined;
}

}  // namespace memtally
