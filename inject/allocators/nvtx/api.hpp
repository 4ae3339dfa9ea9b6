// The part of NVTX's binary interface that a tool needs. Toolkits before 12.8 lack the header of its memory
// extension, so it is declared here; the tests call it through NVIDIA's own headers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace memtally::nvtx {

using Function = void (*)();
using ExportTableGetter = const void* (*)(std::uint32_t id);

struct CallbackTables {
  static constexpr std::uint32_t id = 1;
  static constexpr int core = 1;
  static constexpr int core_with_domains = 5;

  std::size_t size;
  int (*get)(int module, Function*** slots, unsigned* last);
};

struct Message {
  enum Type : std::int32_t { narrow = 1, wide = 2, registered = 3 };
  Type type;
  const void* value;
};

struct Attributes {
  std::uint16_t version;
  std::uint16_t size;
  std::uint32_t category;
  std::uint64_t colour;
  std::uint64_t payload_type;
  std::uint64_t payload;
  Message message;
};

struct Extension {
  static constexpr std::uint16_t memory = 1;

  struct Segment {
    std::size_t id;
    std::size_t slot_count;
    std::intptr_t* slots;
  };
  std::uint16_t nvtx_version;
  std::uint16_t size;
  std::uint16_t id;
  std::uint16_t compatibility;  ///< Its upper byte changes when the interface breaks.
  std::size_t segment_count;
  Segment* segments;
};

struct Extent {
  static constexpr std::uint32_t type = 1;
  std::size_t bytes;
  std::uintptr_t address;
};

struct HeapDescription {
  static constexpr std::uint32_t sub_allocator = 1;
  std::uint64_t head;
  std::uint32_t usage;
  std::uint32_t type;
  std::size_t extent_size;
  const Extent* extent;
  std::uint32_t category;
  Message::Type name_type;
  const void* name;
};

struct Elements {
  std::size_t count;
  std::size_t size;
  const std::byte* first;
};

/// For a resize and an unregistration.
struct Batch {
  std::uint32_t head;
  std::uint32_t type;
  Elements elements;
};

struct RegisterBatch {
  std::uint32_t head;
  std::uint32_t type;
  std::uintptr_t heap;
  Elements elements;
  std::uintptr_t* handles;
};

static_assert(sizeof(Attributes) == 48 && sizeof(HeapDescription) == 48 && sizeof(RegisterBatch) == 48);

}  // namespace memtally::nvtx
