#include "schema/ledger/ranges.hpp"

#include <algorithm>

namespace memtally {
namespace {

bool is_followed(Layer layer) { return layer == Layer::allocated || layer == Layer::in_use; }

/// Returns how much an account has risen since the last settle(). A fall wraps around, and sums still come
/// out right.
std::uint64_t rise_of(const Account& account) { return account.totals.live.bytes - account.settled_bytes; }

void add_to_net(RangeUsage& usage, std::uint64_t change) {
  usage.net_bytes = static_cast<std::int64_t>(static_cast<std::uint64_t>(usage.net_bytes) + change);
}

}  // namespace

void Ranges::begin(Accounts& accounts, const event::RangeBegun& begun, Order order) {
  // A thread that dies leaves its ranges open, and another may get its id.
  end(accounts, {begun.time, begun.key}, order);
  // A replay calls settle() only at its end, so the list of highs would grow without bound. Settling this
  // rarely keeps it short, at a constant cost for each mark.
  constexpr std::uint64_t spare_marks = 4096;
  if (marks_ > 2 * open_names.size() + spare_marks) settle(accounts);

  open[begun.key] = {.begun = begun, .order = order};
  begun_keys.insert(begun.key);
  changed_names.insert(begun.name);
  RangeName& name = names[begun.name];
  ++name.count;
  OpenName& open_name = open_names[begun.name];
  if (++open_name.ranges > 1) return;

  mark(accounts);
  open_name.first_mark = marks_;
  for (const auto& [key, account] : accounts.all) {
    // catch_up() will add the whole rise since the last settle(), so the part before the range began is taken
    // off now.
    if (is_followed(account.layer)) add_to_net(name.usage[key], 0 - rise_of(account));
  }
}

void Ranges::end(Accounts& accounts, const event::RangeEnded& range, Order order) {
  const auto found = open.extract(range.key);
  if (found.empty()) return;
  begun_keys.erase(range.key);
  Range& closed = ended.emplace_back(found.mapped());
  closed.end = std::max(range.time, closed.begun.time);
  closed.end_order = order;

  const TextId id = closed.begun.name;
  OpenName& name = open_names[id];
  if (--name.ranges != 0) return;
  mark(accounts);
  catch_up(accounts, id, name);
  open_names.erase(id);
}

void Ranges::settle(Accounts& accounts) {
  const bool has_changed =
      marks_ != 0 || std::ranges::any_of(accounts.all, [](const auto& entry) {
        const Account& account = entry.second;
        return is_followed(account.layer) &&
               (rise_of(account) != 0 || account.high_since_mark > account.settled_bytes);
      });
  if (!has_changed) return;
  mark(accounts);
  for (auto& [id, name] : open_names) {
    catch_up(accounts, id, name);
    name.first_mark = 0;
  }
  for (auto& [key, account] : accounts.all) account.settled_bytes = account.totals.live.bytes;
  highs_.clear();
  marks_ = 0;
}

void Ranges::mark(Accounts& accounts) {
  ++marks_;
  for (auto& [key, account] : accounts.all) {
    if (!is_followed(account.layer)) continue;
    std::vector<High>& highs = highs_[key];
    while (!highs.empty() && highs.back().bytes <= account.high_since_mark) highs.pop_back();
    highs.push_back({marks_, account.high_since_mark});
    account.high_since_mark = account.totals.live.bytes;
  }
}

/// This must directly follow a mark, so that every account has a high after the name's first mark.
void Ranges::catch_up(const Accounts& accounts, TextId id, const OpenName& name) {
  RangeName& figures = names[id];
  for (const auto& [key, highs] : highs_) {
    const auto [entry, is_new] = figures.usage.try_emplace(key);
    RangeUsage& usage = entry->second;
    const RangeUsage before = usage;
    const auto greatest = std::ranges::upper_bound(highs, name.first_mark, {}, &High::mark);
    usage.peak_bytes = std::max(usage.peak_bytes, greatest->bytes);
    add_to_net(usage, rise_of(accounts.all.at(key)));
    if (is_new || usage != before) changed_names.insert(id);
  }
}

void Ranges::forget_changes() {
  for (const std::uint64_t key : begun_keys) open.at(key).stored = true;
  begun_keys.clear();
  ended.clear();
  changed_names.clear();
}

}  // namespace memtally
