// The fake driver's cuMemCreate memory.
#include <fcntl.h>

#include "tests/fake/driver.hpp"

using namespace fake;

namespace {

struct Physical {
  CUmemAllocationProp properties;
  std::uint64_t bytes;
  int references = 1;  ///< Mappings count too.

  [[nodiscard]] int device() const { return device_at(properties.location); }
};

struct Mapping {
  CUmemGenericAllocationHandle handle;
  std::uint64_t bytes;
};

auto& physicals = *new std::map<CUmemGenericAllocationHandle, Physical>;
auto& mappings = *new std::map<CUdeviceptr, Mapping>;

CUmemGenericAllocationHandle add(const Physical& physical) {
  charge(physical.device(), physical.bytes);
  CUmemGenericAllocationHandle handle = 0x1000;
  while (physicals.contains(handle)) ++handle;
  physicals.emplace(handle, physical);
  return handle;
}

Physical& physical_of(CUmemGenericAllocationHandle handle) {
  require(physicals.contains(handle));
  return physicals.at(handle);
}

void drop(CUmemGenericAllocationHandle handle) {
  Physical& physical = physical_of(handle);
  if (--physical.references > 0) return;
  refund(physical.device(), physical.bytes);
  physicals.erase(handle);
}

}  // namespace

CUresult cuMemAddressReserve(CUdeviceptr* pointer, size_t bytes, size_t /*alignment*/, CUdeviceptr /*wish*/,
                             unsigned long long /*flags*/) {
  return plain_call([&] { *pointer = reserve_address(bytes); });
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t bytes,
                     const CUmemAllocationProp* properties, unsigned long long flags) {
  return traced(CALL(cuMemCreate, handle, bytes, properties, flags), [&] {
    // A machine without an IMEX channel refuses the handle type 8, which is for memory that hosts share.
    unsigned handle_types = 0;
    std::memcpy(&handle_types, &properties->requestedHandleTypes, sizeof handle_types);
    require(handle_types != 8, CUDA_ERROR_NOT_PERMITTED);
    *handle = add({*properties, bytes});
  });
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  return traced(CALL(cuMemRelease, handle), [&] { drop(handle); });
}

CUresult cuMemMap(CUdeviceptr pointer, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags) {
  return traced(CALL(cuMemMap, pointer, bytes, offset, handle, flags), [&] {
    require(!mappings.contains(pointer));
    ++physical_of(handle).references;
    mappings[pointer] = {handle, bytes};
  });
}

CUresult cuMemUnmap(CUdeviceptr pointer, size_t bytes) {
  return traced(CALL(cuMemUnmap, pointer, bytes), [&] {
    for (auto next = mappings.lower_bound(pointer);
         next != mappings.end() && next->first < pointer + bytes;) {
      drop(next->second.handle);
      next = mappings.erase(next);
    }
  });
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle* handle, void* address) {
  return traced(CALL(cuMemRetainAllocationHandle, handle, address), [&] {
    auto mapping = mappings.upper_bound(as_number(address));
    require(mapping != mappings.begin());
    --mapping;
    require(as_number(address) < mapping->first + mapping->second.bytes);
    *handle = mapping->second.handle;
    ++physical_of(*handle).references;
  });
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp* properties,
                                                CUmemGenericAllocationHandle handle) {
  return tool_call(__func__, [&] { *properties = physical_of(handle).properties; });
}

CUresult cuMemExportToShareableHandle(void* shareable, CUmemGenericAllocationHandle /*handle*/,
                                      CUmemAllocationHandleType /*type*/, unsigned long long /*flags*/) {
  return plain_call([&] { *static_cast<int*>(shareable) = open("/dev/null", O_RDONLY | O_CLOEXEC); });
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle* handle, void* shareable,
                                        CUmemAllocationHandleType type) {
  return traced(CALL(cuMemImportFromShareableHandle, handle, shareable, type), [&] {
    CUmemAllocationProp properties{};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
    *handle = add({properties, 0});
  });
}
