#include "tools/analysis/block_rows.hpp"

#include "tools/analysis/roles/at_peak.hpp"
#include "tools/analysis/roles/classifier.hpp"

namespace memtally {
namespace {

struct PlannedStretch {
  BlockStretch stretch;
  std::size_t room = 0;  ///< It is given up if it needs more blocks than this.
  bool is_given_up = false;
};

/// Chooses the times of the stretches. Their lengths are counted in events, since only those bound the
/// blocks.
class StretchPlanner {
 public:
  StretchPlanner(const Recording& recording, const ProcessSummary& process)
      : recording_(recording),
        process_(process),
        from_(process.window ? process.window->from : 0),
        to_(std::min(process.end(),
                     process.since_start(process.record.detail_until.value_or(process.record.end)))),
        first_(order_at(from_)),
        last_(std::max(first_, order_at(to_))) {}

  std::vector<PlannedStretch> plan(std::size_t max_blocks) {
    if (from_ > to_) return {};
    const double blocks_per_event = this->blocks_per_event();
    if (static_cast<double>(last_ - first_) * blocks_per_event <= static_cast<double>(max_blocks))
      return {{{from_, to_}, 2 * max_blocks}};

    // The peak gets a third of the room, and the others share the rest. Half of each one's room is left for
    // the blocks that are live at its start.
    constexpr Order spread = 5;
    const std::vector<Order> telling = telling_orders();
    std::vector<PlannedStretch> planned;
    const auto add = [&](Order middle, std::size_t room) {
      const auto reach = static_cast<Order>(static_cast<double>(room) / 4 / blocks_per_event);
      const Time from = middle > first_ + reach ? time_at(middle - reach) : from_;
      const Time to = middle + reach < last_ ? time_at(middle + reach) : to_;
      const auto has_middle = [&, time = time_at(middle)](const PlannedStretch& other) {
        return other.stretch.from <= time && time <= other.stretch.to;
      };
      if (std::ranges::none_of(planned, has_middle)) planned.push_back({{from, to}, room});
    };
    const std::size_t room_of_others = 2 * max_blocks / 3 / (telling.size() + spread);
    for (const Order order : telling) add(order, planned.empty() ? max_blocks / 3 : room_of_others);
    for (Order i = 0; i < spread; ++i) add(first_ + (last_ - first_) / (spread - 1) * i, room_of_others);
    return planned;
  }

 private:
  [[nodiscard]] Order order_at(Time time) const {
    return recording_.order_at(process_.record.key, process_.record.identity.start + time);
  }

  [[nodiscard]] Time time_at(Order order) const {
    Time time = to_;
    recording_.for_each_start(process_.record.key, order, [&](const Activity& activity) {
      time = std::clamp(process_.since_start(activity.start), from_, to_);
      return false;
    });
    return time;
  }

  [[nodiscard]] double blocks_per_event() const {
    // A window's counts leave out what lies between its ranges. So there, every second event may take a
    // block.
    if (process_.window) return 0.5;
    std::uint64_t blocks = 1;
    for (const LayerView& view : process_.layers())
      blocks += counts_objects(view.layer) ? 0 : view.usage.total.count;
    return static_cast<double>(blocks) /
           static_cast<double>(std::max<std::uint64_t>(process_.record.events, 1));
  }

  [[nodiscard]] std::vector<Order> telling_orders() const {
    std::vector<Order> orders;
    const auto add = [&](Time time) {
      if (from_ <= time && time <= to_) orders.push_back(order_at(time));
    };
    for (const DeviceSummary& device : process_.devices) {
      add(device.innermost_layer().peak_time);
      if (!device.failures.empty()) add(device.failures.back().record.time);
    }
    return orders;
  }

  const Recording& recording_;
  const ProcessSummary& process_;
  Time from_;
  Time to_;
  Order first_;
  Order last_;
};

void add_to_stretches(std::vector<PlannedStretch>& planned, const ProcessSummary& process, Activity block) {
  block.start = process.since_start(block.start);
  if (block.end != 0) block.end = std::max<Time>(process.since_start(block.end), 1);
  const AccountKey key{block.layer, is_per_gpu(block.layer) ? block.device : no_device};
  for (PlannedStretch& each : planned) {
    if (each.is_given_up || block.start > each.stretch.to ||
        (block.end != 0 && block.end < each.stretch.from))
      continue;
    each.is_given_up = each.room-- == 0;
    if (each.is_given_up) {
      each.stretch.blocks.clear();
    } else {
      each.stretch.blocks[key].push_back({block});
    }
  }
}

void describe_in_use(DescribedBlock& row, const RoleClassifier& classifier) {
  const TracedBlock traced = TracedBlock::of(row.block);
  row.role = classifier.role_of(traced);
  row.module = row.role != Role::workspace ? row.block.label : 0;
  for (const ModelTensorRecord* tensor : classifier.tensors_in(traced)) {
    if (tensor->kind != TensorKind::argument) row.module = tensor->module;
  }
}

}  // namespace

std::vector<BlockStretch> read_block_stretches(StackReader& stacks, const ProcessSummary& process,
                                               std::size_t max_blocks, const ProgressCallback& on_progress) {
  std::vector<PlannedStretch> planned = StretchPlanner(stacks.recording(), process).plan(max_blocks);
  std::map<DeviceId, RoleClassifier> classifiers;
  for (const DeviceSummary& device : process.devices) {
    if (may_have_roles(process, device))
      classifiers.emplace(device.record.id, classifier_for(stacks, process.record.key));
  }
  stacks.recording().for_each_start(process.record.key, 0, [&](const Activity& activity) {
    on_progress();
    if (const auto classifier = classifiers.find(activity.device);
        classifier != classifiers.end() && !process.record.is_past_size_limit(activity.start))
      classifier->second.add(activity);
    if (activity.type == Activity::Type::block && !counts_objects(activity.layer) &&
        activity.layer != Layer::statics)
      add_to_stretches(planned, process, activity);
    return true;
  });

  SegmentFinder segments(stacks, process.record.key);
  std::vector<BlockStretch> stretches;
  for (PlannedStretch& each : planned) {
    if (each.is_given_up) continue;
    for (auto& [key, rows] : each.stretch.blocks) {
      const DeviceSummary* device = process.device(key.second);
      const auto classifier = classifiers.find(key.second);
      for (DescribedBlock& row : rows) {
        if (key.first == Layer::in_use && classifier != classifiers.end() &&
            classifier->second.has_seen_a_model())
          describe_in_use(row, classifier->second);
        if (key.first == Layer::allocated && device != nullptr && device->in_use && row.block.address != 0 &&
            row.block.kind != MemoryKind::array && segments.is_segment(*device, row.block))
          row.segment = segments.describe(row.block);
      }
    }
    stretches.push_back(std::move(each.stretch));
  }
  return stretches;
}

}  // namespace memtally
