// Where CPython keeps what a stack needs, in 64-bit builds with a GIL. The offsets hold within a minor
// version, and the tests check each row against that version's own traceback.
#pragma once

#include <array>
#include <cstddef>

namespace memtally {

struct PythonLayout {
  /// For a field that the version lacks.
  static constexpr std::size_t none = 1;

  int minor;
  // From the thread's state to its innermost frame, in one step or two.
  std::size_t frame;
  std::size_t frame_within;
  // In a frame.
  std::size_t caller;
  std::size_t code;
  std::size_t instruction;  ///< Until 3.10 a number, then an address.
  std::size_t owner;
  std::size_t is_entry;
  std::size_t locals;  ///< The arguments come first among them.
  // In a code object.
  std::size_t file;
  std::size_t function;
  std::size_t first_traceable;
  std::size_t code_size;  ///< From 3.11 the instructions follow at once.
  // Where the characters of a string start.
  std::size_t ascii_text;
  std::size_t other_text;

  // These are the same in all.
  static constexpr std::size_t type = 8;
  static constexpr std::size_t type_basic_size = 32;
  static constexpr std::size_t type_deallocate = 48;
  static constexpr std::size_t text_length = 16;
  static constexpr std::size_t text_state = 32;
  static constexpr int owned_by_generator = 1;
  static constexpr int owned_by_c_stack = 3;  ///< Or more.
};

// clang-format off
inline constexpr std::array<PythonLayout, 7> python_layouts = [] {
  constexpr std::size_t none = PythonLayout::none;
  return std::array<PythonLayout, 7>{{
      { 9, 24, none, 24, 32, 104, none, none, 360, 104, 112, none, 176, 48, 72},
      {10, 24, none, 24, 32,  96, none, none, 352, 104, 112, none, 176, 48, 72},
      {11, 56,    8, 48, 32,  56,   69,   68,  72, 112, 120,  168, 184, 48, 72},
      {12, 56,    0,  8,  0,  56,   70, none,  72, 112, 120,  176, 192, 40, 56},
      {13, 72, none,  8,  0,  56,   70, none,  72, 112, 120,  184, 200, 40, 56},
      {14, 72, none,  8,  0,  56,   74, none,  80, 112, 120,  192, 208, 40, 56},
      {15, 72, none,  8,  0,  56,   74, none,  80, 112, 120,  192, 208, 40, 56}}};
}();
// clang-format on

}  // namespace memtally
