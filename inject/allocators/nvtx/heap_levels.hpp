#pragma once

#include <map>
#include <mutex>

#include "schema/events/event.hpp"

namespace memtally {

/// The NVTX heaps that are registered, so that each new one gets a level above those that it lies in.
class HeapLevels {
 public:
  event::HeapLevel add(std::uint64_t address, std::uint64_t bytes);
  void remove(std::uint64_t address, event::HeapLevel level);

 private:
  std::mutex mutex_;
  std::map<event::HeapLevel, std::map<std::uint64_t, std::uint64_t>> sizes_;  ///< By level, then by address.
};

}  // namespace memtally
