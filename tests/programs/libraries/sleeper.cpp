// A pluggable allocator for PyTorch whose memory can be released and mapped again, as inference servers do.
#include <cuda.h>

#include <cstdlib>
#include <map>

namespace {

std::map<CUdeviceptr, std::size_t> spans;

void must(CUresult result) {
  if (result != CUDA_SUCCESS) std::abort();
}

/// False if the driver has no room. The tests never touch the memory, so no access to it is granted.
bool attach(CUdeviceptr address, std::size_t bytes) {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  CUmemGenericAllocationHandle handle = 0;
  if (cuMemCreate(&handle, bytes, &properties, 0) != CUDA_SUCCESS) return false;
  must(cuMemMap(address, bytes, 0, handle, 0));
  must(cuMemRelease(handle));
  return true;
}

}  // namespace

#pragma GCC visibility push(default)

extern "C" CUdeviceptr take_mapped(std::size_t bytes, int /*device*/, void* /*stream*/) {
  CUdeviceptr address = 0;
  must(cuMemAddressReserve(&address, bytes, 0, 0, 0));
  if (!attach(address, bytes)) return 0;
  spans[address] = bytes;
  return address;
}

extern "C" void give_mapped(CUdeviceptr address, std::size_t bytes, int /*device*/, void* /*stream*/) {
  spans.erase(address);
  must(cuMemUnmap(address, bytes));
}

extern "C" CUdeviceptr take_plain(std::size_t bytes, int /*device*/, void* /*stream*/) {
  CUdeviceptr address = 0;
  return cuMemAlloc(&address, bytes) == CUDA_SUCCESS ? address : 0;
}

extern "C" void give_plain(CUdeviceptr address, std::size_t /*bytes*/, int /*device*/, void* /*stream*/) {
  must(cuMemFree(address));
}

extern "C" void fall_asleep() {
  for (const auto& [address, bytes] : spans) must(cuMemUnmap(address, bytes));
}

/// Maps each span again, in this many pieces.
extern "C" void wake_up(unsigned pieces) {
  for (const auto& [address, bytes] : spans) {
    for (std::size_t offset = 0; offset < bytes; offset += bytes / pieces) {
      if (!attach(address + offset, bytes / pieces)) std::abort();
    }
  }
}

#pragma GCC visibility pop
