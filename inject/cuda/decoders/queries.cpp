// Calls that only ask, and are followed for who makes them.
#include <array>

#include "inject/cuda/call.hpp"
#include "inject/allocators/pytorch.hpp"

namespace memtally {
namespace {

/// PyTorch is hooked when it first shows on a stack. Under a limit, its allocator can refuse its very first
/// request with no other call to the driver.
void look_for_pytorch(const Call& call) {
  if (!has_met_pytorch()) call.recorder().stacks.capture_caller();
}

constexpr std::array query_table{MEMTALLY_CALL(cuMemGetInfo_v2, look_for_pytorch, nullptr)};

}  // namespace

std::span<const CallDecoder> query_calls() { return query_table; }

}  // namespace memtally
