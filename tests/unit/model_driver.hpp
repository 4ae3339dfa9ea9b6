// A naive model for the ledger's property tests: a driver that plays random calls on a few threads, and keeps
// its own books by recounting everything after each step.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "tests/support/recording.hpp"

class ModelDriver {
 public:
  using Shares = std::map<memtally::StackId, memtally::Amount>;

  struct SummaryContext {
    memtally::Amount live;
    memtally::Amount total;
    std::uint64_t peak = 0;
    memtally::Time peak_time = 0;
    Shares at_peak;
  };

  /// Any four numbers are a step.
  void step(unsigned what, unsigned thread, unsigned pick, unsigned size);

  std::vector<memtally::Event> events;
  std::map<std::pair<memtally::Layer, memtally::DeviceId>, SummaryContext> books;

 private:
  struct Block {
    memtally::event::Allocation made;
    int references = 1;
    std::vector<std::uint64_t> mappings{};
    bool gone_in_driver = false;  ///< Its free has happened, but has not returned.

    [[nodiscard]] bool live() const { return references > 0 || !mappings.empty(); }
  };
  struct Freeing {
    std::size_t block;
    bool succeeds;
  };

  void allocate(unsigned pick, unsigned size, memtally::Space space);
  void begin_free(unsigned thread, unsigned pick, bool succeeds);
  void use_handle(unsigned what, unsigned thread, unsigned pick);
  void end_context(unsigned context);
  void measure(unsigned pick, unsigned size);
  void recount();
  std::optional<std::size_t> choose(unsigned pick, memtally::Space space) const;

  template <class T>
  void send(const T& event) {
    events.push_back(memtally::Event::of(event));
  }

  std::vector<Block> blocks_;
  std::map<unsigned, Freeing> freeing_;
  memtally::Time time_ = TestRecording::origin;
  std::uint64_t next_mapping_ = 0x100000;
};
