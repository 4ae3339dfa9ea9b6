#include "tools/simulate/stream_ordered_pool.hpp"

#include <algorithm>
#include <unordered_map>

#include "tools/simulate/chunks.hpp"

namespace memtally {
namespace {

using OperationKind = Workload::Operation::Kind;

std::vector<std::uint64_t> best_fit_addresses(const Workload& workload) {
  constexpr std::uint64_t alignment = 512;
  constexpr std::uint64_t endless = std::uint64_t{1} << 63U;
  Chunks chunks(1);
  chunks.settle(chunks.add_segment(0, 0, endless), Chunks::State::idle);
  std::vector<Chunks::Id> blocks(workload.requests.size());
  std::vector<std::uint64_t> addresses(workload.requests.size());
  for (const auto [kind, index] : workload.operations) {
    if (kind == OperationKind::give_back && blocks[index] != Chunks::none)
      chunks.settle(blocks[index], Chunks::State::idle);
    if (kind != OperationKind::take) continue;
    const std::uint64_t bytes =
        round_up(std::max<std::uint64_t>(workload.requests[index].bytes, 1), alignment);
    const Chunks::Id block = blocks[index] = chunks.best_fit(0, bytes);
    if (block == Chunks::none) continue;
    chunks.claim(block);
    if (chunks[block].bytes > bytes) chunks.settle(chunks.split(block, bytes), Chunks::State::idle);
    addresses[index] = chunks[block].address;
  }
  return addresses;
}

}  // namespace

std::uint64_t stream_ordered_reserve(const Workload& workload) {
  constexpr std::uint64_t page = 32 * mebibyte;
  const std::vector<std::uint64_t> addresses =
      workload.recorded_addresses.empty() ? best_fit_addresses(workload) : workload.recorded_addresses;
  const std::uint64_t base = addresses.empty() ? 0 : std::ranges::min(addresses);
  // Only a block's first and last page can be shared, so those between them are merely counted.
  std::unordered_map<std::uint64_t, std::uint64_t> users_of_page;
  std::uint64_t inner_pages = 0;
  std::uint64_t peak = 0;
  for (const auto [kind, index] : workload.operations) {
    if (kind != OperationKind::take && kind != OperationKind::give_back) continue;
    const std::uint64_t offset = addresses[index] - base;
    const std::uint64_t first = offset / page;
    const std::uint64_t last =
        (offset + std::max<std::uint64_t>(workload.requests[index].bytes, 1) - 1) / page;
    const std::uint64_t between = last - std::min(last, first + 1);
    inner_pages = kind == OperationKind::take ? inner_pages + between : inner_pages - between;
    for (const std::uint64_t end : {first, last}) {
      if (kind == OperationKind::take) {
        ++users_of_page[end];
      } else if (--users_of_page[end] == 0) {
        users_of_page.erase(end);
      }
    }
    peak = std::max(peak, (inner_pages + users_of_page.size()) * page);
  }
  return peak;
}

}  // namespace memtally
