#include "tools/analysis/attribution.hpp"

#include <algorithm>

#include "tools/analysis/frames.hpp"
#include "tools/analysis/library_calls.hpp"
#include "tools/analysis/owners.hpp"

namespace memtally {
namespace {

template <class Wanted>
Stack frames_where(const Stack& stack, Wanted is_wanted) {
  Stack frames;
  std::ranges::copy_if(stack, std::back_inserter(frames), is_wanted);
  return frames;
}

bool is_binding_code(const Frame& frame) {
  return frame.file.find("/numba/") != std::string::npos ||
         frame.file.find("-packages/cuda/") != std::string::npos;
}

/// Under Python, a native frame counts as the user's only if it has a source line.
void attribute_to_script(const Stack& stack, Attribution& attribution) {
  const auto is_own = [](const Frame& frame) { return !frame.file.empty() && is_user_code(frame); };
  const auto is_above_framework = [](const Frame& frame) {
    return frame.is_python() && !is_framework_code(frame);
  };
  attribution.frames = frames_where(stack, is_own);
  if (attribution.frames.empty()) attribution.frames = frames_where(stack, is_above_framework);
  if (attribution.frames.empty()) attribution.frames = frames_where(stack, is_python);

  const auto first = std::ranges::find(stack, attribution.frames.front());
  auto inner = std::find_if(stack.begin(), first, is_above_framework);
  if (inner == first) inner = std::find_if(stack.begin(), first, is_python);
  if (inner != first) attribution.inner_line = *inner;
}

}  // namespace

// NOLINTNEXTLINE(misc-no-recursion): a stack has one label at most.
Attribution attribution_of(const Stack& stack) {
  if (stack.empty()) return {.activity = "no stack"};
  if (has_label(stack) && stack.size() > 1 && !stack[1]->is_label()) {
    Attribution attribution = attribution_of({stack.begin() + 1, stack.end()});
    attribution.inner_line.reset();
    attribution.library = stack.front()->function;
    return attribution;
  }
  Attribution attribution{.library = library_call_of(stack).name};
  if (std::ranges::any_of(stack, is_python)) {
    attribute_to_script(stack, attribution);
    // The lines within these two only pass the call on.
    if (const std::string owner = owner_of(stack); owner == numba || owner == cuda_python) {
      if (attribution.inner_line && is_binding_code(*attribution.inner_line)) attribution.inner_line.reset();
      attribution.library = owner;
    }
    return attribution;
  }
  // Without Python frames, only XLA's own threads compile.
  attribution.activity = std::ranges::any_of(stack, compiles_model) ? "XLA's autotuning, while it compiles"
                                                                    : autograd_step(stack);
  if (!attribution.activity.empty()) return attribution;

  attribution.frames = frames_where(stack, is_user_code);
  const Frame& innermost = stack.front();
  if (!attribution.frames.empty()) {
    if (attribution.library.empty() && attribution.frames.front()->module != innermost.module)
      attribution.library = file_name(innermost.module);
  } else if (!attribution.library.empty()) {
    std::swap(attribution.activity, attribution.library);
  } else {
    attribution.frames = stack;
  }
  return attribution;
}

Stack site_key(const Stack& stack) {
  Attribution attribution = attribution_of(stack);
  Stack key = std::move(attribution.frames);
  if (attribution.inner_line) key.push_back(*attribution.inner_line);
  if (!attribution.library.empty() || !attribution.activity.empty())
    key.emplace_back(Frame{.function = attribution.activity, .file = attribution.library});
  return key;
}

}  // namespace memtally
