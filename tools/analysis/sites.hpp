// A site is a place in the program that allocates. attribution.hpp says which stacks belong to the same one.
#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "schema/ledger/account.hpp"
#include "tools/analysis/attribution.hpp"

namespace memtally {

struct Site {
  Amount amount{};
  /// Of the frames of libraries, this has those that all the site's stacks share, and those that name the
  /// site.
  Stack stack{};
  std::map<std::string, Amount> owners{};  ///< This splits the amount by the library that called CUDA.

  void add(const Stack& member, Amount more);
};

/// Gathers the stacks of each site into one entry, which has a member `site`.
template <class Entry>
class BySite {
 public:
  Entry& add(const Stack& stack, Amount amount) {
    Stack key = site_key(stack);
    if (const auto known = index_.find(key); known != index_.end()) {
      known->second->site.add(stack, amount);
      return *known->second;
    }
    Entry& entry = entries_.emplace_back();
    entry.site.add(stack, amount);
    key.shrink_to_fit();
    index_.emplace(std::move(key), &entry);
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
  std::deque<Entry> entries_;
  std::map<Stack, Entry*> index_;
};

/// Returns the sites of these amounts by stack, the largest first.
std::vector<Site> sites_of(StackReader& stacks, const std::map<StackId, Amount>& amounts);

}  // namespace memtally
