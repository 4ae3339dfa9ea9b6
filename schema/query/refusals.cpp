// The queries of Recording about refused requests, and about what followed them.
#include "schema/base/sqlite.hpp"
#include "schema/ledger/spelling.hpp"
#include "schema/query/recording.hpp"
#include "sql/recording.hpp"

namespace memtally {

std::vector<FailureRecord> Recording::failures(std::int64_t process_key) const {
  std::vector<FailureRecord> failures;
  FailureRecord failure;
  std::string purpose;
  for (Rows rows = database_->query(sql::select_failures, {{"processKey", process_key}});
       rows.next({{"time", failure.time},
                  {"deviceId", failure.device},
                  {"memoryKind", failure.kind},
                  {"bytes", failure.bytes},
                  {"deviceFreeBytes", failure.device_free_bytes},
                  {"api", failure.api},
                  {"error", failure.error},
                  {"stack", failure.stack},
                  {"purpose", purpose},
                  {"name", failure.name},
                  {"perThreadBytes", failure.per_thread},
                  {"eventOrder", failure.order},
                  {"partsMoment", failure.parts_snapshot},
                  {"threadId", failure.thread},
                  {"count", failure.count},
                  {"manySites", failure.many_sites},
                  {"attemptOf", failure.attempt_of},
                  {"work", failure.work}});) {
    failure.purpose = purpose_named(purpose);
    failures.push_back(failure);
  }
  return failures;
}

std::uint64_t Recording::bytes_granted_after(std::int64_t process_key, const FailureRecord& failure) const {
  std::uint64_t bytes = 0;
  const char* query =
      failure.purpose == Purpose::block ? sql::select_pool_bytes_since : sql::select_granted_since;
  database_
      ->query(query, {{"processKey", process_key},
                      {"eventOrder", failure.order},
                      {"memoryKind", failure.kind},
                      {"deviceId", failure.device}})
      .next({{"bytes", bytes}});
  return bytes;
}

bool Recording::was_launched_after(std::int64_t process_key, const FailureRecord& failure) const {
  return database_
      ->query(sql::select_launched_since,
              {{"processKey", process_key}, {"eventOrder", failure.order}, {"name", failure.name}})
      .next();
}

bool Recording::was_granted_at_same_stack_after(std::int64_t process_key,
                                                const FailureRecord& failure) const {
  const char* query = failure.purpose == Purpose::block ? sql::select_pool_block_at_stack_since
                                                        : sql::select_granted_at_stack_since;
  return failure.stack != 0 && database_
                                   ->query(query, {{"processKey", process_key},
                                                   {"eventOrder", failure.order},
                                                   {"threadId", failure.thread},
                                                   {"stack", failure.stack}})
                                   .next();
}

std::uint64_t Recording::count_thread_work_after(std::int64_t process_key, const FailureRecord& failure,
                                                 std::uint64_t limit) const {
  std::uint64_t count = 0;
  database_
      ->query(sql::count_thread_work_since, {{"processKey", process_key},
                                             {"eventOrder", failure.order},
                                             {"threadId", failure.thread},
                                             {"limit", limit}})
      .next({{"count", count}});
  return count;
}

std::vector<NeighbourRecord> Recording::neighbours(std::int64_t process_key, std::int64_t gpu_key,
                                                   Time time) const {
  std::vector<NeighbourRecord> neighbours;
  NeighbourRecord neighbour;
  for (Rows rows = database_->query(sql::select_neighbours,
                                    {{"processKey", process_key}, {"gpuKey", gpu_key}, {"time", time}});
       rows.next({{"nvmlPid", neighbour.nvml_pid}, {"bytes", neighbour.bytes}});) {
    neighbours.push_back(neighbour);
  }
  return neighbours;
}

std::optional<CacheLayout> Recording::cache_layout(std::int64_t process_key, Order failure) const {
  CacheLayout layout{.order = failure};
  if (!database_->query(sql::select_layout, {{"processKey", process_key}, {"eventOrder", failure}})
           .next({{"inUseBytes", layout.in_use_bytes},
                  {"idleBytes", layout.idle_bytes},
                  {"largestIdleBytes", layout.largest_idle_bytes},
                  {"isExpandable", layout.is_expandable},
                  {"driverRefusals", layout.driver_refusals}}))
    return std::nullopt;
  CacheLayout::FragmentingSite fragmenting;
  for (Rows rows = database_->query(sql::select_fragmenting_sites,
                                    {{"processKey", process_key}, {"eventOrder", failure}});
       rows.next({{"stack", fragmenting.stack},
                  {"bytes", fragmenting.amount.bytes},
                  {"count", fragmenting.amount.count},
                  {"idleBytes", fragmenting.idle_bytes}});) {
    layout.fragmenting_sites.push_back(fragmenting);
  }
  return layout;
}

}  // namespace memtally
