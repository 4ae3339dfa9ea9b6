#include "tools/analysis/recovery_check.hpp"

#include <algorithm>

#include "schema/query/history.hpp"

namespace memtally {
namespace {

/// An error handler is taken to be done within this time, and with fewer blocks and launches than this.
constexpr Time longest_handler = 1'000'000'000;
constexpr std::uint64_t work_beyond_a_handler = 16;

}  // namespace

RecoveryCheck::RecoveryCheck(const Recording& recording, ProcessSummary& process)
    : recording_(recording), process_(process) {
  const std::vector<Activity> last = recording.launches_around(process.record.key, ~Time{0}, 1);
  last_work_ = std::max({last.empty() ? 0 : process.since_start(last.front().start),
                         process.pinned.last_allocation, process.managed.last_allocation});
  for (const DeviceSummary& device : process.devices) {
    last_work_ = std::max(
        {last_work_, device.allocated.last_allocation, device.in_use ? device.in_use->last_allocation : 0});
  }
}

bool RecoveryCheck::has_recovered(const FailureRecord& refusal, bool is_last) const {
  const ProcessRecord& record = process_.record;
  if (record.is_known_to_have_succeeded()) return true;
  return went_on_working(refusal, is_last) || was_met_later(refusal, is_last);
}

bool RecoveryCheck::went_on_working(const FailureRecord& refusal, bool is_last) const {
  const ProcessRecord& record = process_.record;
  if (last_work_ > process_.since_start(refusal.time) + longest_handler) return true;
  if (refusal.work && record.work < *refusal.work + work_beyond_a_handler) return false;
  // Other threads keep working while one reports its error. So only the refused thread counts, if there are
  // rows to tell it by.
  if (!is_last || record.detail_until || !record.identity.made_by.empty()) return refusal.work.has_value();
  return recording_.count_thread_work_after(record.key, refusal, work_beyond_a_handler) >=
         work_beyond_a_handler;
}

bool RecoveryCheck::was_met_later(const FailureRecord& refusal, bool is_last) const {
  const ProcessRecord& record = process_.record;
  const Time time = process_.since_start(refusal.time);
  if (last_work_ <= time) return false;
  if (refusal.purpose == Purpose::launch)
    return !is_last || recording_.was_launched_after(record.key, refusal);

  const Usage* usage = usage_for(refusal);
  if (usage == nullptr || usage->last_allocation <= time) return false;
  // Past the size limit, freed blocks have no rows. Formats 1 and 2 have no count of work either, so any
  // later allocation must count as a recovery.
  if (!is_last || (record.detail_until && !refusal.work)) return true;
  // A program that asks for more than the card has, and goes on to allocate, was only finding out how much it
  // can get.
  const DeviceSummary* device = process_.device(refusal.device);
  if (device != nullptr && device->record.capacity != 0 && refusal.bytes > device->record.capacity &&
      refusal.purpose == Purpose::allocation)
    return true;
  // A loop that asks for less and less has got what it wanted, however little that is.
  if (recording_.was_granted_at_same_stack_after(record.key, refusal)) return true;
  // Another tool's file has no size and no stack for a refusal, so any later block counts.
  if (!record.has_stacks()) return true;
  // Otherwise it must have got half as much in all, as a program does that halves its batch.
  return refusal.bytes && recording_.bytes_granted_after(record.key, refusal) >= *refusal.bytes / 2;
}

const Usage* RecoveryCheck::usage_for(const FailureRecord& refusal) const {
  if (refusal.kind == MemoryKind::pinned) return &process_.pinned;
  if (refusal.kind == MemoryKind::managed) return &process_.managed;
  const DeviceSummary* device = process_.device(refusal.device);
  if (device == nullptr) return nullptr;
  if (refusal.purpose != Purpose::block) return &device->allocated;
  return device->in_use ? &*device->in_use : nullptr;
}

}  // namespace memtally
