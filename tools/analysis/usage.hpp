// One layer's figures and sites. Times count from the start of the process.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "schema/query/recording.hpp"
#include "tools/analysis/growth/growth.hpp"
#include "tools/analysis/sites.hpp"

namespace memtally {

struct ChurnSite {
  Site site{};  ///< Its amount counts only the short-lived blocks.
  Time call_time = 0;
};

struct SiteFigures {
  Site site{};  ///< Its amount is the total of all its allocations.
  Amount at_peak{};
  Amount live{};
  std::vector<StackId> stacks{};
};

struct Usage {
  std::uint64_t peak_bytes = 0;
  Time peak_time = 0;
  Time last_allocation = 0;
  Amount total{};
  Amount live_at_end{};
  std::vector<Site> peak_sites{};  ///< These add up to the peak. The largest comes first.
  std::vector<Growth> growing{};   ///< The fastest comes first.
  std::vector<ChurnSite> churn{};  ///< The one that spent most time in the driver comes first.
  /// This is filled only with Sites::all. It is sorted by share of the peak, and then by total.
  std::vector<SiteFigures> sites{};
  std::vector<Bucket> timeline{};

  /// Returns what a library held at the peak.
  [[nodiscard]] Amount owned_by(const std::string& owner) const;
};

/// Which sites a summary lists. Each choice includes those before it.
enum class Sites : std::uint8_t {
  at_peak,
  notable,  ///< This adds the sites that grow, or that allocate and free all the time.
  all,
};

/// What is needed to turn one process's accounts into summaries.
struct SummaryContext {
  StackReader& stacks;
  const ProcessRecord& process;
  Sites sites = Sites::notable;
  /// This is set for accounts that were replayed for a window. They hold their own timelines, and end where
  /// the window does.
  bool replay = false;
};

std::vector<Bucket> timeline_of(const SummaryContext& context, const Account& account);
/// Returns every site of an account, in the order of Usage::sites.
std::vector<SiteFigures> all_sites_in(const SummaryContext& context, const Account& account);
Usage usage_of(const SummaryContext& context, const Account& account);

}  // namespace memtally
