// The page's data for one layer on one GPU.
#pragma once

#include "tools/analysis/trace.hpp"
#include "tools/output/html/stack_table.hpp"

namespace memtally {

/// The sites that a page lists for a layer. The rest are summed into one more.
class ListedSites {
 public:
  ListedSites(const Usage& usage, std::size_t most, StackTable& table);

  [[nodiscard]] std::size_t index_of(StackId stack) const;
  /// The size of snapshots is counted in shares, where one share is one site's bytes in one snapshot. They
  /// are halved until they have at most `most_shares`.
  [[nodiscard]] Json snapshots_json(std::vector<SiteSnapshot> snapshots, std::size_t most_shares) const;

  Json rows = Json::array();

 private:
  std::size_t count_ = 0;
  std::unordered_map<StackId, std::size_t> indices_;
};

Json points_json(std::span<const Point> points);
Json role_samples_json(const std::vector<RoleSample>& samples);
Json footprint_json(const ProcessSummary& process, const FootprintSummary& footprint,
                    std::size_t most_buckets);

}  // namespace memtally
