#include "schema/events/allocators.hpp"

#include <algorithm>
#include <array>
#include <string>

#include "schema/base/error.hpp"

namespace memtally {
namespace {

constexpr auto allocator_rows = std::to_array<AllocatorTraits>({
    {.id = Allocator{0},
     .pool_name = "PyTorch",
     .library = "/libc10_cuda",
     .owner = "PyTorch's allocator",
     .python_package = "-packages/torch/",
     .caches = true,
     .cache_kind = CacheKind::size_classes,
     .block_rounding = 512,
     .reports_every_refusal = true,
     .has_pluggable_backend = true,
     .hint_when_unseen = "memtally cannot see inside this PyTorch's allocator, since its hook was not found, "
                         "so tensors are unknown",
     .layer_caller = "/torch/nn/modules/module.py",
     .hint_for_kept_blocks = "Something still refers to these tensors. If it is a result with its graph, "
                             "such as a loss, keep .item() or .detach() instead",
     .graph_pool_setting = "pool=torch.cuda.graph_pool_handle()",
     .settings_variable = "PYTORCH_CUDA_ALLOC_CONF",
     .fragmentation_setting = "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True",
     .limit_setting = "torch.cuda.set_per_process_memory_fraction"},
    {.id = Allocator{1},
     .pool_name = "CuPy",
     .library = "/cupy_backends/",
     .owner = "CuPy",
     .python_package = "-packages/cupy/",
     .caches = true,
     .cache_kind = CacheKind::exact_segments,
     .hint_when_unseen =
         "memtally cannot see inside CuPy here. It needs CuPy's MemoryPool, and the folder "
         "memtally/python, beside libmemtally.so, on the PYTHONPATH, where memtally run puts it",
     .hint_for_kept_blocks = "Something still refers to these arrays, or to views of them. Drop it, or keep "
                             "a copy on the host with .get()",
     .limit_setting = "set_limit or CUPY_GPU_MEMORY_LIMIT"},
    // Any pool that a program describes through NVTX's memory extension.
    {.id = Allocator{2}, .pool_name = "unnamed pool", .pools_nest = true},
    {.id = Allocator{3},
     .pool_name = "JAX",
     .library = "/xla_cuda_plugin",
     .owner = "XLA's arena",
     .python_package = "-packages/jax/",
     .caches = true,
     .cache_kind = CacheKind::arena,
     .block_rounding = 256,
     .reports_every_refusal = true,
     .hint_for_kept_blocks =
         "Something still refers to these arrays. Drop it, or keep a copy on the host with jax.device_get()",
     .limit_setting = "XLA_PYTHON_CLIENT_MEM_FRACTION"},
    {.id = Allocator{4},
     .pool_name = "TensorFlow",
     .library = "/libtensorflow",
     .owner = "TensorFlow's arena",
     .python_package = "-packages/tensorflow/",
     .caches = true,
     .cache_kind = CacheKind::arena,
     .block_rounding = 256,
     .reports_every_refusal = true,
     .hint_for_kept_blocks =
         "Something still refers to these tensors. Drop it, or keep a copy on the host with .numpy()",
     .limit_setting = "memory_limit in tf.config.LogicalDeviceConfiguration"},
    {.id = Allocator{5},
     .pool_name = "Kokkos",
     .header_bytes = 128,
     .own_label = "the View \"Kokkos::",
     .hint_for_kept_blocks =
         "A View is freed when its last copy goes. Look for a container that keeps copies of this one"},
    // A new allocator's row goes here, with the next id.
});

template <class Value, class Member>
const AllocatorTraits* find_allocator_row(const Value& value, Member member) {
  const auto* row = std::ranges::find(allocator_rows, value, member);
  return row != allocator_rows.end() ? row : nullptr;
}

}  // namespace

std::span<const AllocatorTraits> known_allocators() { return allocator_rows; }

const AllocatorTraits& traits_of(Allocator id) {
  static constexpr AllocatorTraits unknown{.id = Allocator{UINT8_MAX}, .pool_name = "unknown pool"};
  const AllocatorTraits* row = find_allocator_row(id, &AllocatorTraits::id);
  return row != nullptr ? *row : unknown;
}

const AllocatorTraits& allocator_named(std::string_view pool_name) {
  const AllocatorTraits* row = find_allocator_by_pool(pool_name);
  if (row == nullptr) throw Error("no allocator is named " + std::string(pool_name));
  return *row;
}

const AllocatorTraits* find_allocator_by_pool(std::string_view pool_name) {
  return find_allocator_row(pool_name, &AllocatorTraits::pool_name);
}

const AllocatorTraits* find_allocator_by_owner(std::string_view owner) {
  return owner.empty() ? nullptr : find_allocator_row(owner, &AllocatorTraits::owner);
}

Allocator allocator_of_arenas() { return find_allocator_row(true, &AllocatorTraits::pools_nest)->id; }

}  // namespace memtally
