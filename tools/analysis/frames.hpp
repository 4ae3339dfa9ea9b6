// Tells the user's own frames from those of libraries.
#pragma once

#include <algorithm>
#include <string>

#include "schema/query/stack_reader.hpp"

namespace memtally {

inline bool is_python(const Frame& frame) { return frame.is_python(); }
inline bool has_label(const Stack& stack) { return !stack.empty() && stack.front()->is_label(); }
/// Returns whether a frame lies outside installed packages, system and CUDA libraries, and their headers.
bool is_user_code(const Frame& frame);
/// Returns whether a Python frame is in the standard library, or in a framework whose allocator memtally
/// follows.
bool is_framework_code(const Frame& frame);

/// Returns the innermost frame of the user's, or else the innermost Python frame, or else the innermost of
/// all. The stack must not be empty. The view leading_frames in views.sql picks the same frame.
const Frame& leading_frame(const Stack& stack);

/// For a stack in PyTorch's backward pass, which has no Python frames, describes the operator that is
/// running. Returns an empty string for any other stack.
std::string autograd_step(const Stack& stack);

/// Returns whether a frame is the one through which a framework calls a model or one of its layers.
bool calls_layer(const Frame& frame);
/// Returns whether a framework was constructing a model, loading its weights or moving them to the GPU.
bool sets_up_model(const Frame& frame);
inline bool builds_model(const Stack& stack) { return std::ranges::any_of(stack, sets_up_model); }

/// Returns whether a frame compiles a model, or times its kernels to choose among them.
bool compiles_model(const Frame& frame);

/// Returns a function's name without its template arguments and return type.
std::string qualified_name(const std::string& function);
std::string file_name(const std::string& path);

}  // namespace memtally
