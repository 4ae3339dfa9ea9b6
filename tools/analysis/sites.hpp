// A site is a place in the program that allocates. Stacks belong to the same site if their Python frames are
// equal or, where they have none, if their native frames are.
#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "schema/ledger/account.hpp"
#include "schema/query/stack_reader.hpp"

namespace memtally {

struct Site {
  Amount amount{};
  /// Of the native frames around Python ones, this has only those that all the site's stacks share.
  Stack stack{};
  std::map<std::string, Amount> owners{};  ///< This splits the amount by the library that called CUDA.

  void add(const Stack& member, Amount more);
};

/// Returns the frames that identify a stack's site.
Stack site_key(const Stack& stack);

/// Gathers the stacks of each site into one entry, which has a member `site`.
template <class Entry>
class BySite {
 public:
  /// Stacks with different `part`s stay apart.
  Entry& add(const Stack& stack, Amount amount, const std::string& part = "") {
    Stack key = site_key(stack);
    if (const auto known = index_.find({&key, part}); known != index_.end()) {
      known->second->site.add(stack, amount);
      return *known->second;
    }
    Entry& entry = entries_.emplace_back();
    entry.site.add(stack, amount);
    // A stack that is its own key stays as it is when more are added, so it need not be kept twice.
    const Stack* kept = key.size() == stack.size() ? &entry.site.stack : &keys_.emplace_back(std::move(key));
    index_.emplace(Key{kept, part}, &entry);
    return entry;
  }

  template <class Rank>
  std::vector<Entry> highest_first(Rank rank) {
    std::vector<Entry> list;
    list.reserve(entries_.size());
    for (const auto& [key, entry] : index_) list.push_back(std::move(*entry));
    index_.clear();
    entries_.clear();
    std::ranges::stable_sort(list, std::greater(), rank);
    return list;
  }

 private:
  struct Key {
    const Stack* frames;
    std::string part;

    bool operator<(const Key& other) const {
      return std::tie(*frames, part) < std::tie(*other.frames, other.part);
    }
  };

  std::deque<Entry> entries_;
  std::deque<Stack> keys_;
  std::map<Key, Entry*> index_;
};

}  // namespace memtally
