#include "tools/analysis/roles/at_peak.hpp"

#include <algorithm>

#include "tools/analysis/roles/modules.hpp"

namespace memtally {
namespace {

/// This many events on either side of the peak hold a whole step of even a very deep model.
constexpr Order events_around_peak = 100'000;

/// Shows the classifier the stretch around an event, and returns the blocks in it.
std::vector<TracedBlock> read_around(const Recording& recording, const ProcessRecord& process,
                                     DeviceId device, Order middle, RoleClassifier& classifier) {
  std::vector<TracedBlock> blocks;
  recording.for_each_start(process.key, middle - std::min(middle, events_around_peak),
                           [&](const Activity& activity) {
                             if (process.is_past_size_limit(activity.start)) return false;
                             if (activity.device == device) classifier.add(activity);
                             if (activity.device == device && activity.layer == Layer::in_use)
                               blocks.push_back(TracedBlock::of(activity));
                             return activity.order < middle + events_around_peak;
                           });
  return blocks;
}

std::map<StackId, std::uint64_t> stored_peak_by_stack(const Recording& recording,
                                                      const ProcessRecord& process, DeviceId device) {
  std::map<StackId, std::uint64_t> bytes;
  for (const Account& account : recording.accounts(process.key)) {
    if (account.layer != Layer::in_use || account.device != device) continue;
    for (const auto& [stack, site] : account.sites) bytes[stack] = account.held_at_peak(site).bytes;
  }
  return bytes;
}

/// Past the size limit, blocks that were freed have no rows, but each stack's share of the peak is still
/// known. It gets the role that nearly all of that stack's earlier blocks had.
void add_blocks_without_rows(const std::map<StackId, std::uint64_t>& missing,
                             std::span<const TracedBlock> sample, const RoleClassifier& classifier,
                             BytesByRole& bytes) {
  if (std::ranges::all_of(missing, [](const auto& stack) { return stack.second == 0; })) return;
  std::map<StackId, BytesByRole> seen;
  for (const TracedBlock& block : sample) seen[block.stack][classifier.role_of(block)] += block.bytes;
  for (const auto& [stack, lacking] : missing) {
    const BytesByRole& roles = seen[stack];
    const auto* const most = std::ranges::max_element(roles);
    const bool is_clear = *most > roles.total() / 10 * 9;
    bytes[is_clear ? static_cast<Role>(most - roles.begin()) : Role::other] += lacking;
  }
}

}  // namespace

bool may_have_roles(const ProcessSummary& process, const DeviceSummary& device) {
  return device.in_use && device.in_use->peak_bytes != 0 && process.record.has_stacks() &&
         !process.record.is_attached &&
         std::ranges::any_of(known_allocators(), [&](const AllocatorTraits& allocator) {
           return !allocator.layer_caller.empty() && device.has_pool(allocator);
         });
}

std::optional<RolesAtPeak> roles_at_peak(StackReader& stacks, const ProcessSummary& process,
                                         const DeviceSummary& device) {
  if (!may_have_roles(process, device)) return std::nullopt;
  const Recording& recording = stacks.recording();
  const ProcessRecord& record = process.record;
  const Time peak_time = record.identity.start + device.in_use->peak_time;
  RoleClassifier classifier = classifier_for(stacks, record.key);
  const std::vector<TracedBlock> sample = read_around(
      recording, record, device.record.id,
      recording.order_at(record.key, std::min(peak_time, record.detail_until.value_or(peak_time))),
      classifier);

  std::map<StackId, std::uint64_t> missing;
  if (!process.window) missing = stored_peak_by_stack(recording, record, device.record.id);
  RolesAtPeak roles;
  std::vector<TracedBlock> live;
  recording.for_each_block_live_at(
      record.key, {Layer::in_use, device.record.id}, recording.order_at(record.key, peak_time),
      [&](const Activity& block) {
        // Events with the very same time as the peak may lie on either side of it.
        if (process.window ? block.end != 0 && block.end < peak_time : missing[block.stack] < block.bytes)
          return;
        if (!process.window) missing[block.stack] -= block.bytes;
        classifier.add_to(roles.bytes, live.emplace_back(TracedBlock::of(block)));
      });
  add_blocks_without_rows(missing, sample, classifier, roles.bytes);

  const std::uint64_t found = roles.bytes.total();
  if (!classifier.has_seen_a_model() || found > device.in_use->peak_bytes) return std::nullopt;
  roles.bytes[Role::other] += device.in_use->peak_bytes - found;
  roles.modules = module_shares(live, classifier, [&](TextId label) { return recording.text(label); });
  return roles;
}

}  // namespace memtally
