// Pairs the requests of two runs, and finds for each how its bytes follow from the size of the job.
#include <fmt/format.h>

#include <cmath>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "tools/analysis/fit/scaling.hpp"

namespace memtally {
namespace {

/// The bytes that a request may really have had, before it was rounded or padded.
struct ByteRange {
  double low = 0;
  double high = 0;

  bool operator<(const ByteRange& other) const {
    return std::tie(high, low) < std::tie(other.high, other.low);
  }
  [[nodiscard]] ByteRange over(double divisor) const { return {low / divisor, high / divisor}; }
  [[nodiscard]] bool meets(ByteRange other) const { return low <= other.high && other.low <= high; }
};

ByteRange range_of_request(const SizedRun& run, std::size_t request) {
  constexpr double rounding = 511;
  const auto bytes = static_cast<double>(run.run.recorded.workload.requests[request].bytes);
  const auto padding = static_cast<double>(mebibyte);
  return {run.run.recorded.may_be_padded[request] ? std::max(bytes - padding, padding) - rounding
                                                  : bytes - rounding,
          bytes};
}

Scaling::Law law_between(ByteRange small, double small_size, ByteRange large, double large_size) {
  const auto common = [&](double power) -> std::optional<double> {
    const ByteRange one = small.over(std::pow(small_size, power));
    const ByteRange other = large.over(std::pow(large_size, power));
    return one.meets(other) ? std::optional(std::min(one.high, other.high)) : std::nullopt;
  };
  if (const auto bytes = common(0); bytes && small.high * large_size != large.high * small_size)
    return {.constant = *bytes};
  if (const auto bytes = common(1)) return {.linear = *bytes};
  if (const auto bytes = common(2)) return {.quadratic = *bytes};
  if (large.high <= small.high) return {.constant = large.high};
  const double small_each = small.high / small_size;
  const double large_each = large.high / large_size;
  if (large_each < small_each) {
    const double slope = (large.high - small.high) / (large_size - small_size);
    return {.constant = large.high - slope * large_size, .linear = slope};
  }
  // What grows faster than the square is a library's change of algorithm, which is not likely to go on.
  const double curve = (large_each - small_each) / (large_size - small_size);
  if (large_each < curve * large_size) return {.linear = large_each};
  return {.linear = large_each - curve * large_size, .quadratic = curve};
}

/// Requests of one kind have the same size, and come from the same call stack or have the same role.
using RequestKind = std::pair<std::uint64_t, ByteRange>;
/// This gives the size that each kind of request of the larger run has in the smaller.
using RequestPairs = std::map<RequestKind, ByteRange>;

RequestKind kind_by_stack(const SizedRun& run, std::size_t request) {
  return {run.stack_keys[request], range_of_request(run, request)};
}

RequestKind kind_by_role(const SizedRun& run, std::size_t request) {
  return {static_cast<std::uint64_t>(run.roles[request]), range_of_request(run, request)};
}

/// Pairs the n-th request of a stack in one run with its n-th in the other. Each kind of request gets the
/// size that it was most often paired with, so that a last, smaller batch or another number of steps does no
/// harm.
RequestPairs pair_by_stack(const SizedRun& smaller, const SizedRun& larger) {
  std::unordered_map<std::uint64_t, std::vector<std::size_t>> waiting;
  for (std::size_t i = smaller.stack_keys.size(); i-- > 0;) waiting[smaller.stack_keys[i]].push_back(i);
  waiting.erase(SizedRun::generated_code);
  std::set<std::pair<std::uint64_t, double>> small_sizes;
  for (std::size_t i = 0; i < smaller.stack_keys.size(); ++i)
    small_sizes.emplace(smaller.stack_keys[i], range_of_request(smaller, i).high);
  std::map<std::pair<RequestKind, ByteRange>, std::uint64_t> votes;
  for (std::size_t i = 0; i < larger.stack_keys.size(); ++i) {
    std::vector<std::size_t>& queue = waiting[larger.stack_keys[i]];
    if (queue.empty()) continue;
    ++votes[{kind_by_stack(larger, i), range_of_request(smaller, queue.back())}];
    queue.pop_back();
  }
  RequestPairs pairs;
  std::uint64_t most = 0;
  for (const auto& [pair, count] : votes) {
    if (pairs.contains(pair.first) && count <= most) continue;
    pairs[pair.first] = pair.second;
    most = count;
  }
  // An operator may pick another kernel at another size, and its stack's requests then fall out of step. A
  // partner that is not smaller by the ratio of the runs, or by its square, gives way to one that is or that
  // is equal.
  const double ratio = static_cast<double>(larger.size) / static_cast<double>(smaller.size);
  for (auto& [kind, small] : pairs) {
    const auto& [stack, large] = kind;
    // So does one that only seems to grow with the square, since both runs have blocks of its size.
    const bool is_square = small.meets(large.over(ratio * ratio)) && !pairs.contains({stack, small});
    if (small.meets(large) || small.meets(large.over(ratio)) || is_square) continue;
    for (const double factor : {ratio, 1.0}) {
      if (small_sizes.contains({stack, large.high / factor})) small = large.over(factor);
    }
  }
  return pairs;
}

/// Counts, by role and size, the requests whose stacks the other run lacks.
std::map<RequestKind, double> count_strays(const SizedRun& run, const SizedRun& other) {
  std::unordered_set<std::uint64_t> known(other.stack_keys.begin(), other.stack_keys.end());
  known.erase(SizedRun::generated_code);
  std::map<RequestKind, double> counts;
  for (std::size_t i = 0; i < run.stack_keys.size(); ++i) {
    if (!known.contains(run.stack_keys[i])) ++counts[kind_by_role(run, i)];
  }
  return counts;
}

/// Pairs the requests that have no stack in common. The partner has the same role, and a size that is equal
/// or smaller by the ratio of the runs or by its square. Of those, it is the one that was requested most
/// nearly as often.
RequestPairs pair_by_role(const SizedRun& smaller, const SizedRun& larger) {
  const std::map<RequestKind, double> small_counts = count_strays(smaller, larger);
  const double ratio = static_cast<double>(larger.size) / static_cast<double>(smaller.size);
  RequestPairs pairs;
  for (const auto& [kind, count] : count_strays(larger, smaller)) {
    double best = 0;
    for (const double factor : {ratio, 1.0, ratio * ratio}) {
      const ByteRange wanted = kind.second.over(factor);
      double found = 0;
      for (auto other = small_counts.lower_bound({kind.first, {0, wanted.low}});
           other != small_counts.end() && other->first.first == kind.first &&
           other->first.second.meets(wanted);
           ++other)
        found += other->second;
      const double likeness = std::min(found, count) / std::max(found, count);
      if (likeness > best) std::tie(best, pairs[kind]) = std::pair(likeness, wanted);
    }
  }
  return pairs;
}

/// Returns the share of one run's bytes that were taken by stacks that the other run has too.
double share_in_common(const SizedRun& one, const SizedRun& other) {
  const std::unordered_set<std::uint64_t> known(other.stack_keys.begin(), other.stack_keys.end());
  double all = 0;
  double common = 0;
  for (std::size_t i = 0; i < one.stack_keys.size(); ++i) {
    const double bytes = range_of_request(one, i).high;
    all += bytes;
    if (known.contains(one.stack_keys[i])) common += bytes;
  }
  return all != 0 ? common / all : 1;
}

void check_same_job(const SizedRun& smaller, const SizedRun& larger) {
  // A library picks other kernels at another size, so some stacks always differ.
  constexpr double least_in_common = 0.6;
  const double share = std::min(share_in_common(smaller, larger), share_in_common(larger, smaller));
  if (share < least_in_common || smaller.run.cache.kind != larger.run.cache.kind)
    throw Error(
        fmt::format("the two recordings are of different jobs: only {:.0f}% of their memory was taken by the "
                    "same lines of code",
                    100 * share));
  // A table of positions may grow with the length, but no more than that.
  const auto [less, more] = std::minmax(smaller.weights.bytes, larger.weights.bytes);
  if (smaller.weights.count != larger.weights.count || less < more - more / 10) {
    throw Error(
        fmt::format("the two recordings are of different models: one has {} MiB of weights in {} tensors, "
                    "and the other {} MiB in {}",
                    smaller.weights.bytes / mebibyte, smaller.weights.count, larger.weights.bytes / mebibyte,
                    larger.weights.count));
  }
}

/// Most of the requests that differ must grow in proportion to the size, or to its square.
void check_sizes(const RequestPairs& pairs, const SizedRun& smaller, const SizedRun& larger) {
  constexpr double smallest_telling_request = 16384;
  // A length may lack a token, or have a few more.
  constexpr double tolerance = 0.08;
  const double ratio = static_cast<double>(larger.size) / static_cast<double>(smaller.size);
  std::vector<double> ratios;
  std::size_t linear = 0;
  std::size_t quadratic = 0;
  for (const auto& entry : pairs) {
    const ByteRange& small = entry.second;
    const ByteRange& large = entry.first.second;
    if (std::max(large.high, small.high) < smallest_telling_request || large.meets(small)) continue;
    ratios.push_back(large.high / std::max(small.high, 1.0));
    const auto grows_by = [&](double factor) {
      return large.meets({small.low * (1 + (factor - 1) * (1 - tolerance)),
                          small.high * (1 + (factor - 1) * (1 + tolerance))});
    };
    if (grows_by(ratio)) {
      ++linear;
    } else if (grows_by(ratio * ratio)) {
      ++quadratic;
    }
  }
  const std::string lead =
      fmt::format("the sizes {} and {} do not match the recordings: ", smaller.size, larger.size);
  if (ratios.empty()) throw Error(lead + "no block of the one is larger than in the other");
  if (2 * (linear + quadratic) > ratios.size() && 10 * linear > ratios.size()) return;
  std::ranges::sort(ratios);
  const double usual = ratios[ratios.size() / 2];
  if (usual < 1)
    throw Error(
        lead +
        fmt::format("the one given as {} has the smaller blocks. Give the sizes in the order of the files",
                    larger.size));
  throw Error(lead + fmt::format("their blocks differ by a factor of {:.3g}, and not {:.3g}", usual, ratio));
}

/// At the smaller size, the requests of the larger run must add up to the peak that the smaller run really
/// had. Workspaces are left out, since they follow no law.
void check_same_lifetimes(Workload predicted, const SizedRun& smaller, const SizedRun& larger) {
  constexpr double tolerance = 0.1;
  const auto peak_of = [](Workload& workload, const SizedRun& run) {
    for (std::size_t i = 0; i < workload.requests.size(); ++i) {
      if (run.roles[i] == Role::workspace) workload.requests[i].bytes = 0;
    }
    return requested_peak(workload);
  };
  Workload recorded = smaller.run.recorded.workload;
  const std::uint64_t expected = peak_of(predicted, larger);
  const std::uint64_t found = peak_of(recorded, smaller);
  if (std::abs(static_cast<double>(expected) - static_cast<double>(found)) <=
      tolerance * static_cast<double>(found))
    return;
  throw Error(
      fmt::format("the two runs differ in more than their size: at size {}, the one of size {} would have "
                  "had {} MiB of tensors, but the other had {} MiB",
                  smaller.size, larger.size, expected / mebibyte, found / mebibyte));
}

/// `partner` is the size of the same request in the smaller run, if that is known.
Scaling::Law law_of(const SizedRun& smaller, const SizedRun& larger, std::size_t request,
                    std::optional<ByteRange> partner) {
  // A reduction's buffer grows with its grid, which PyTorch keeps to what the GPU can run at once. With 64
  // KiB for each of 16 thread blocks on each of an H100's 132 multiprocessors, that comes to this.
  constexpr double largest_reduction_buffer = 132 * mebibyte;
  constexpr double slack = 1.02;
  const ByteRange bytes = range_of_request(larger, request);
  const auto small_size = static_cast<double>(smaller.size);
  const auto large_size = static_cast<double>(larger.size);
  const Role role = larger.roles[request];
  if (larger.is_reduction_buffer[request])
    return {.linear = bytes.high / large_size, .ceiling = std::max(bytes.high, largest_reduction_buffer)};
  if (!partner) {
    return is_model_state(role) ? Scaling::Law{.constant = bytes.high}
                                : Scaling::Law{.linear = bytes.high / large_size};
  }
  // A workspace that grew faster than the data shows that its library picked another algorithm, which says
  // nothing about further sizes.
  if (role == Role::workspace && bytes.high / large_size > slack * partner->high / small_size)
    return {.constant = bytes.high};
  return law_between(*partner, small_size, bytes, large_size);
}

}  // namespace

Scaling::Scaling(const SizedRun& smaller, const SizedRun& larger) : workload_(larger.run.recorded.workload) {
  check_same_job(smaller, larger);
  // The numbers of roles, in the one map, are as unlikely to equal a stack's key as two keys are to equal
  // each other.
  RequestPairs pairs = pair_by_stack(smaller, larger);
  pairs.merge(pair_by_role(smaller, larger));
  check_sizes(pairs, smaller, larger);

  std::map<RequestKind, std::uint32_t> law_by_kind;
  law_of_request_.reserve(larger.stack_keys.size());
  for (std::size_t i = 0; i < larger.stack_keys.size(); ++i) {
    RequestKind kind = kind_by_stack(larger, i);
    if (kind.first == SizedRun::generated_code || !pairs.contains(kind)) kind = kind_by_role(larger, i);
    const auto [law, is_new] = law_by_kind.try_emplace(kind, laws_.size());
    law_of_request_.push_back(law->second);
    if (!is_new) continue;
    const auto pair = pairs.find(kind);
    laws_.push_back(
        law_of(smaller, larger, i, pair != pairs.end() ? std::optional(pair->second) : std::nullopt));
  }
  if (smaller.run.fit.standing == Fit::Standing::sound && larger.run.fit.standing == Fit::Standing::sound)
    check_same_lifetimes(at(smaller.size), smaller, larger);
}

Workload Scaling::at(std::uint64_t size) const {
  const auto n = static_cast<double>(size);
  Workload workload = workload_;
  workload.recorded_addresses.clear();
  for (std::size_t i = 0; i < workload.requests.size(); ++i) {
    const Law& law = laws_[law_of_request_[i]];
    workload.requests[i].bytes = static_cast<std::uint64_t>(
        std::clamp(std::round(law.constant + (law.linear + law.quadratic * n) * n), 0.0, law.ceiling));
  }
  return workload;
}

}  // namespace memtally
