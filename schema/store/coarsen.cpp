#include "schema/store/coarsen.hpp"

#include <algorithm>

#include "sql/coarsen.hpp"

namespace memtally {
namespace {

constexpr std::size_t sites_in_a_step = 16;

struct Series {
  const char* select;
  const char* erase;
  const char* insert;
  Resolution resolution;
};

constexpr Series of_account{sql::select_old_buckets, sql::delete_old_buckets, sql::insert_old_bucket,
                            account_resolution};
constexpr Series of_site{sql::select_old_site_buckets, sql::delete_old_site_buckets,
                         sql::insert_old_site_bucket, site_resolution};
constexpr Series of_work{sql::select_old_work_buckets, sql::delete_old_work_buckets,
                         sql::insert_old_work_bucket, work_resolution};

void coarsen(Database& database, const Series& series, std::uint32_t account, StackId stack,
             std::uint64_t origin, std::uint64_t half) {
  const std::uint64_t width = series.resolution.width_at(half);
  const std::uint64_t end = origin + half / width * width;
  std::vector<WorkBucket> merged;
  WorkBucket next;
  for (Rows rows = database.query(series.select, {{"account", account}, {"stack", stack}, {"before", end}});
       rows.next({{"start", next.start},
                  {"lowBytes", next.low},
                  {"highBytes", next.high},
                  {"lastBytes", next.last},
                  {"time", next.time}});) {
    // A bucket keeps the start of its first change.
    if (!merged.empty() && (merged.back().start - origin) / width == (next.start - origin) / width) {
      merged.back().absorb(next);
      merged.back().time = next.time;
    } else {
      merged.push_back(next);
    }
  }
  database.run(series.erase, {{"account", account}, {"stack", stack}, {"before", end}});
  for (const WorkBucket& each : merged)
    database.run(series.insert, {{"account", account},
                                 {"stack", stack},
                                 {"start", each.start},
                                 {"lowBytes", each.low},
                                 {"highBytes", each.high},
                                 {"lastBytes", each.last},
                                 {"time", each.time}});
}

}  // namespace

void Coarsener::step(Database& database, const Accounts& accounts, Time time) {
  if (sites_.empty() && time > std::max(next_round_, accounts.origin)) {
    half_ = (time - accounts.origin) / 2;
    next_round_ = time + 2 * half_;
    database.run(sql::update_coarse_until, {{"coarseUntil", half_}});
    for (const auto& [key, account] : accounts.all) {
      coarsen(database, of_account, account.id, 0, accounts.origin, half_);
      for (const auto& site : account.sites) sites_.emplace_back(key, site.first);
    }
  }
  for (std::size_t i = 0; i < sites_in_a_step && !sites_.empty(); ++i, sites_.pop_back()) {
    const auto [key, stack] = sites_.back();
    const Account& account = accounts.all.at(key);
    const std::uint64_t first_work = account.sites.at(stack).first_work;
    coarsen(database, of_site, account.id, stack, accounts.origin, half_);
    if (first_work != 0 && first_work < accounts.work)
      coarsen(database, of_work, account.id, stack, first_work, (accounts.work - first_work) / 2);
  }
}

}  // namespace memtally
