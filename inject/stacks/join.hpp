// Puts a thread's Python frames among its native ones, in call order.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace memtally {

struct NativeFrame {
  enum class Role : std::uint8_t { other, interpreter, evaluator };

  std::uintptr_t pc = 0;
  Role role = Role::other;
};

/// A native frame, which has a `pc`, or a Python frame, which has a `line`. The other member is 0.
struct JoinedFrame {
  std::uintptr_t pc = 0;
  std::uint32_t line = 0;

  bool operator==(const JoinedFrame&) const = default;
};

/// Replaces each native frame of Python's evaluator with the Python frames that it runs, and drops the
/// interpreter's other frames. In `lines`, the frames of one call of the evaluator end with a 0. Both lists,
/// and the result, are innermost first. `is_cut` says that the outer native frames are missing.
///
/// A compiler may move rare paths out of the evaluator, where they pass for the rest of the interpreter. No
/// Python frame is lost or reordered by that, though some may then stand on the wrong side of a native one.
std::vector<JoinedFrame> join_frames(std::span<const NativeFrame> native,
                                     std::span<const std::uint32_t> lines, bool is_cut);

}  // namespace memtally
