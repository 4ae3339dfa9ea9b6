// A site is a stack's Python frames where it has any, and else its native ones.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "schema/account.hpp"
#include "schema/stack_reader.hpp"

namespace memtally {

struct Site {
  Amount amount{};
  /// Of the native frames around Python ones, only those that all the site's stacks share.
  Stack stack{};
  std::map<std::string, Amount> owners{};  ///< By the library that called CUDA.

  void add(const Stack& member, Amount more);
};

/// Equal for the stacks of one site.
Stack site_key(const Stack& stack);

/// Gathers the stacks of each site into one entry, which has a member `site`.
template <class Entry>
class BySite {
 public:
  /// Stacks with different `part`s stay apart.
  Entry& add(const Stack& stack, Amount amount, const std::string& part = "") {
    Entry& entry = entries_[{site_key(stack), part}];
    entry.site.add(stack, amount);
    return entry;
  }

  template <class Rank>
  std::vector<Entry> highest_first(Rank rank) {
    std::vector<Entry> list;
    list.reserve(entries_.size());
    for (auto& [key, entry] : entries_) list.push_back(std::move(entry));
    std::ranges::stable_sort(list, std::greater(), rank);
    return list;
  }

 private:
  std::map<std::pair<Stack, std::string>, Entry> entries_;
};

}  // namespace memtally
