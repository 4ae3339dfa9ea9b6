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

void Measurements::add_to_open(Layer layer, DeviceId device, StackId stack, NetAmount amount) {
  if (!is_measured(layer)) return;
  for (auto& [id, measurement] : open) {
    measurement[{layer, no_device}].add(stack, amount);
    if (is_per_gpu(layer) && device != no_device) measurement[{layer, device}].add(stack, amount);
  }
}

bool is_measured(Layer layer) {
  return layer == Layer::footprint || layer == Layer::allocated || layer == Layer::in_use ||
         layer == Layer::pinned || layer == Layer::managed;
}

}  // namespace memtally
