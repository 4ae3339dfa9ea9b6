#include "inject/pools.hpp"

#include "inject/host/modules.hpp"
#include "schema/process.hpp"

namespace memtally {
namespace {

// CU_MEM_ALLOCATION_TYPE_MANAGED, which CUDA 12's headers lack.
constexpr int managed_allocation = 2;

}  // namespace

Residence residence_of(Devices& devices, CUmemAllocationType type, const CUmemLocation& location) {
  const bool on_device = location.type == CU_MEM_LOCATION_TYPE_DEVICE;
  const MemoryKind kind = on_device ? MemoryKind::device : MemoryKind::pinned;
  return {static_cast<int>(type) == managed_allocation ? MemoryKind::managed : kind,
          on_device ? devices.by_ordinal(location.id) : no_device};
}

Residence residence_of(const Driver& driver, Devices& devices, CUdeviceptr pointer) {
  if (driver.attribute_of<unsigned>(pointer, CU_POINTER_ATTRIBUTE_IS_MANAGED) != 0)
    return {MemoryKind::managed};
  if (driver.attribute_of<unsigned>(pointer, CU_POINTER_ATTRIBUTE_MEMORY_TYPE) == CU_MEMORYTYPE_HOST)
    return {MemoryKind::pinned};
  return {MemoryKind::device,
          devices.by_ordinal(driver.attribute_of(pointer, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, -1))};
}

void Pools::created(CUmemoryPool handle, const CUmemPoolProps& properties) {
  add(handle, residence_of(devices_, properties.allocType, properties.location), true);
}

const Pools::Pool& Pools::granted(CUmemoryPool handle, CUdeviceptr pointer) {
  Pool* pool = lookup(handle);
  if (pool == nullptr) pool = &add(handle, residence_of(driver_, devices_, pointer), false);

  cuuint64_t reserved = 0;
  driver_.pool_attribute(handle, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &reserved);
  // A race can lower the mark, which only costs a needless event: the writer keeps the highest.
  if (reserved > pool->most_reserved.load(std::memory_order_relaxed)) {
    pool->most_reserved.store(reserved, std::memory_order_relaxed);
    ring_.push(event::Pool{.time = now(),
                           .reserved_bytes = reserved,
                           .id = pool->id,
                           .device = pool->residence.device,
                           .kind = pool->residence.kind});
  }
  return *pool;
}

Pools::Pool* Pools::lookup(CUmemoryPool handle) const {
  return at_address<Pool>(by_handle_.find({address_of(handle)}).value_or(0));
}

Pools::Pool& Pools::add(CUmemoryPool handle, Residence residence, bool replace) {
  const std::scoped_lock lock(mutex_);
  if (Pool* known = lookup(handle); known != nullptr && !replace) return *known;
  Pool& pool = pools_.emplace_back();
  pool.id = static_cast<std::uint32_t>(pools_.size());
  pool.residence = residence;
  by_handle_.set({address_of(handle)}, address_of(&pool));
  return pool;
}

}  // namespace memtally
