#include "inject/capture/direct/forms.hpp"

#include <algorithm>
#include <array>

namespace memtally {
namespace {

struct Form {
  std::string_view symbol;
  int since;
};

/// Most second forms came with CUDA 3.2, which made sizes and addresses 64 bits wide.
constexpr int first_wide_cuda = 3020;
/// These are the others. A test compares them with cudaTypedefs.h.
constexpr auto later_forms = std::to_array<Form>({
    {"cuCtxCreate_v3", 11040},
    {"cuCtxCreate_v4", 12050},
    {"cuCtxDestroy_v2", 4000},
    {"cuDevicePrimaryCtxRelease_v2", 11000},
    {"cuDevicePrimaryCtxReset_v2", 11000},
    {"cuEventDestroy_v2", 4000},
    {"cuGetProcAddress_v2", 12000},
    {"cuGraphAddKernelNode_v2", 12000},
    {"cuGraphAddNode_v2", 12030},
    {"cuGraphExecKernelNodeSetParams_v2", 12000},
    {"cuGraphExecUpdate_v2", 12000},
    {"cuGraphInstantiate_v2", 11000},
    {"cuGraphKernelNodeSetParams_v2", 12000},
    {"cuIpcOpenMemHandle_v2", 11000},
    {"cuMemHostRegister_v2", 6050},
    {"cuMemcpy3DBatchAsync_v2", 13000},
    {"cuMemcpyBatchAsync_v2", 13000},
    {"cuMulticastBindAddr_v2", 13010},
    {"cuMulticastBindMem_v2", 13010},
    {"cuStreamDestroy_v2", 4000},
});

}  // namespace

std::string form_of(std::string_view name, int version, bool wants_per_thread_stream,
                    const std::function<bool(const std::string&)>& is_exported) {
  std::string chosen(name);
  for (int number = 2;; ++number) {
    const std::string next = std::string(name) + "_v" + std::to_string(number);
    const auto* later = std::ranges::find(later_forms, next, &Form::symbol);
    const int since = later != later_forms.end() ? later->since : first_wide_cuda;
    if (since > version || (later == later_forms.end() && number > 2) || !is_exported(next)) break;
    chosen = next;
  }
  for (const char* suffix : {"_ptsz", "_ptds"}) {
    if (wants_per_thread_stream && is_exported(chosen + suffix)) return chosen + suffix;
  }
  return chosen;
}

}  // namespace memtally
