#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

namespace memtally {

/// A hash table for the hot path: find() takes no lock and allocates nothing, from any thread at any time.
/// Callers of set() must exclude each other. Nothing is ever removed, and outgrown tables are kept for
/// readers that may still be in them, which at most doubles the memory.
class LookupTable {
 public:
  struct Key {
    std::uint64_t first = 0;
    std::uint64_t second = 0;
  };

  LookupTable() { grow(); }

  [[nodiscard]] std::optional<std::uint64_t> find(Key key) const {
    // Pairs with the release in grow().
    const Table& table = *current_.load(std::memory_order_acquire);
    const Entry* entry = table.probe(key).entry;
    if (entry == nullptr) return std::nullopt;
    // Pairs with the release in Table::set().
    return entry->value.load(std::memory_order_acquire);
  }

  void set(Key key, std::uint64_t value) {
    if (tables_.back()->used * 2 >= tables_.back()->entries.size()) grow();
    tables_.back()->set(key, value);
  }

 private:
  struct Entry {
    std::atomic<bool> filled;
    Key key;
    std::atomic<std::uint64_t> value;
  };

  struct Table {
    struct Probe {
      const Entry* entry;  ///< Null when the key is absent...
      std::size_t index;   ///< ...and this is where it would go.
    };

    explicit Table(std::size_t size) : entries(size) {}

    [[nodiscard]] Probe probe(Key key) const {
      constexpr std::uint64_t mixer = 0x9E3779B97F4A7C15;
      for (std::size_t index = (key.first * mixer + key.second) * mixer >> 32U;; ++index) {
        index &= entries.size() - 1;
        const Entry& entry = entries[index];
        // Pairs with the release in set().
        if (!entry.filled.load(std::memory_order_acquire)) return {nullptr, index};
        if (entry.key.first == key.first && entry.key.second == key.second) return {&entry, index};
      }
    }

    void set(Key key, std::uint64_t value) {
      const Probe found = probe(key);
      Entry& entry = entries[found.index];
      entry.value.store(value, std::memory_order_release);
      if (found.entry != nullptr) return;
      entry.key = key;
      entry.filled.store(true, std::memory_order_release);
      ++used;
    }

    std::vector<Entry> entries;
    std::size_t used = 0;
  };

  void grow() {
    auto table = std::make_unique<Table>(tables_.empty() ? 64 : tables_.back()->entries.size() * 2);
    if (!tables_.empty()) {
      for (const Entry& entry : tables_.back()->entries) {
        if (entry.filled) table->set(entry.key, entry.value);
      }
    }
    tables_.push_back(std::move(table));
    current_.store(tables_.back().get(), std::memory_order_release);
  }

  std::vector<std::unique_ptr<Table>> tables_;
  std::atomic<const Table*> current_{};
};

}  // namespace memtally
