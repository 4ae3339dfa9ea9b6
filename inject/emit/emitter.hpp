#pragma once

#include <mutex>
#include <string>
#include <string_view>

#include "inject/host/lookup_table.hpp"
#include "schema/ring.hpp"

namespace memtally {

/// Gives each distinct string an id, and sends it through the ring before any thread can learn that id.
class Names {
 public:
  static constexpr std::size_t longest = 8192;

  explicit Names(Ring& ring) : ring_(ring) {}

  /// 0 for an empty string, and when the ring has no room.
  TextId id(std::string_view text);
  TextId id(const char* text) { return text != nullptr ? id(std::string_view(text)) : 0; }

  /// The same for a text that is always the same, whose id is kept in `known`.
  TextId id(std::string_view text, std::atomic<TextId>& known) {
    if (known.load(std::memory_order_acquire) == 0) known = id(text);
    return known.load(std::memory_order_acquire);
  }

  /// Puts a message into the recording. A gap, which makes it incomplete, is also said on stderr.
  void note(const std::string& message);
  void note_gap(const std::string& message);

 private:
  Ring& ring_;
  LookupTable ids_;
  std::mutex mutex_;
  TextId last_id_ = 0;
};

}  // namespace memtally
