#include "schema/ledger/segments.hpp"

#include "schema/ledger/spans.hpp"

namespace memtally {
namespace {

Segment piece_of(Segment segment, std::uint64_t from, std::uint64_t to) {
  segment.address = from;
  segment.bytes = to - from;
  return segment;
}

}  // namespace

bool SegmentMap::add(const Segment& segment) {
  if (segment.bytes == 0 || overlap(by_address, segment.address, segment.bytes) != 0) return false;
  by_address[segment.address] = segment;
  changed.insert(segment.address);
  return true;
}

std::vector<Segment> SegmentMap::cut_out(std::uint64_t address, std::uint64_t bytes) {
  const std::uint64_t end = end_of(address, bytes);
  std::vector<Segment> pieces;
  for (auto entry = first_reaching(by_address, address); entry != by_address.end() && entry->first < end;
       entry = by_address.erase(entry)) {
    pieces.push_back(entry->second);
    changed.insert(entry->first);
  }
  for (Segment& piece : pieces) {
    const std::uint64_t piece_end = end_of(piece.address, piece.bytes);
    if (piece.address < address) add(piece_of(piece, piece.address, address));
    if (piece_end > end) add(piece_of(piece, end, piece_end));
    piece = piece_of(piece, std::max(piece.address, address), std::min(piece_end, end));
  }
  return pieces;
}

}  // namespace memtally
