#include "schema/events/ring_header_checks.hpp"

#include <algorithm>

namespace memtally {
namespace {

std::uint64_t checksum_of_bytes(std::span<const std::byte> bytes) {
  constexpr std::uint64_t never_zero = std::uint64_t{1} << 32U;
  std::uint64_t sum = 0;
  while (!bytes.empty()) {
    Event::Payload piece{};
    const std::size_t size = std::min(piece.size(), bytes.size());
    std::ranges::copy(bytes.first(size), piece.begin());
    sum = checksum(sum, piece);
    bytes = bytes.subspan(size);
  }
  return sum | never_zero;
}

}  // namespace

std::uint64_t identity_checksum_of(const RingHeader& header) {
  // The magic is left out, because it is stored last.
  const auto before_heartbeat = std::as_bytes(std::span(&header, 1)).first(offsetof(RingHeader, heartbeat));
  return checksum_of_bytes(before_heartbeat.subspan(sizeof header.magic));
}

std::uint64_t exit_checksum_of(const RingHeader& header) {
  const std::array<std::uint64_t, 2> words{header.exit_time, static_cast<std::uint64_t>(header.exit_status)};
  return checksum_of_bytes(std::as_bytes(std::span(words)));
}

bool passes_checks(const RingHeader& header) {
  if (header.version == static_cast<std::uint64_t>(RingVersion::unchecked))
    return header.identity_checksum == 0;
  if (header.identity_checksum != identity_checksum_of(header) || !CheckedTime::is_intact(header.heartbeat))
    return false;
  if (const std::uint64_t stored = header.exit_checksum; stored != 0)
    return stored == exit_checksum_of(header);
  const Time exit_time = header.exit_time;
  return exit_time == 0 || CheckedTime::is_intact(exit_time);
}

}  // namespace memtally
