// The calls that --uses follows: all that hand the address of a block to the GPU. They run only after a call
// has succeeded.
#include <deque>

#include "inject/cuda/decoders/decoder.hpp"

namespace memtally {
namespace {

using Word = std::uint64_t;

UseScanner& scanner_of(const Call& call) { return *call.recorder().use_scanner; }

/// `Before` are the parameters before the stream. A call without a stream has none.
template <class... Before>
std::uint8_t way_of(const Call& call, std::uint8_t direct) {
  if constexpr (sizeof...(Before) == 0) return direct;
  return call.is_capturing(call.argument<Before..., CUstream>()) ? reached::by_graph : direct;
}

template <bool has_extra>
void note_plain_launch(const Call& call) {
  using U = unsigned;
  void** extra = nullptr;
  if constexpr (has_extra) extra = call.argument<CUfunction, U, U, U, U, U, U, U, CUstream, void**, void**>();
  scanner_of(call).scan_launch(call.argument<CUfunction>(),
                               call.argument<CUfunction, U, U, U, U, U, U, U, CUstream, void**>(), extra,
                               way_of<CUfunction, U, U, U, U, U, U, U>(call, reached::by_kernel));
}

void note_launch_with_config(const Call& call) {
  const auto [config, kernel, parameters, extra] =
      call.arguments<const CUlaunchConfig*, CUfunction, void**, void**>();
  scanner_of(call).scan_launch(kernel, parameters, extra,
                               call.is_capturing(config->hStream) ? reached::by_graph : reached::by_kernel);
}

/// A copy or a memset has its addresses among its first few arguments, each of which takes a word.
template <std::size_t words, class... Before>
void note_copy(const Call& call) {
  scanner_of(call).scan(call.captured().arguments, words * sizeof(Word),
                        way_of<Before...>(call, reached::by_copy));
}

template <class... Before>
void note_upload(const Call& call) {
  note_copy<2, Before...>(call);
  const auto [destination, source, bytes] = call.arguments<CUdeviceptr, CUdeviceptr, std::size_t>();
  scanner_of(call).scan_upload(source, bytes);
}

/// Of a copy from the host, the first rows of the first slice are searched for addresses.
template <class Description, class... Before>
void note_described_copy(const Call& call) {
  constexpr std::size_t most_rows = 64;
  const Description& copy = *call.argument<const Description*>();
  scanner_of(call).scan(&copy, sizeof copy, way_of<Before...>(call, reached::by_copy));
  if (copy.srcMemoryType != CU_MEMORYTYPE_HOST && copy.srcMemoryType != CU_MEMORYTYPE_UNIFIED) return;
  CUdeviceptr first_row =
      (copy.srcMemoryType == CU_MEMORYTYPE_HOST ? address_of(copy.srcHost) : copy.srcDevice) +
      copy.srcY * copy.srcPitch + copy.srcXInBytes;
  if constexpr (requires { copy.Depth; }) {
    if (copy.Depth == 0) return;
    first_row += copy.srcZ * copy.srcHeight * copy.srcPitch;
  }
  for (std::size_t row = 0; row < std::min(copy.Height, most_rows); ++row)
    scanner_of(call).scan_upload(first_row + row * copy.srcPitch, copy.WidthInBytes);
}

/// Such a batch cannot be captured.
void note_batch_of_copies(const Call& call) {
  const auto [destinations, sources, sizes, count] =
      call.arguments<const CUdeviceptr*, const CUdeviceptr*, const std::size_t*, std::size_t>();
  scanner_of(call).scan(destinations, count * sizeof(CUdeviceptr), reached::by_copy);
  scanner_of(call).scan(sources, count * sizeof(CUdeviceptr), reached::by_copy);
  for (std::size_t i = 0; i < count; ++i) scanner_of(call).scan_upload(sources[i], sizes[i]);
}

/// The first form of the struct ends before `kern`, and always has a `func`.
void scan_kernel_node(const Call& call, const CUDA_KERNEL_NODE_PARAMS_v2& node) {
  scanner_of(call).scan_launch(node.func != nullptr ? node.func : reinterpret_cast<CUfunction>(node.kern),
                               node.kernelParams, node.extra, reached::by_graph);
}

/// In these three, `Before` are the parameters before the node's description.
template <class... Before>
void note_kernel_node(const Call& call) {
  scan_kernel_node(call, *call.argument<Before..., const CUDA_KERNEL_NODE_PARAMS_v2*>());
}

template <class Description, class... Before>
void note_copy_node(const Call& call) {
  scanner_of(call).scan(call.argument<Before..., const Description*>(), sizeof(Description),
                        reached::by_graph);
}

/// CUgraphNodeParams has the node's type, and then a union of the descriptions.
template <class... Before>
void note_node_of_any_type(const Call& call) {
  constexpr std::size_t union_offset = 16;
  constexpr std::size_t union_bytes = 232;
  const CUgraphNodeType* type = call.argument<Before..., const CUgraphNodeType*>();
  const std::uintptr_t description = address_of(type) + union_offset;
  if (*type == CU_GRAPH_NODE_TYPE_KERNEL)
    scan_kernel_node(call, *at_address<const CUDA_KERNEL_NODE_PARAMS_v2>(description));
  if (*type == CU_GRAPH_NODE_TYPE_MEMCPY || *type == CU_GRAPH_NODE_TYPE_MEMSET)
    scanner_of(call).scan(at_address<void>(description), union_bytes, reached::by_graph);
}

void note_texture(const Call& call) {
  scanner_of(call).scan(call.argument<Word, const CUDA_RESOURCE_DESC*>(), sizeof(CUDA_RESOURCE_DESC),
                        reached::indirectly);
}

void note_export(const Call& call) {
  const auto address = call.argument<Word, CUdeviceptr>();
  scanner_of(call).scan(&address, sizeof address, reached::indirectly);
}

void note_mapping(const Call& call) {
  const auto [address, bytes] = call.arguments<CUdeviceptr, std::size_t>();
  scanner_of(call).note_range(address, bytes);
}

void note_unreadable(const Call& call) { scanner_of(call).note_hidden_uses(); }

/// The rows point into `names`. A name that a driver or a CUPTI does not know is passed over.
struct UseRows {
  UseRows() {
    add_launches();
    add_copies();
    add_memsets();
    add_graph_nodes();
    add({"cuTexObjectCreate"}, note_texture);
    add({"cuIpcGetMemHandle", "cuMemPoolExportPointer"}, note_export);
    add({"cuMemMap"}, note_mapping);
    add({"cuLaunchCooperativeKernelMultiDevice", "cuLaunch", "cuLaunchGrid", "cuLaunchGridAsync",
         "cuMemcpy3DBatchAsync", "cuMemcpy3DBatchAsync_v2", "cuMemExportToShareableHandle"},
        note_unreadable);
  }

