#include "schema/ranges.hpp"

#include <algorithm>

namespace memtally {
namespace {

bool is_followed(Layer layer) { return layer == Layer::allocated || layer == Layer::in_use; }

}  // namespace

void Ranges::begin(Accounts& accounts, const event::RangeBegun& begun, Order order) {
  // A thread that dies leaves its ranges open, and another may get its id.
  end(accounts, {begun.time, begun.key}, order);
  mark(accounts);
  open[begun.key] = {.begun = begun, .order = order};
  ++open_counts[begun.name];
  changed_names.insert(begun.name);
  RangeName& name = names[begun.name];
  ++name.count;
  for (const auto& [key, account] : accounts.all) {
    if (!is_followed(account.layer)) continue;
    std::uint64_t& peak = name.usage[key].peak_bytes;
    peak = std::max(peak, account.totals.live.bytes);
  }
}

void Ranges::end(Accounts& accounts, const event::RangeEnded& range, Order order) {
  const auto found = open.extract(range.key);
  if (found.empty()) return;
  mark(accounts);
  Range& closed = ended.emplace_back(found.mapped());
  closed.end = std::max(range.time, closed.begun.time);
  closed.end_order = order;
  if (--open_counts[closed.begun.name] == 0) open_counts.erase(closed.begun.name);
}

void Ranges::mark(Accounts& accounts) {
  for (auto& [key, account] : accounts.all) {
    const std::uint64_t live = account.totals.live.bytes;
    if (!is_followed(account.layer) || (live == account.marked_bytes && account.high_since_mark <= live))
      continue;
    for (const auto& [name, count] : open_counts) {
      RangeUsage& usage = names[name].usage[key];
      usage.peak_bytes = std::max(usage.peak_bytes, account.high_since_mark);
      usage.net_bytes = static_cast<std::int64_t>(static_cast<std::uint64_t>(usage.net_bytes) + live -
                                                  account.marked_bytes);
      changed_names.insert(name);
    }
    account.marked_bytes = account.high_since_mark = live;
  }
}

void Ranges::forget_changes() {
  for (auto& [key, range] : open) range.stored = true;
  ended.clear();
  changed_names.clear();
}

}  // namespace memtally
