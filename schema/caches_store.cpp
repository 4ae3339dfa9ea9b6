#include "schema/caches_store.hpp"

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

}  // namespace

void store_caches(Database& database, const Caches& caches, const RowContext& context) {
  store_blocks(database, caches, context);
  for (const std::uint64_t address : caches.changed_segments) {
    database.run(sql::delete_segment, address);
    if (const auto found = caches.segments.find(address); found != caches.segments.end()) {
      const Segment& segment = found->second;
      database.run(sql::insert_segment, address, segment.bytes, segment.device, segment.pool,
                   segment.is_mapping);
    }
  }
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
       rows.next(segment.address, segment.bytes, segment.device, segment.pool, segment.is_mapping);) {
    caches.segments[segment.address] = segment;
  }
  return caches;
}

}  // namespace memtally
