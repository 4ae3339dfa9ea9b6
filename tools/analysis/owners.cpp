#include "tools/analysis/owners.hpp"

#include <array>

#include "schema/events/allocators.hpp"

namespace memtally {
namespace {

struct Owner {
  std::string_view file_prefix;
  const char* name;
};

constexpr std::array owners{Owner{"xla_cuda_plugin", xla_arena},
                            Owner{"xla_extension", xla_arena},
                            Owner{"pjrt_c_api_gpu_plugin", xla_arena},
                            Owner{"libnccl", "NCCL"},
                            Owner{"libcublas", "cuBLAS"},
                            Owner{"libcudnn", "cuDNN"},
                            Owner{"libcufft", "cuFFT"},
                            Owner{"libcusolver", "cuSOLVER"},
                            Owner{"libcusparse", "cuSPARSE"}};

}  // namespace

std::string owner_of(const std::string& module_path) {
  const std::string file = Path(module_path).filename();
  for (const Owner& owner : owners) {
    if (file.starts_with(owner.file_prefix)) return owner.name;
  }
  for (const AllocatorTraits& allocator : known_allocators()) {
    if (!allocator.library.empty() && module_path.find(allocator.library) != std::string::npos)
      return std::string(allocator.owner);
  }
  return file.empty() ? "unknown code" : file;
}

}  // namespace memtally
