#include "inject/allocators/nvtx/heaps.hpp"

#include <algorithm>

#include "inject/allocators/blocks.hpp"
#include "inject/allocators/nvtx/ranges.hpp"
#include "schema/process.hpp"

namespace memtally {
namespace {

using nvtx::Extent;

// A heap's handle is one of these, or the address of an event::Arena. A region's handle is its address.
constexpr std::uintptr_t whole_process = 0;
constexpr std::uintptr_t not_followed = UINTPTR_MAX;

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
    const TextId name = recorder.names.id(text_of({heap->name_type, heap->name}, room));
    const auto* arena = new event::Arena{.time = now(),
                                         .address = heap->extent->address,
                                         .bytes = heap->extent->bytes,
                                         .pool = name != 0 ? name : pool_name(recorder, Allocator::nvtx)};
    recorder.ring.push(*arena);
    handle = address_of(arena);
  });
  return handle;
}

void reset_heap(const void* /*domain*/, std::uintptr_t heap) {
  if (const event::Arena* arena = arena_of(heap))
    record([&](Recorder& recorder) {
      blocks_returned(recorder, Allocator::nvtx, arena->address, arena->bytes);
    });
}

void unregister_heap(const void* /*domain*/, std::uintptr_t heap) {
  const std::unique_ptr<event::Arena> arena(arena_of(heap));
  if (!arena) return;
  arena->time = now();
  arena->closed = 1;
  record([&](Recorder& recorder) { recorder.ring.push(*arena); });
}

void take_regions(const nvtx::Elements& extents) {
  record([&](Recorder& recorder) {
    const StackId stack = recorder.stacks.capture();
    for_each<Extent>(extents, [&](const Extent& extent) {
      extent.bytes != 0
          ? block_taken(recorder, Allocator::nvtx, no_device, extent.address, extent.bytes, stack)
          : blocks_returned(recorder, Allocator::nvtx, extent.address);
    });
  });
}

void register_regions(const void* /*domain*/, const nvtx::RegisterBatch* batch) {
  if (batch == nullptr || batch->type != Extent::type) return;
  const bool is_followed = batch->heap != not_followed;
  if (std::uintptr_t* handle = batch->handles)
    for_each<Extent>(batch->elements,
                     [&](const Extent& extent) { *handle++ = is_followed ? extent.address : not_followed; });
  if (is_followed) take_regions(batch->elements);
}

void resize_regions(const void* /*domain*/, const nvtx::Batch* batch) {
  if (batch != nullptr && batch->type == Extent::type) take_regions(batch->elements);
}

void unregister_regions(const void* /*domain*/, const nvtx::Batch* batch) {
  if (batch == nullptr) return;
  record([&](Recorder& recorder) {
    for_each<std::uintptr_t>(batch->elements, [&](std::uintptr_t address) {
      blocks_returned(recorder, Allocator::nvtx, address);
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
  if (extension.id != nvtx::Extension::memory || extension.compatibility >> 8U != 1 ||
      extension.segment_count == 0 || extension.segments->slot_count < functions.size())
    return false;
  std::ranges::copy(functions, extension.segments->slots);
  return true;
}

}  // namespace memtally
