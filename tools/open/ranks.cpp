#include "tools/open/ranks.hpp"

#include <fmt/ranges.h>

#include <map>

namespace memtally {
namespace {

constexpr std::size_t max_listed_runs = 8;

struct RecordedJob {
  std::set<std::int64_t> ranks;
  std::set<std::string> hosts;
  std::optional<std::int64_t> local_world_size;
};

bool is_evenly_spaced(const std::set<std::int64_t>& ranks) {
  std::set<std::int64_t> steps;
  for (auto rank = std::next(ranks.begin()); rank != ranks.end(); ++rank)
    steps.insert(*rank - *std::prev(rank));
  return steps.size() == 1;
}

/// Returns whether these are all the ranks of one host. Up to `idle` more may have run there without using
/// CUDA.
bool is_whole_node(const RecordedJob& job, bool knows_size, std::int64_t idle) {
  if (job.hosts.size() != 1) return false;
  // Without a recorded size, evenly spaced ranks are accepted, since a launcher may deal ranks out to the
  // nodes in turn.
  if (!knows_size) return is_evenly_spaced(job.ranks);
  return job.local_world_size && std::ssize(job.ranks) + idle >= *job.local_world_size;
}

/// Lists the ranks from `first` to `last` that are not `present`, as in "ranks 2, 5-7". Empty if there are
/// none.
std::string list_absent(const std::set<std::int64_t>& present, std::int64_t first, std::int64_t last) {
  std::vector<std::string> runs;
  std::int64_t count = 0;
  const auto add = [&](std::int64_t from, std::int64_t to) {
    if (from > to) return;
    count += to - from + 1;
    runs.push_back(from == to ? std::to_string(from) : fmt::format("{}-{}", from, to));
  };
  std::int64_t accounted = first - 1;
  for (const std::int64_t rank : present) {
    add(accounted + 1, rank - 1);
    accounted = rank;
  }
  if (accounted < last) add(accounted + 1, last);
  if (runs.empty()) return "";
  if (runs.size() > max_listed_runs) {
    runs.resize(max_listed_runs);
    runs.back() = fmt::format("... ({} in all)", count);
  }
  return fmt::format("{} {}", count == 1 ? "rank" : "ranks", fmt::join(runs, ", "));
}

}  // namespace

std::vector<std::string> describe_missing_ranks(const std::vector<ProcessIdentity>& processes,
                                                const std::set<IdleRank>& idle, RankScope scope) {
  std::map<std::optional<std::int64_t>, RecordedJob> jobs;
  for (const ProcessIdentity& process : processes) {
    if (!process.rank || *process.rank < 0) continue;
    RecordedJob& job = jobs[process.world_size > process.rank ? process.world_size : std::nullopt];
    job.ranks.insert(*process.rank);
    job.hosts.insert(process.host);
    job.local_world_size = process.local_world_size;
  }

  const bool is_chosen = scope == RankScope::chosen_files;
  std::vector<std::string> sentences;
  for (const auto& [size, job] : jobs) {
    if (job.ranks.size() == 1 && (is_chosen || !size)) continue;
    std::set<std::int64_t> present = job.ranks;
    for (const IdleRank& each : idle) {
      if (each.world_size == size) present.insert(each.rank);
    }
    if (is_chosen && is_whole_node(job, size.has_value(), std::ssize(present) - std::ssize(job.ranks)))
      continue;
    // Without a size, only a hole below the highest rank is evidence.
    const std::string absent =
        list_absent(present, is_chosen && !size ? *present.begin() : 0, size ? *size - 1 : *present.rbegin());
    if (absent.empty()) continue;
    sentences.push_back(fmt::format(
        "there is no recording of {}{}. A file was lost or not given, unless such a rank never used CUDA",
        absent, size ? fmt::format(" of {}", *size) : ""));
  }
  return sentences;
}

}  // namespace memtally
