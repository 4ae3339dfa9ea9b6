#include "inject/cuda/pools.hpp"

#include <mutex>

#include "inject/cuda/later_cuda.hpp"
#include "inject/host/addresses.hpp"
#include "schema/base/process.hpp"

namespace memtally {

MemoryLocation location_of(Devices& devices, const CUmemAllocationType& type, const CUmemLocation& location) {
  // The enums are read as ints, because the program may use values that are newer than our headers.
  const int place = field_of<int>(address_of(&location.type), 0);
  const bool is_in_domain = place == later::locality_domain;
  const bool on_device = place == CU_MEM_LOCATION_TYPE_DEVICE || is_in_domain;
  const MemoryKind kind = on_device ? MemoryKind::device : MemoryKind::pinned;
  return {field_of<int>(address_of(&type), 0) == later::managed_allocation ? MemoryKind::managed : kind,
          on_device ? devices.by_ordinal(is_in_domain ? location.id & 0xFF : location.id) : no_device};
}

MemoryLocation location_of(const Driver& driver, Devices& devices, CUdeviceptr pointer) {
  if (driver.attribute_of<unsigned>(pointer, CU_POINTER_ATTRIBUTE_IS_MANAGED) != 0)
    return {MemoryKind::managed};
  if (driver.attribute_of<unsigned>(pointer, CU_POINTER_ATTRIBUTE_MEMORY_TYPE) == CU_MEMORYTYPE_HOST)
    return {MemoryKind::pinned};
  return {MemoryKind::device,
          devices.by_ordinal(driver.attribute_of(pointer, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, -1))};
}

void Pools::created(CUmemoryPool handle, const CUmemPoolProps& properties) {
  add(handle, location_of(devices_, properties.allocType, properties.location), true);
}

void Pools::destroying(CUmemoryPool handle) {
  Pool* pool = handle != nullptr ? lookup(handle) : nullptr;
  if (pool == nullptr) return;
  std::unique_lock lock(mutex_);
  if (lookup(handle) != pool) return;
  std::erase(followed_, pool);
  by_handle_.erase({address_of(handle)});
  lock.unlock();
  publish(*pool, 0);
  lock.lock();
  retired_.push_back(pool);
}

CUmemoryPool Pools::current(DeviceId device, CUdeviceptr pointer) const {
  thread_local struct {
    DeviceId device;
    std::uint64_t generation;
    CUmemoryPool handle;
  } last{};
  const std::uint64_t generation = current_generation_;
  if (last.handle == nullptr || last.device != device || device == no_device || last.generation != generation)
    last = {device, generation,
            driver_.attribute_of<CUmemoryPool>(pointer, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE)};
  return last.handle;
}

const Pools::Pool& Pools::granted(CUmemoryPool handle, CUdeviceptr pointer) {
  Pool* pool = lookup(handle);
  if (pool == nullptr) pool = &add(handle, location_of(driver_, devices_, pointer), false);

  cuuint64_t reserved = 0;
  if (driver_.pool_attribute(handle, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &reserved) != CUDA_SUCCESS ||
      reserved == pool->reserved.load(std::memory_order_relaxed)) {
    return *pool;
  }
  refresh(pool->location.device);
  publish(*pool, reserved);
  return *pool;
}

void Pools::follow_graphs(DeviceId device) {
  // The pool of graphs has no handle. The 1 keeps its key apart from those of the pools that have one.
  const LookupTable::Key key{device, 1};
  if (device == no_device || by_handle_.find(key)) return;
  const std::scoped_lock lock(mutex_);
  if (by_handle_.find(key)) return;
  followed_.push_back(&pools_.emplace_back());
  followed_.back()->location.device = device;
  by_handle_.set(key, 1);
  follows_any_ = true;
}

bool Pools::refresh(DeviceId device) {
  if (!follows_any_.load(std::memory_order_relaxed)) return false;
  // This may run under the driver's own lock, so it must not wait for a thread that is waiting for the
  // driver.
  const std::shared_lock lock(mutex_, std::try_to_lock);
  if (!lock) return false;
  const RelaxedCapture relaxed(driver_);
  bool changed = false;
  // Ordinary pools can only have shrunk here, and the graphs' pool may have grown. They are recorded in that
  // order, so that the footprint is never too high in between.
  for (const bool of_graphs : {false, true}) {
    for (Pool* pool : followed_) {
      if (pool->location.device == device && (pool->handle == nullptr) == of_graphs)
        changed |= refresh(*pool);
    }
  }
  return changed;
}

bool Pools::refresh(Pool& pool) {
  const std::uint64_t before = pool.reserved;
  cuuint64_t reserved = 0;
  if (pool.handle == nullptr) {
    return driver_.graph_memory(pool.location.device, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &reserved) ==
               CUDA_SUCCESS &&
           publish(pool, reserved);
  }
  return before != 0 &&
         driver_.pool_attribute(pool.handle, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &reserved) ==
             CUDA_SUCCESS &&
         reserved < before && publish(pool, reserved);
}

bool Pools::publish(Pool& pool, std::uint64_t reserved) {
  if (pool.reserved.exchange(reserved) == reserved) return false;
  // Threads may reach the ring in another order than they changed the value. A thread that finds a newer
  // value after its push sends that too, so the last event always has the latest one.
  for (std::uint64_t sent = ~reserved; sent != reserved; reserved = pool.reserved) {
    emitter_.push(event::Pool{.time = now(),
                              .reserved_bytes = sent = reserved,
                              .id = pool.id,
                              .device = pool.location.device,
                              .kind = pool.location.kind});
  }
  return true;
}

Pools::Pool* Pools::lookup(CUmemoryPool handle) const {
  return at_address<Pool>(by_handle_.find({address_of(handle)}).value_or(0));
}

Pools::Pool& Pools::add(CUmemoryPool handle, MemoryLocation location, bool replace) {
  const std::scoped_lock lock(mutex_);
  if (Pool* known = lookup(handle); known != nullptr && !replace) return *known;
  Pool& pool = retired_.empty() ? pools_.emplace_back() : *retired_.front();
  if (!retired_.empty()) retired_.pop_front();
  pool.handle = handle;
  pool.id = ++last_id_;
  pool.location = location;
  pool.has_granted = false;
  by_handle_.set({address_of(handle)}, address_of(&pool));
  if (location.kind == MemoryKind::device) {
    followed_.push_back(&pool);
    follows_any_ = true;
  }
  return pool;
}

}  // namespace memtally
