#include "tools/analysis/library_calls.hpp"

#include <algorithm>
#include <array>

#include "tools/analysis/frames.hpp"
#include "tools/analysis/owners.hpp"

namespace memtally {
namespace {

/// PyTorch takes the workspaces of cuBLAS from its own cache, in these functions. gemm_and_bias has one of
/// them inlined.
constexpr auto workspace_functions = std::to_array<std::string_view>(
    {"at::cuda::getCurrentCUDABlasHandle", "at::cuda::setWorkspaceForHandle",
     "at::cuda::getCUDABlasLtWorkspace", "at::cuda::getNewWorkspace", "at::cuda::blas::gemm_and_bias"});

bool takes_workspace(const Frame& frame) {
  return frame.function.find("at::cuda::") != std::string::npos &&
         std::ranges::count(workspace_functions, qualified_name(frame.function)) != 0;
}

std::string thing_created_by(const std::string& function) {
  if (function.find("Plan") != std::string::npos) return "plan";
  if (function.find("Create") != std::string::npos) return "handle";
  return function.find("CommInit") != std::string::npos || function.find("CommSplit") != std::string::npos
             ? "communicator"
             : "";
}

}  // namespace

LibraryCall library_call_of(const Stack& stack) {
  const auto script = std::ranges::find_if(stack, is_python);
  // The program called the outermost of the library's functions.
  const auto is_in_library = [](const Frame& frame) { return !cuda_library_of(frame.module).empty(); };
  const auto entry = std::find_if(std::reverse_iterator(script), stack.rend(), is_in_library);
  if (entry == stack.rend())
    return std::any_of(stack.begin(), script, takes_workspace) ? LibraryCall{cublas_workspace, "", true}
                                                               : LibraryCall{};
  const std::string library(cuda_library_of((*entry)->module));
  std::string function = qualified_name((*entry)->function);
  if (function.ends_with("_v2")) function.resize(function.size() - 3);

  const auto caller = std::ranges::find_if(entry.base(), stack.end(), [](const Frame& frame) {
    return is_user_code(frame) || frame.is_python() || frame.module.find("-packages/") != std::string::npos;
  });
  const bool is_called_by_user = caller != stack.end() && is_user_code(*caller);
  const std::string thing = thing_created_by(function);
  LibraryCall call{function, thing.empty() ? "" : library + " " + thing, !is_called_by_user || thing.empty()};
  // NCCL sets up its buffers on threads of its own, and in whichever collective comes first.
  if (function.empty() || (library == "NCCL" && !is_called_by_user)) call.name = library + "'s buffers";
  return call;
}

}  // namespace memtally
