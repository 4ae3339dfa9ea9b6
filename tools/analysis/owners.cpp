#include "tools/analysis/owners.hpp"

#include <algorithm>
#include <array>

#include "schema/events/allocators.hpp"
#include "tools/analysis/frames.hpp"

namespace memtally {
namespace {

struct Owner {
  std::string_view file_prefix;
  const char* name;
};

constexpr std::array xla_plugins{"xla_cuda_plugin", "xla_extension", "pjrt_c_api_gpu_plugin"};
constexpr std::array cuda_libraries{Owner{"libnccl", "NCCL"},        Owner{"libcublas", "cuBLAS"},
                                    Owner{"libcudnn", "cuDNN"},      Owner{"libcufft", "cuFFT"},
                                    Owner{"libcurand", "cuRAND"},    Owner{"libcusolver", "cuSOLVER"},
                                    Owner{"libcusparse", "cuSPARSE"}};

}  // namespace

std::string_view cuda_library_of(const std::string& module_path) {
  const std::string_view file = std::string_view(module_path).substr(module_path.rfind('/') + 1);
  for (const Owner& library : cuda_libraries) {
    if (file.starts_with(library.file_prefix)) return library.name;
  }
  return {};
}

std::string owner_of(const std::string& module_path) {
  const std::string file = Path(module_path).filename();
  if (const std::string_view library = cuda_library_of(module_path); !library.empty())
    return std::string(library);
  for (const char* plugin : xla_plugins) {
    if (file.starts_with(plugin)) return xla_arena;
  }
  for (const AllocatorTraits& allocator : known_allocators()) {
    if (!allocator.library.empty() && module_path.find(allocator.library) != std::string::npos)
      return std::string(allocator.owner);
  }
  if (module_path.find("/cuda/bindings/") != std::string::npos) return cuda_python;
  return file.empty() ? "unknown code" : file;
}

std::string owner_of(const Stack& stack) {
  std::string owner = owner_of(stack.empty() ? "" : stack.front()->module);
  if (owner != cuda_python && !owner.starts_with("libffi") && !owner.starts_with("_ctypes")) return owner;
  const auto script = std::ranges::find_if(stack, is_python);
  return script != stack.end() && (*script)->file.find("/numba/cuda/") != std::string::npos ? numba : owner;
}

}  // namespace memtally
