#pragma once

#include <map>
#include <string>
#include <vector>

#include "schema/store/writer.hpp"

namespace memtally {

/// Feeds the events that an importer makes into a new recording, through the same writer as a live run.
class EventFeed {
 public:
  explicit EventFeed(Database& target);

  template <class T>
  void send(const T& event) {
    // The ring is drained when it is a quarter full, well before it would turn launches away.
    if (writer_.backlog() >= slots_.size() / 4) writer_.drain_batch(0);
    ring_.push(event);
  }
  /// Returns the id of a string, and sends the string if it is new.
  TextId text(const std::string& value);
  /// Stores the rest, drops the figures that no other tool's file tells, and adds `limits` as a warning.
  /// With `is_gap`, the recording counts as incomplete.
  void finish(Time end, const std::string& limits, bool is_gap = false);

 private:
  static constexpr std::size_t ring_slots = 65536;

  Database& target_;
  RingCounters counters_{};
  std::vector<Slot> slots_ = std::vector<Slot>(ring_slots);
  Ring ring_{counters_, slots_};
  Writer writer_;
  std::map<std::string, TextId> texts_;
};

}  // namespace memtally
