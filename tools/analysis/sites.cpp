#include "tools/analysis/sites.hpp"

#include <algorithm>

#include "tools/analysis/frames.hpp"
#include "tools/analysis/owners.hpp"

namespace memtally {
namespace {

/// Merges two stacks of one site. They have the same Python frames. Of each run of native frames between
/// those, the common start and end are kept.
Stack shared_by(const Stack& first, const Stack& second) {
  Stack shared;
  auto ours = first.begin();
  auto theirs = second.begin();
  for (;;) {
    const auto our_end = std::find_if(ours, first.end(), is_python);
    const auto their_end = std::find_if(theirs, second.end(), is_python);
    const auto [our_rest, their_rest] = std::mismatch(ours, our_end, theirs, their_end);
    shared.insert(shared.end(), ours, our_rest);
    const auto tail = std::mismatch(std::reverse_iterator(our_end), std::reverse_iterator(our_rest),
                                    std::reverse_iterator(their_end), std::reverse_iterator(their_rest));
    shared.insert(shared.end(), tail.first.base(), our_end);
    if (our_end == first.end() || their_end == second.end()) return shared;
    shared.push_back(*our_end);
    ours = our_end + 1;
    theirs = their_end + 1;
  }
}

}  // namespace

void Site::add(const Stack& member, Amount more) {
  stack = owners.empty() ? member : shared_by(stack, member);
  amount += more;
  owners[owner_of(member)] += more;
}

Stack site_key(const Stack& stack) {
  Stack python;
  std::ranges::copy_if(stack, std::back_inserter(python), is_python);
  return python.empty() ? stack : python;
}

}  // namespace memtally
