#include "schema/store/caches_store.hpp"

#include <algorithm>

#include "sql/caches.hpp"

namespace memtally {
namespace {

void store_block(Database& database, const CutBlock& block, const RowContext& context) {
  const event::BlockTaken& taken = block.taken;
  database.insert_soon(sql::replace_cut_block, block.order, context.gpu_key(taken.device), taken.device,
                       taken.allocator, taken.pool, taken.address, taken.bytes, taken.time, block.end,
                       taken.stack, taken.thread, block.order, block.free_order);
}

void store_blocks(Database& database, const Caches& caches, const RowContext& context) {
  std::vector<std::pair<Order, const CutBlock*>> rows;
  for (const CutBlock& block : caches.ended) {
    if (context.keeps_row_from(block.taken.time)) {
      rows.emplace_back(block.order, &block);
    } else if (block.stored) {
      database.run(sql::delete_cut_block, block.order);
    }
  }
  for (const CutBlock* block : caches.begun) rows.emplace_back(block->order, block);
  // In the order of their ids, so that most rows are appended.
  std::ranges::stable_sort(rows, {}, &decltype(rows)::value_type::first);
  for (const auto& [order, block] : rows) store_block(database, *block, context);
}

void store_segments(Database& database, const Caches& caches) {
  for (const std::uint64_t address : caches.segments.changed) {
    database.run(sql::delete_segment, address);
    const auto found = caches.segments.by_address.find(address);
    if (found == caches.segments.by_address.end()) continue;
    const Segment& segment = found->second;
    database.run(sql::insert_segment, address, segment.bytes, segment.device, segment.pool,
                 segment.is_mapping, segment.level);
  }
  for (const std::uint64_t address : caches.unmapped.changed) {
    database.run(sql::delete_unmapped_segment, address);
    const auto found = caches.unmapped.by_address.find(address);
    if (found == caches.unmapped.by_address.end()) continue;
    const Segment& segment = found->second;
    database.run(sql::insert_unmapped_segment, address, segment.bytes, segment.device, segment.pool,
                 segment.is_mapping, segment.level, segment.state);
  }
}

void store_regions(Database& database, const NestedRegions& regions) {
  for (const std::uint64_t address : regions.changed) {
    database.run(sql::delete_regions, address);
    std::size_t depth = 0;
    for (const event::HeapLevel level : regions.at(address))
      database.run(sql::insert_region, address, depth++, level);
  }
}

}  // namespace

void store_caches(Database& database, const Caches& caches, const RowContext& context) {
  store_blocks(database, caches, context);
  store_segments(database, caches);
  store_regions(database, caches.regions);
  if (caches.has_new_pools) {
    for (const auto& [device, pool] : caches.pools) database.run(sql::insert_block_pool, device, pool);
  }
  for (const CacheLayout& layout : caches.layouts) {
    database.run(sql::insert_layout, layout.order, layout.in_use_bytes, layout.idle_bytes,
                 layout.largest_idle_bytes, layout.is_expandable, layout.driver_refusals);
    for (const CacheLayout::Pin& pin : layout.pins)
      database.run(sql::insert_pin, layout.order, pin.stack, pin.amount.bytes, pin.amount.count,
                   pin.idle_bytes);
  }
}

Caches load_caches(Database& database) {
  Caches caches;
  CutBlock block{.stored = true};
  event::BlockTaken& taken = block.taken;
  for (Rows rows = database.query(sql::select_live_cut_blocks);
       rows.next(block.order, taken.device, taken.allocator, taken.pool, taken.address, taken.bytes,
                 taken.time, taken.stack, taken.thread);) {
    caches.blocks[taken.address] = block;
  }
  Segment segment;
  for (Rows rows = database.query(sql::select_segments);
       rows.next(segment.address, segment.bytes, segment.device, segment.pool, segment.is_mapping,
                 segment.level);) {
    caches.segments.by_address[segment.address] = segment;
  }
  for (Rows rows = database.query(sql::select_unmapped_segments);
       rows.next(segment.address, segment.bytes, segment.device, segment.pool, segment.is_mapping,
                 segment.level, segment.state);) {
    caches.unmapped.by_address[segment.address] = segment;
    if (segment.state != Segment::State::asleep) caches.just_unmapped.push_back(segment.address);
  }
  std::uint64_t address = 0;
  event::HeapLevel level = event::no_heap_level;
  for (Rows rows = database.query(sql::select_regions); rows.next(address, level);)
    caches.regions.levels[address].push_back(level);
  return caches;
}

}  // namespace memtally
