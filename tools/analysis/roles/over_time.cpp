#include "tools/analysis/roles/over_time.hpp"

#include "tools/analysis/roles/at_peak.hpp"
#include "tools/analysis/roles/classifier.hpp"
#include "tools/analysis/thinning.hpp"

namespace memtally {

std::vector<RoleSample> roles_over_time(const Recording& recording, const ProcessSummary& process,
                                        const DeviceSummary& device, std::size_t count,
                                        const ProgressCallback& on_progress) {
  if (count == 0 || !may_have_roles(process, device)) return {};
  const ProcessRecord& record = process.record;
  StackReader stacks(recording);
  RoleClassifier classifier = classifier_for(stacks, record.key);
  recording.for_each_start(record.key, 0, [&](const Activity& activity) {
    on_progress();
    if (record.is_past_size_limit(activity.start)) return false;
    if (activity.device == device.record.id) classifier.add(activity);
    return true;
  });
  if (!classifier.has_seen_a_model()) return {};

  const Time from = process.window ? process.window->from : 0;
  const Time to = std::min(process.end(), process.since_start(record.detail_until.value_or(record.end)));
  Columns columns(count, 2 * device.innermost_layer().total.count + 1, to - std::min(from, to));
  std::vector<RoleSample> samples;
  BytesByRole held{};
  std::uint64_t total = 0;
  std::uint64_t fullest = 0;
  Time last = from;
  recording.for_each_step(record.key, HistoryScope::blocks_and_ranges, [&](const HistoryStep& step) {
    const Time time = process.since_start(step.time());
    if (step.activity.layer != Layer::in_use || step.activity.device != device.record.id || time > to)
      return true;
    // A pause gets a sample of its own, so that the column before it does not seem to last.
    const bool begins = time >= from && columns.begins_at(std::max(time, last));
    if (begins && total != 0 && time > last + columns.width()) samples.push_back({last, held});

    BytesByRole block{};
    classifier.add_to(block, TracedBlock::of(step.activity));
    for (std::size_t role = 0; role < held.size(); ++role)
      held[role] = step.ends ? held[role] - block[role] : held[role] + block[role];
    total = step.ends ? total - step.activity.bytes : total + step.activity.bytes;
    if (time < from) return true;
    last = std::max(time, last);
    if (begins) samples.push_back({last});
    if (begins || total > fullest) std::tie(samples.back().bytes, fullest) = std::pair(held, total);
    return true;
  });
  if (to < from) return {};
  samples.push_back({last, held});
  samples.push_back({to, {}});
  return samples;
}

}  // namespace memtally
