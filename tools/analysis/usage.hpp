// One layer's figures and sites. Times count from the start of the process.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "schema/query/recording.hpp"
#include "tools/analysis/sites.hpp"

namespace memtally {

struct Growth {
  Site site{};  ///< With what it had piled up. For graphs and modules the bytes are an estimate, or 0.
  double bytes_per_second = 0;
  double count_per_second = 0;
  bool was_freed = false;  ///< By the end.
  bool is_estimate = false;
};

struct ChurnSite {
  Site site{};  ///< With its short-lived blocks.
  Time call_time = 0;
};

struct SiteFigures {
  Site site{};  ///< With its total.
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
  std::vector<Site> peak_sites{};  ///< Largest first; they add up to the peak.
  std::vector<Growth> growing{};   ///< Fastest first.
  std::vector<ChurnSite> churn{};  ///< Costliest first.
  /// Only with Sites::all. By their share of the peak, and then their total.
  std::vector<SiteFigures> sites{};
  std::vector<Bucket> timeline{};

  /// What a library held at the peak.
  [[nodiscard]] Amount owned_by(const std::string& owner) const;
};

/// Which sites are listed. Each choice takes in those before it.
enum class Sites : std::uint8_t {
  at_peak,
  notable,  ///< Those that grow or churn.
  all,
};

/// Where the accounts of a process come from.
struct SummaryContext {
  StackReader& stacks;
  const ProcessRecord& process;
  Sites sites = Sites::notable;
  /// Accounts that were replayed hold their timelines, and have an end of their own.
  struct Replay {
    std::uint64_t work;
    Time end;
  };
  std::optional<Replay> replay{};
};

std::vector<Bucket> timeline_of(const SummaryContext& context, const Account& account);
/// In the order of Usage::sites.
std::vector<SiteFigures> all_sites_in(const SummaryContext& context, const Account& account);
Usage usage_of(const SummaryContext& context, const Account& account);

}  // namespace memtally
