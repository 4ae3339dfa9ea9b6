#include "tools/output/html/row_encoding.hpp"

#include <zlib.h>

#include <array>
#include <protozero/varint.hpp>

#include "schema/base/error.hpp"

namespace memtally {
namespace {

/// Like numbers are written together, which lets them be compressed far better.
class VarintColumn {
 public:
  void add(std::uint64_t number) {
    protozero::write_varint(std::back_inserter(bytes), number);
    ++count;
  }
  /// A loop takes much the same blocks in each step, so most differences are 0.
  void add_change(std::uint64_t& before, std::uint64_t now) {
    add(protozero::encode_zigzag64(static_cast<std::int64_t>(now - std::exchange(before, now))));
  }

  std::string bytes;
  std::size_t count = 0;
};

/// These are the fields of page/rows.js's Kind, in its order.
using BlockKind = std::array<std::uint64_t, 6>;

BlockKind kind_of(const DescribedBlock& row, const RowNames& names) {
  const CacheSegment place = row.segment.value_or(CacheSegment{row.block.stream, row.block.capture});
  const std::uint64_t segment = !row.segment ? 0 : place.is_mapped ? 2 : 1;
  return {names.site_of(row.block.stack),
          row.role ? static_cast<std::uint64_t>(*row.role) + 1 : 0,
          names.module_of(row.module),
          place.stream,
          place.capture,
          segment};
}

void add_events(std::span<const DescribedBlock> blocks, VarintColumn& delays, VarintColumn& actions) {
  std::vector<std::pair<Order, std::size_t>> ends;
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    if (blocks[i].block.end != 0) ends.emplace_back(blocks[i].block.end_order, i);
  }
  std::ranges::sort(ends);
  Time last = 0;
  const auto add = [&](Time time, std::uint64_t action) {
    delays.add(std::max(time, last) - last);
    last = std::max(time, last);
    actions.add(action);
  };
  auto end = ends.begin();
  for (std::size_t taken = 0; taken <= blocks.size(); ++taken) {
    // An event that hands an address out again ends the old block first.
    for (; end != ends.end() && end->second < taken &&
           (taken == blocks.size() || end->first <= blocks[taken].block.order);
         ++end)
      add(blocks[end->second].block.end, taken - end->second);
    if (taken < blocks.size()) add(blocks[taken].block.start, 0);
  }
}

std::string deflated(const std::string& bytes) {
  uLongf size = compressBound(bytes.size());
  std::string packed(size, '\0');
  if (compress(reinterpret_cast<Bytef*>(packed.data()), &size, reinterpret_cast<const Bytef*>(bytes.data()),
               bytes.size()) != Z_OK)
    throw Error("cannot compress the page's blocks");
  packed.resize(size);
  return packed;
}

std::string base64(std::string_view bytes) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  unsigned bits = 0;
  unsigned count = 0;
  for (const char byte : bytes) {
    bits = bits << 8U | static_cast<unsigned char>(byte);
    for (count += 8; count >= 6;) text += digits[bits >> (count -= 6) & 63U];
  }
  if (count != 0) text += digits[bits << (6 - count) & 63U];
  return text;
}

}  // namespace

std::string encode_rows(std::span<const DescribedBlock> blocks, const RowNames& names) {
  struct KnownKind {
    std::size_t index = 0;
    std::uint64_t bytes = 0;  ///< These three are those of its latest block.
    std::uint64_t address = 0;
    std::uint64_t padding = 0;
  };
  std::map<BlockKind, KnownKind> known;
  std::array<VarintColumn, 8> columns;
  auto& [counts, kinds, kind_indices, sizes, addresses, paddings, delays, actions] = columns;
  for (const DescribedBlock& row : blocks) {
    const auto [entry, is_new] = known.try_emplace(kind_of(row, names), KnownKind{known.size()});
    if (is_new) {
      for (const std::uint64_t field : entry->first) kinds.add(field);
    }
    KnownKind& kind = entry->second;
    kind_indices.add(kind.index);
    sizes.add_change(kind.bytes, row.block.bytes);
    addresses.add_change(kind.address, row.block.address);
    paddings.add_change(kind.padding, row.role ? row.block.padding_bytes() : 0);
  }
  add_events(blocks, delays, actions);
  for (const std::size_t count : {known.size(), blocks.size(), actions.count}) counts.add(count);
  std::string all;
  for (const VarintColumn& each : columns) all += each.bytes;
  return base64(deflated(all));
}

}  // namespace memtally