  /// Adds each call together with its forms for per-thread default streams.
  void add(std::initializer_list<const char*> calls, Decoder::Hook hook) {
    for (const char* call : calls) {
      for (const char* suffix : {"", "_ptsz", "_ptds"})
        rows.push_back(
            {.name = names.emplace_back(std::string(call) + suffix), .is_newer = true, .note_uses = hook});
    }
  }

  void add_launches() {
    add({"cuLaunchKernel"}, note_plain_launch<true>);
    add({"cuLaunchCooperativeKernel"}, note_plain_launch<false>);
    add({"cuLaunchKernelEx"}, note_launch_with_config);
  }

  void add_copies() {
    add({"cuMemcpy", "cuMemcpyHtoD_v2"}, note_upload<>);
    add({"cuMemcpyAsync", "cuMemcpyHtoDAsync_v2"}, note_upload<Word, Word, Word>);
    add({"cuMemcpyDtoH_v2", "cuMemcpyDtoD_v2"}, note_copy<2>);
    add({"cuMemcpyDtoHAsync_v2", "cuMemcpyDtoDAsync_v2"}, note_copy<2, Word, Word, Word>);
    add({"cuMemcpyPeer", "cuMemcpyDtoA_v2", "cuMemcpyAtoD_v2"}, note_copy<3>);
    add({"cuMemcpyPeerAsync"}, note_copy<3, Word, Word, Word, Word, Word>);
    add({"cuMemcpy2D_v2", "cuMemcpy2DUnaligned_v2"}, note_described_copy<CUDA_MEMCPY2D>);
    add({"cuMemcpy2DAsync_v2"}, note_described_copy<CUDA_MEMCPY2D, Word>);
    add({"cuMemcpy3D_v2"}, note_described_copy<CUDA_MEMCPY3D>);
    add({"cuMemcpy3DAsync_v2"}, note_described_copy<CUDA_MEMCPY3D, Word>);
    add({"cuMemcpy3DPeer"}, note_described_copy<CUDA_MEMCPY3D_PEER>);
    add({"cuMemcpy3DPeerAsync"}, note_described_copy<CUDA_MEMCPY3D_PEER, Word>);
    add({"cuMemcpyBatchAsync", "cuMemcpyBatchAsync_v2"}, note_batch_of_copies);
  }

