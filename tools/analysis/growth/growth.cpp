#include "tools/analysis/growth/growth.hpp"

namespace memtally {

std::string_view cause_name(GrowthKind kind) {
  switch (kind) {
    case GrowthKind::kept_blocks:
      return "blocks";
    case GrowthKind::larger_requests:
    case GrowthKind::outgrown_segments:
      return "shapes";
    case GrowthKind::tied_to_streams:
    case GrowthKind::waiting_frees:
      return "streams";
    case GrowthKind::private_pools:
      return "graphs";
    case GrowthKind::pinned_segments:
      return "fragmentation";
    case GrowthKind::objects:
      return "objects";
    case GrowthKind::unexplained:
      break;
  }
  return "unexplained";
}

void Growth::scale_rates(double factor) {
  bytes_per_second *= factor;
  count_per_second *= factor;
  count_per_step *= factor;
  if (bytes_per_step) *bytes_per_step *= factor;
}

}  // namespace memtally
