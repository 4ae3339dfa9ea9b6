#include "tools/analysis/growth/kept_blocks.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "tools/analysis/frames.hpp"
#include "tools/analysis/growth/blame.hpp"
#include "tools/analysis/growth/bounded.hpp"
#include "tools/analysis/growth/padding.hpp"

namespace memtally {
namespace {

/// Many stacks that each rise once or twice look like growth more easily than one stack does, so more rises
/// are needed: for the stacks of one line, and for those that one line calls.
constexpr std::array rises_by_depth{std::size_t{8}, std::size_t{12}};
/// Requests of random size also set a record now and then, but only about ten times in ten thousand steps.
/// Fewer records are enough if a refusal follows them.
constexpr std::size_t min_records = 16;

struct StackClimbs {
  StackId id = 0;
  std::vector<Climb> climbs{};
  std::uint64_t highest = 0;
};

StackClimbs climbs_of(const GrowthSearch& search, StackId id, std::span<const WorkBucket> timeline) {
  StackClimbs stack{.id = id, .highest = std::ranges::max(timeline, {}, &WorkBucket::high).high};
  for (const RunEnd& end : search.ends) stack.climbs.push_back(floor_of(timeline, end));
  return stack;
}

/// A level of more than a few mean blocks comes from their number, and not from their size.
bool is_few_blocks(std::uint64_t level, const SiteTally& site) {
  constexpr std::uint64_t few_blocks = 6;
  return level / few_blocks <= site.total.bytes / std::max<std::uint64_t>(site.total.count, 1);
}

/// Describes what a stack has piled up. Its rates are left to the caller.
Growth::Member pile_of(const GrowthSearch& search, const SiteTally& site, const StackClimbs& stack,
                       Growth& growth) {
  const std::uint64_t floor = std::ranges::max(stack.climbs, {}, &Climb::bytes).bytes();
  Growth::Member member{.stack = search.summary.stacks.read(stack.id), .amount = site.live, .id = stack.id};
  member.stack.shrink_to_fit();
  if (search.ends_with_run && site.live.bytes >= floor) return member;
  growth.was_freed |= search.ends_with_run;
  if (search.ends_with_run && stack.highest == site.total.bytes) {
    member.amount = site.total;
    return member;
  }
  // Timelines hold no counts, so the number of blocks is estimated from their mean size.
  const std::uint64_t mean =
      std::max<std::uint64_t>(site.total.bytes / std::max<std::uint64_t>(site.total.count, 1), 1);
  member.amount = {floor, std::max<std::uint64_t>(floor / mean, 1)};
  growth.is_estimate = true;
  return member;
}

Growth growth_of(const GrowthSearch& search, const Account& account, const Trend& trend,
                 std::span<const StackClimbs* const> stacks) {
  Growth growth = search.growth_from(trend, {account.layer, account.device}, GrowthKind::kept_blocks);
  for (const StackClimbs* stack : stacks) {
    growth.members.push_back(pile_of(search, account.sites.at(stack->id), *stack, growth));
    growth.site.amount += growth.members.back().amount;
  }
  const auto bytes = static_cast<double>(std::max<std::uint64_t>(growth.site.amount.bytes, 1));
  for (Growth::Member& member : growth.members)
    member.share_of_rate = static_cast<double>(member.amount.bytes) / bytes;
  const double blocks_per_byte = static_cast<double>(growth.site.amount.count) / bytes;
  growth.count_per_second = growth.bytes_per_second * blocks_per_byte;
  growth.count_per_step = growth.bytes_per_step.value_or(0) * blocks_per_byte;
  return growth;
}

/// Judges together the stacks that have the same line of the user's at a depth, and removes those that grow
/// so.
void add_spread_growth(const GrowthSearch& search, const Account& account, std::size_t depth,
                       std::vector<StackClimbs>& stacks, std::vector<Growth>& growing) {
  std::map<SharedFrame, std::vector<const StackClimbs*>> by_line;
  for (const StackClimbs& stack : stacks) {
    const Stack frames = attribution_of(search.summary.stacks.read(stack.id)).frames;
    if (depth < frames.size() && is_user_code(frames[depth])) by_line[frames[depth]].push_back(&stack);
  }
  std::set<StackId> blamed;
  for (auto& [line, members] : by_line) {
    if (members.size() < 2) continue;
    std::vector<Climb> sums;
    for (const StackClimbs* member : members) add_climbs(sums, member->climbs);
    const auto trend = search.trend_of(sums, rises_by_depth.at(depth));
    if (!trend) continue;
    // What the line took only before the growth began is no part of it.
    std::erase_if(members, [&](const StackClimbs* member) {
      return std::ranges::none_of(member->climbs, [&](const Climb& climb) {
        return !climb.rises.empty() && climb.rises.back().time >= trend->after;
      });
    });
    for (const StackClimbs* member : members) blamed.insert(member->id);
    growing.push_back(growth_of(search, account, *trend, members));
    blame_line(growing.back(), line);
  }
  std::erase_if(stacks, [&](const StackClimbs& stack) { return blamed.contains(stack.id); });
}

/// Returns the growth of a stack that frees each block, but asks for more every time.
std::optional<Growth> growth_of_requests(const GrowthSearch& search, const Account& account, StackId stack,
                                         std::span<const WorkBucket> timeline) {
  if (counts_objects(account.layer) || !search.summary.process.has_stacks()) return std::nullopt;
  const Climb ceiling = ceiling_of(timeline, search.ends.front());
  if (!is_few_blocks(ceiling.bytes(), account.sites.at(stack))) return std::nullopt;
  const auto trend =
      search.trend_of({&ceiling, 1}, search.ends.front().of == RunEnd::Of::refusal ? min_steps : min_records);
  if (trend && grows_with_one_text(search, account, stack, *trend)) return std::nullopt;
  // Requests that have not even doubled may well be a slow drift within a bound.
  if (!trend || !trend->bytes_per_step || ceiling.bytes() < 2 * ceiling.rises.front().bytes)
    return std::nullopt;
  Growth growth = search.growth_from(*trend, {account.layer, account.device}, GrowthKind::larger_requests);
  growth.site.amount = {ceiling.bytes(), 1};
  growth.members = {{search.summary.stacks.read(stack), growth.site.amount, 1}};
  return growth;
}

/// A stack that took several blocks, and freed none before it had taken them all.
struct Pile {
  StackClimbs stack;
  Time held_until = 0;
};

std::optional<Pile> as_pile(const GrowthSearch& search, const SiteTally& site, const StackClimbs& stack,
                            std::span<const WorkBucket> timeline) {
  if (site.total.count < 2 || stack.highest != site.total.bytes) return std::nullopt;
  const auto first_free =
      std::ranges::find_if(timeline, [](const WorkBucket& each) { return each.last < each.high; });
  Pile pile{{.id = stack.id, .highest = stack.highest},
            first_free != timeline.end() ? first_free->time : UINT64_MAX};
  for (const RunEnd& end : search.ends) pile.stack.climbs.push_back(ceiling_of(timeline, end));
  return pile.stack.climbs.front().rises.size() >= 2 ? std::optional(pile) : std::nullopt;
}

/// One site may reach the allocator by a second way now and then, as emplace_back does whenever its vector is
/// full. Those blocks show no trend alone, so this adds them to the site's growth, and removes them from
/// `others`.
void add_piles_of_same_site(const GrowthSearch& search, const Account& account, std::span<const Pile> piles,
                            std::vector<Growth>& growing, std::vector<StackClimbs>& others) {
  if (piles.empty() || growing.empty()) return;
  std::map<Stack, std::vector<const Pile*>> by_site;
  for (const Pile& pile : piles)
    by_site[site_key(search.summary.stacks.read(pile.stack.id))].push_back(&pile);
  std::map<StackId, std::pair<Growth*, std::vector<const Pile*>>> joins;
  for (Growth& growth : growing) {
    if (growth.kind != GrowthKind::kept_blocks) continue;
    if (auto site = by_site.extract(site_key(growth.members.front().stack)))
      joins[growth.members.front().id] = {&growth, std::move(site.mapped())};
  }
  if (joins.empty()) return;

  std::set<StackId> joined;
  search.for_each_timeline(account, [&](StackId id, std::span<const WorkBucket> timeline) {
    const auto join = joins.find(id);
    if (join == joins.end()) return;
    auto& [growth, its_piles] = join->second;
    const StackClimbs first = climbs_of(search, id, timeline);
    std::vector<const StackClimbs*> members{&first};
    std::vector<Climb> sums = first.climbs;
    for (const Pile* pile : its_piles) {
      if (pile->held_until < search.process.record.identity.start + growth->until) continue;
      members.push_back(&pile->stack);
      add_climbs(sums, pile->stack.climbs);
    }
    const auto trend = search.trend_of(sums);
    if (!trend) return;
    *growth = growth_of(search, account, *trend, members);
    for (const StackClimbs* member : members) joined.insert(member->id);
  });
  std::erase_if(others, [&](const StackClimbs& stack) { return joined.contains(stack.id); });
}

/// A stack that rose in many steps and shows no trend has had its verdict, and must not be counted again with
/// its line.
bool has_levelled_off(const GrowthSearch& search, const Climb& climb) {
  std::set<std::uint64_t> steps;
  for (const Climb::Rise& rise : climb.rises)
    steps.insert(search.steps().count() != 0 ? search.steps().number_at(rise.time) : rise.work);
  return steps.size() >= rises_by_depth.front();
}

/// The temporaries of many stacks are live whenever a run ends, and are older the further out their loop is.
bool is_temporary(const GrowthSearch& search, const SiteTally& site, const StackClimbs& stack) {
  return search.ends.front().of == RunEnd::Of::run && site.live.bytes == 0 &&
         stack.highest != site.total.bytes;
}

/// A buffer that is replaced by a larger one a few times, as a mesh is when it is refined, shows no trend.
bool is_resized_now_and_then(const SiteTally& site, const StackClimbs& stack) {
  return site.total.count < min_records && stack.highest != site.total.bytes && site.live.count < min_rises;
}

/// The floor of a buffer that is replaced by one of random size rises a few times by chance. It then gains
/// about as much as the size has fallen before.
bool is_resized_at_random(const SiteTally& site, const StackClimbs& stack) {
  const Climb& climb = *std::ranges::max_element(stack.climbs, {}, &Climb::bytes);
  return is_few_blocks(stack.highest, site) && site.live.count < min_rises &&
         climb.bytes() - climb.rises.front().bytes <= 2 * climb.cleared_bytes;
}

LayerGrowth growth_of_stacks(const GrowthSearch& search, const Account& account) {
  const DeviceSummary* device = search.process.device(account.device);
  const bool may_feed_cache =
      account.layer == Layer::allocated && device != nullptr && device->has_caching_pool();
  LayerGrowth found;
  std::vector<Growth> by_stack;
  std::vector<StackClimbs> others;
  std::vector<Pile> piles;
  search.for_each_timeline(account, [&](StackId id, std::span<const WorkBucket> timeline) {
    if (timeline.empty() || !account.sites.contains(id)) return;
    if (is_bounded(search, account, id)) return;
    const SiteTally& site = account.sites.at(id);
    StackClimbs stack = climbs_of(search, id, timeline);
    if (may_feed_cache && device->feeds_cache(search.summary.stacks.read(id))) {
      add_climbs(found.reserve, stack.climbs);
    } else if (const auto trend = search.trend_of(stack.climbs, fewest_rises_for(search, account, id));
               trend && !is_resized_now_and_then(site, stack) && !is_resized_at_random(site, stack)) {
      if (!grows_with_one_text(search, account, id, *trend))
        by_stack.push_back(
            growth_of(search, account, *trend, std::array{static_cast<const StackClimbs*>(&stack)}));
    } else if (auto growth = growth_of_requests(search, account, id, timeline)) {
      by_stack.push_back(std::move(*growth));
    } else {
      if (auto pile = as_pile(search, site, stack, timeline)) piles.push_back(std::move(*pile));
      if (std::ranges::any_of(stack.climbs, &Climb::bytes) &&
          !has_levelled_off(search, stack.climbs.front()) && !is_temporary(search, site, stack))
        others.push_back(std::move(stack));
    }
  });
  add_piles_of_same_site(search, account, piles, by_stack, others);
  std::vector<Growth> spread;
  for (std::size_t depth = 0; depth < rises_by_depth.size(); ++depth)
    add_spread_growth(search, account, depth, others, spread);
  found.growing = merged_by_line(std::move(by_stack));
  std::ranges::move(spread, std::back_inserter(found.growing));
  return found;
}

}  // namespace

LayerGrowth growth_in(const GrowthSearch& search, const Account& account) {
  LayerGrowth found = growth_of_stacks(search, account);
  const std::optional<Account> unpadded = without_padding(search, account, found.growing);
  if (!unpadded) return found;
  GrowthSearch again = search;
  again.has_own_timelines = true;
  return growth_of_stacks(again, *unpadded);
}

}  // namespace memtally
