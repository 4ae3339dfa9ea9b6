#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

namespace memtally {

/// Multiplying by this, 2^64 over the golden ratio, spreads nearby addresses over the upper bits of the
/// product.
inline constexpr std::uint64_t golden_ratio_hash = 0x9E3779B97F4A7C15;

/// A hash table for the hot path: find() takes no lock and allocates nothing, from any thread at any time.
/// Callers of set() and erase() must exclude each other. Outgrown tables are kept for readers that may still
/// be in them, which at most doubles the memory.
class LookupTable {
 public:
  struct Key {
    std::uint64_t first = 0;
    std::uint64_t second = 0;

    auto operator<=>(const Key&) const = default;
  };

  LookupTable() { grow(); }

  // A call that returns the result through memory takes longer than the search.
  [[nodiscard, gnu::always_inline]] std::optional<std::uint64_t> find(Key key) const {
    for (;; std::this_thread::yield()) {
      const std::uint64_t erasures = erasures_.load(std::memory_order_acquire);
      const Table& table = *current_.load(std::memory_order_acquire);
      const Table::Probe found = table.probe(key);
      const std::uint64_t value = table.entries[found.index].value.load(std::memory_order_acquire);
      if (erasures % 2 == 0 && erasures_.load(std::memory_order_relaxed) == erasures)
        return found.is_there ? std::optional(value) : std::nullopt;
    }
  }

  void set(Key key, std::uint64_t value) {
    if (size() * 2 >= tables_.back()->entries.size()) grow();
    tables_.back()->set(key, value);
  }

  void erase(Key key) {
    const Table::Probe found = tables_.back()->probe(key);
    if (!found.is_there) return;
    ++erasures_;
    tables_.back()->erase_at(found.index);
    ++erasures_;
  }

  /// For those that may call set().
  [[nodiscard]] std::size_t size() const { return tables_.back()->used; }

 private:
  /// Readers acquire each field and writers release it. So one who sees a new entry sees all of it, and one
  /// who sees any part of an erasure also sees that `erasures_` has changed.
  struct Entry {
    std::atomic<bool> filled;
    std::atomic<std::uint64_t> first;
    std::atomic<std::uint64_t> second;
    std::atomic<std::uint64_t> value;

    [[nodiscard]] Key key() const {
      return {first.load(std::memory_order_acquire), second.load(std::memory_order_acquire)};
    }
    void fill(Key its_key, std::uint64_t its_value) {
      value.store(its_value, std::memory_order_release);
      first.store(its_key.first, std::memory_order_release);
      second.store(its_key.second, std::memory_order_release);
      filled.store(true, std::memory_order_release);
    }
  };

  struct Table {
    struct Probe {
      bool is_there;
      std::size_t index;  ///< Where the key is, or would go.
    };

    explicit Table(std::size_t size) : entries(size) {}

    [[nodiscard]] std::size_t wrapped(std::size_t index) const { return index & (entries.size() - 1); }
    [[nodiscard]] std::size_t home_of(Key key) const {
      return wrapped((key.first * golden_ratio_hash + key.second) * golden_ratio_hash >> 32U);
    }

    [[nodiscard]] Probe probe(Key key) const {
      for (std::size_t index = home_of(key);; index = wrapped(index + 1)) {
        if (!entries[index].filled.load(std::memory_order_acquire)) return {false, index};
        if (entries[index].key() == key) return {true, index};
      }
    }

    void set(Key key, std::uint64_t value) {
      const Probe found = probe(key);
      entries[found.index].fill(key, value);
      if (!found.is_there) ++used;
    }

    /// Each later entry of the run that a probe would no longer reach moves back into the gap.
    void erase_at(std::size_t gap) {
      for (std::size_t index = wrapped(gap + 1); entries[index].filled; index = wrapped(index + 1)) {
        const Entry& entry = entries[index];
        if (wrapped(index - home_of(entry.key())) < wrapped(index - gap)) continue;
        entries[gap].fill(entry.key(), entry.value);
        gap = index;
      }
      entries[gap].filled.store(false, std::memory_order_release);
      --used;
    }

    std::vector<Entry> entries;
    std::size_t used = 0;
  };

  void grow() {
    auto table = std::make_unique<Table>(tables_.empty() ? 64 : tables_.back()->entries.size() * 2);
    if (!tables_.empty()) {
      for (const Entry& entry : tables_.back()->entries) {
        if (entry.filled) table->set(entry.key(), entry.value);
      }
    }
    tables_.push_back(std::move(table));
    current_.store(tables_.back().get(), std::memory_order_release);
  }

  /// Odd while entries are being moved. A reader that overlaps with that looks again.
  std::atomic<std::uint64_t> erasures_{0};
  std::vector<std::unique_ptr<Table>> tables_;
  std::atomic<const Table*> current_{};
};

}  // namespace memtally
