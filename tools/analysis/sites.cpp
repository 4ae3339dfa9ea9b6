#include "tools/analysis/sites.hpp"

#include <algorithm>

#include "tools/analysis/owners.hpp"

namespace memtally {
namespace {

/// Returns the frames of `first` that `second` has too, in the same order.
Stack shared_by(const Stack& first, const Stack& second) {
  Stack shared;
  auto rest = second.begin();
  for (const SharedFrame& frame : first) {
    const auto found = std::find(rest, second.end(), frame);
    if (found == second.end()) continue;
    shared.push_back(frame);
    rest = found + 1;
  }
  return shared;
}

}  // namespace

void Site::add(const Stack& member, Amount more) {
  if (owners.empty()) {
    stack = member;
  } else if (Stack shared = shared_by(stack, member);
             shared.size() != stack.size() && site_key(shared) == site_key(stack)) {
    stack = std::move(shared);
  }
  amount += more;
  owners[owner_of(member)] += more;
}

std::vector<Site> sites_of(StackReader& stacks, const std::map<StackId, Amount>& amounts) {
  struct Entry {
    Site site;
  };
  BySite<Entry> entries;
  for (const auto& [stack, amount] : amounts) entries.add(stacks.read(stack), amount);
  std::vector<Site> sites;
  for (Entry& entry : entries.highest_first([](const Entry& each) { return each.site.amount.bytes; }))
    sites.push_back(std::move(entry.site));
  return sites;
}

}  // namespace memtally