  /// The value lies between two words, and so takes a word's room whatever its type is.
  void add_memsets() {
    add({"cuMemsetD8_v2", "cuMemsetD16_v2", "cuMemsetD32_v2", "cuMemsetD2D8_v2", "cuMemsetD2D16_v2",
         "cuMemsetD2D32_v2"},
        note_copy<1>);
    add({"cuMemsetD8Async", "cuMemsetD16Async", "cuMemsetD32Async"}, note_copy<1, Word, char, Word>);
    add({"cuMemsetD2D8Async", "cuMemsetD2D16Async", "cuMemsetD2D32Async"},
        note_copy<1, Word, Word, char, Word, Word>);
  }

  void add_graph_nodes() {
    add({"cuGraphAddKernelNode", "cuGraphAddKernelNode_v2"}, note_kernel_node<Word, Word, Word, Word>);
    add({"cuGraphKernelNodeSetParams", "cuGraphKernelNodeSetParams_v2"}, note_kernel_node<Word>);
    add({"cuGraphExecKernelNodeSetParams", "cuGraphExecKernelNodeSetParams_v2"},
        note_kernel_node<Word, Word>);
    add({"cuGraphAddMemcpyNode"}, note_copy_node<CUDA_MEMCPY3D, Word, Word, Word, Word>);
    add({"cuGraphMemcpyNodeSetParams"}, note_copy_node<CUDA_MEMCPY3D, Word>);
    add({"cuGraphExecMemcpyNodeSetParams"}, note_copy_node<CUDA_MEMCPY3D, Word, Word>);
    add({"cuGraphAddMemsetNode"}, note_copy_node<CUDA_MEMSET_NODE_PARAMS, Word, Word, Word, Word>);
    add({"cuGraphMemsetNodeSetParams"}, note_copy_node<CUDA_MEMSET_NODE_PARAMS, Word>);
    add({"cuGraphExecMemsetNodeSetParams"}, note_copy_node<CUDA_MEMSET_NODE_PARAMS, Word, Word>);
    add({"cuGraphAddNode"}, note_node_of_any_type<Word, Word, Word, Word>);
    add({"cuGraphAddNode_v2"}, note_node_of_any_type<Word, Word, Word, Word, Word>);
    add({"cuGraphNodeSetParams"}, note_node_of_any_type<Word>);
    add({"cuGraphExecNodeSetParams"}, note_node_of_any_type<Word, Word>);
  }

  std::deque<std::string> names;
  std::vector<Decoder> rows;
};

}  // namespace

std::span<const Decoder> use_decoders() {
  // Calls are still decoded while the process exits, so this is never destroyed.
  static const auto* const table = new UseRows;
  return table->rows;
}

}  // namespace memtally
