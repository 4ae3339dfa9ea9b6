#include "tools/analysis/growth/growth.hpp"

#include <array>

namespace memtally {

std::string_view cause_name(GrowthKind kind) {
  constexpr std::array names{"blocks", "shapes",        "shapes",  "streams",    "streams",
                             "graphs", "fragmentation", "objects", "unexplained"};
  static_assert(names.size() == static_cast<std::size_t>(GrowthKind::unexplained) + 1);
  return names.at(static_cast<std::size_t>(kind));
}

void Growth::scale_rates(double factor) {
  bytes_per_second *= factor;
  count_per_second *= factor;
  count_per_step *= factor;
  if (bytes_per_step) *bytes_per_step *= factor;
}

}  // namespace memtally
