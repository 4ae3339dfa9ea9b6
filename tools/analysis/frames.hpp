// Tells whose a frame is.
#pragma once

#include <string>

#include "schema/query/stack_reader.hpp"

namespace memtally {

inline bool is_python(const Frame& frame) { return frame.is_python(); }
/// Outside installed packages, system and CUDA libraries, and their headers.
bool is_users(const Frame& frame);
/// For a Python frame: in PyTorch, CuPy or the standard library.
bool is_frameworks(const Frame& frame);

/// The innermost of the user's, or else the innermost Python frame, or else the innermost. There must be one.
const Frame& leading_frame(const Stack& stack);

/// The node of the backward graph that is being run, or else the engine that runs them; empty for neither.
std::string autograd_step(const Stack& stack);

/// Without template arguments and return type.
std::string qualified_name(const std::string& function);
std::string file_name(const std::string& path);

}  // namespace memtally
