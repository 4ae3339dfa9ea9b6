#include "schema/ledger/measurements.hpp"

#include <utility>

#include "schema/ledger/account.hpp"

namespace memtally {

void LayerChange::add(StackId stack, NetAmount amount) {
  SiteChange& site = sites_[stack];
  site.saved = at_peak(site);
  site.peak_number = peak_number_;
  site.net.bytes += amount.bytes;
  site.net.count += amount.count;
  level_ += amount.bytes;
  if (amount.bytes > 0 && stack != 0 && !std::exchange(site.has_taken, true))
    highs_.push_back({stack, level_});
  highs_.back().bytes = std::max(highs_.back().bytes, level_);
  if (level_ <= peak_) return;
  peak_ = level_;
  ++peak_number_;
}

void Measurements::begin(std::uint64_t id, Order order) {
  count_undecided();
  open_.try_emplace(id, Measurement{order});
}

Measurement* Measurements::end(std::uint64_t id) {
  count_undecided();
  auto measurement = open_.extract(id);
  return measurement ? &ended_.insert(std::move(measurement)).position->second : nullptr;
}

void Measurements::became_segment(const DriverBlock& block) {
  if (std::erase_if(undecided_, [&](const DriverBlock& each) { return each.order == block.order; }) == 0)
    add_to_own(block.device, block.stack, {static_cast<std::int64_t>(0 - block.bytes), -1}, block.order);
}

void Measurements::driver_block_freed(const DriverBlock& block) {
  count_undecided();
  add_to_own(block.device, block.stack, {static_cast<std::int64_t>(0 - block.bytes), -1});
}

void Measurements::add_to_open(Layer layer, DeviceId device, StackId stack, NetAmount amount) {
  if (!is_measured(layer)) return;
  for (auto& [id, measurement] : open_) {
    measurement.layers[{layer, no_device}].add(stack, amount);
    if (is_per_gpu(layer) && device != no_device) measurement.layers[{layer, device}].add(stack, amount);
  }
  if (layer != Layer::in_use) return;
  count_undecided();
  add_to_own(device, stack, amount);
}

void Measurements::add_to_own(DeviceId device, StackId stack, NetAmount amount, Order order) {
  for (auto& [id, measurement] : open_) {
    if (measurement.begun > order) continue;
    measurement.own[no_device].add(stack, amount);
    if (device != no_device) measurement.own[device].add(stack, amount);
  }
}

void Measurements::count_undecided() {
  for (const DriverBlock& block : std::exchange(undecided_, {}))
    add_to_own(block.device, block.stack, {static_cast<std::int64_t>(block.bytes), 1});
}

bool is_measured(Layer layer) {
  return layer == Layer::footprint || layer == Layer::allocated || layer == Layer::in_use ||
         layer == Layer::pinned || layer == Layer::managed;
}

}  // namespace memtally
