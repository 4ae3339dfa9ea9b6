#include "inject/allocators/nvtx/heaps.hpp"

#include <algorithm>

#include "inject/allocators/adapter.hpp"
#include "inject/allocators/nvtx/heap_levels.hpp"
#include "inject/allocators/nvtx/ranges.hpp"
#include "schema/base/process.hpp"

namespace memtally {
namespace {

using nvtx::Extent;

const AllocatorAdapter nvtx_adapter("unnamed pool", {});

// A heap's handle is one of these, or the address of an event::Arena.
constexpr std::uintptr_t whole_process = 0;
constexpr std::uintptr_t not_followed = UINTPTR_MAX;

// A region's handle is its address, with the level of its heap in the top byte, which no GPU's address uses.
// A region may also be named by its plain address, which then reads as a handle with no level.
constexpr unsigned region_level_shift = 56;
constexpr std::uintptr_t region_address_mask = (std::uintptr_t{1} << region_level_shift) - 1;

/// It is never destroyed, since a program may unregister a heap while it exits.
HeapLevels& heap_levels() {
  static auto* levels = new HeapLevels;
  return *levels;
}

event::Arena* arena_of(std::uintptr_t heap) {
  return heap != whole_process && heap != not_followed ? at_address<event::Arena>(heap) : nullptr;
}

template <class Element, class Visit>
void for_each(const nvtx::Elements& elements, Visit visit) {
  for (std::size_t i = 0; elements.first != nullptr && elements.size >= sizeof(Element) && i < elements.count;
       ++i)
    visit(field_of<Element>(address_of(elements.first), i * elements.size));
}

std::uintptr_t register_heap(const void* /*domain*/, const nvtx::HeapDescription* heap) {
  std::uintptr_t handle = not_followed;
  record([&](Recorder& recorder) {
    if (heap == nullptr || heap->usage != nvtx::HeapDescription::sub_allocator ||
        heap->type != Extent::type || heap->extent == nullptr)
      return;
    std::string room;
    const TextId name = recorder.emitter.intern(text_of({heap->name_type, heap->name}, room));
    const auto* arena =
        new event::Arena{.time = now(),
                         .address = heap->extent->address,
                         .bytes = heap->extent->bytes,
                         .pool = name != 0 ? name : nvtx_adapter.pool_name(recorder),
                         .level = heap_levels().add(heap->extent->address, heap->extent->bytes)};
    recorder.emitter.push(*arena);
    handle = address_of(arena);
  });
  return handle;
}

void reset_heap(const void* /*domain*/, std::uintptr_t heap) {
  const event::Arena* arena = arena_of(heap);
  if (arena == nullptr) return;
  record([&](Recorder& recorder) {
    recorder.emitter.push(event::BlockReturned{.time = now(),
                                               .address = arena->address,
                                               .length = arena->bytes,
                                               .allocator = nvtx_adapter.id(),
                                               .level = arena->level,
                                               .is_reset = 1});
  });
}

void unregister_heap(const void* /*domain*/, std::uintptr_t heap) {
  const std::unique_ptr<event::Arena> arena(arena_of(heap));
  if (!arena) return;
  arena->time = now();
  arena->closed = 1;
  record([&](Recorder& recorder) {
    heap_levels().remove(arena->address, arena->level);
    recorder.emitter.push(*arena);
  });
}

void register_regions(const void* /*domain*/, const nvtx::RegisterBatch* batch) {
  if (batch == nullptr || batch->type != Extent::type) return;
  const bool is_followed = batch->heap != not_followed;
  const event::Arena* arena = arena_of(batch->heap);
  const event::HeapLevel level = arena != nullptr ? arena->level : event::process_heap_level;
  if (std::uintptr_t* handle = batch->handles) {
    for_each<Extent>(batch->elements, [&](const Extent& extent) {
      *handle++ = is_followed ? extent.address | std::uintptr_t{level} << region_level_shift : not_followed;
    });
  }
  if (!is_followed) return;
  record([&](Recorder& recorder) {
    const StackId stack = recorder.stacks.capture();
    for_each<Extent>(batch->elements, [&](const Extent& extent) {
      if (extent.bytes != 0)
        nvtx_adapter.block_taken(recorder, no_device, extent.address, extent.bytes, stack, {.level = level});
    });
  });
}

void resize_regions(const void* /*domain*/, const nvtx::Batch* batch) {
  if (batch == nullptr || batch->type != Extent::type) return;
  record([&](Recorder& recorder) {
    const StackId stack = recorder.stacks.capture();
    for_each<Extent>(batch->elements, [&](const Extent& extent) {
      if (extent.bytes == 0) {
        nvtx_adapter.block_returned(recorder, extent.address);
      } else {
        nvtx_adapter.block_taken(recorder, no_device, extent.address, extent.bytes, stack,
                                 {.level = event::BlockTaken::resized});
      }
    });
  });
}

void unregister_regions(const void* /*domain*/, const nvtx::Batch* batch) {
  if (batch == nullptr) return;
  record([&](Recorder& recorder) {
    for_each<std::uintptr_t>(batch->elements, [&](std::uintptr_t region) {
      if (region == not_followed) return;
      nvtx_adapter.block_returned(recorder, region & region_address_mask,
                                  static_cast<event::HeapLevel>(region >> region_level_shift));
    });
  });
}

template <class Signature>
std::intptr_t slot_for(Signature* function) {
  return reinterpret_cast<std::intptr_t>(function);
}

}  // namespace

bool follow_heaps(const nvtx::Extension& extension) {
  const std::array functions{slot_for(register_heap),  slot_for(unregister_heap),
                             slot_for(reset_heap),     slot_for(register_regions),
                             slot_for(resize_regions), slot_for(unregister_regions)};
  constexpr unsigned known_interface = 1;
  if (extension.id != nvtx::Extension::memory || extension.compatibility >> 8U != known_interface ||
      extension.segment_count == 0 || extension.segments->slot_count < functions.size())
    return false;
  std::ranges::copy(functions, extension.segments->slots);
  return true;
}

}  // namespace memtally
