#include "schema/store/caches_store.hpp"

#include <algorithm>

#include "sql/caches.hpp"

namespace memtally {
namespace {

void store_block(Database& database, const PoolBlock& block, const RowContext& context) {
  const event::BlockTaken& taken = block.taken;
  database.insert_batched(sql::replace_pool_block,
                          {{"id", block.order},
                           {"gpuKey", context.gpu_key(taken.device)},
                           {"deviceId", taken.device},
                           {"allocator", taken.allocator},
                           {"pool", taken.pool},
                           {"address", taken.address},
                           {"bytes", taken.bytes},
                           {"start", taken.time},
                           {"end", block.end},
                           {"stack", taken.stack},
                           {"threadId", taken.thread},
                           {"allocOrder", block.order},
                           {"freeOrder", block.free_order},
                           {"streamId", taken.stream.id},
                           {"captureId", taken.stream.capture},
                           {"label", taken.label},
                           {"gradEnabled", taken.grad_enabled != 0},
                           {"paddingBytes", taken.knows_padding != 0 ? std::int64_t{taken.padding} : -1}});
}

void store_blocks(Database& database, const Caches& caches, RowContext& context) {
  std::vector<std::pair<Order, const PoolBlock*>> rows;
  for (const PoolBlock& block : caches.ended) {
    if (context.keeps_row_of(block.taken.time, block.order, block.free_order)) {
      rows.emplace_back(block.order, &block);
    } else if (block.stored) {
      database.run(sql::delete_pool_block, {{"id", block.order}});
    }
  }
  for (const PoolBlock* block : caches.begun) rows.emplace_back(block->order, block);
  // Rows are inserted in the order of their ids, since SQLite is fastest when it appends.
  std::ranges::stable_sort(rows, {}, &decltype(rows)::value_type::first);
  for (const auto& [order, block] : rows) store_block(database, *block, context);
}

void store_segments(Database& database, const SegmentMap& segments, const char* erase, const char* insert) {
  for (const std::uint64_t address : segments.changed) {
    database.run(erase, {{"address", address}});
    const auto found = segments.by_address.find(address);
    if (found == segments.by_address.end()) continue;
    const Segment& segment = found->second;
    database.run(insert, {{"address", address},
                          {"bytes", segment.bytes},
                          {"deviceId", segment.device},
                          {"pool", segment.pool},
                          {"isMapping", segment.is_mapping},
                          {"heapLevel", segment.level},
                          {"state", segment.state}});
  }
}

SegmentMap load_segments(Rows rows) {
  SegmentMap segments;
  Segment segment;
  while (rows.next({{"address", segment.address},
                    {"bytes", segment.bytes},
                    {"deviceId", segment.device},
                    {"pool", segment.pool},
                    {"isMapping", segment.is_mapping},
                    {"heapLevel", segment.level},
                    {"state", segment.state}}))
    segments.by_address[segment.address] = segment;
  return segments;
}

void store_regions(Database& database, const NestedRegions& regions) {
  for (const std::uint64_t address : regions.changed) {
    database.run(sql::delete_regions, {{"address", address}});
    std::size_t depth = 0;
    for (const event::HeapLevel level : regions.at(address))
      database.run(sql::insert_region, {{"address", address}, {"depth", depth++}, {"heapLevel", level}});
  }
}

}  // namespace

void store_caches(Database& database, const Caches& caches, RowContext& context) {
  store_blocks(database, caches, context);
  store_segments(database, caches.segments, sql::delete_segment, sql::insert_segment);
  store_segments(database, caches.unmapped, sql::delete_unmapped_segment, sql::insert_unmapped_segment);
  store_regions(database, caches.regions);
  if (caches.has_new_pools) {
    for (const auto& [device, pool] : caches.pools)
      database.run(sql::insert_block_pool, {{"deviceId", device}, {"name", pool}});
  }
  for (const CacheLayout& layout : caches.layouts) {
    database.run(sql::insert_layout, {{"eventOrder", layout.order},
                                      {"inUseBytes", layout.in_use_bytes},
                                      {"idleBytes", layout.idle_bytes},
                                      {"largestIdleBytes", layout.largest_idle_bytes},
                                      {"isExpandable", layout.is_expandable},
                                      {"driverRefusals", layout.driver_refusals}});
    for (const CacheLayout::FragmentingSite& fragmenting : layout.fragmenting_sites)
      database.run(sql::insert_pinning_site, {{"eventOrder", layout.order},
                                              {"stack", fragmenting.stack},
                                              {"bytes", fragmenting.amount.bytes},
                                              {"count", fragmenting.amount.count},
                                              {"idleBytes", fragmenting.idle_bytes}});
  }
}

Caches load_caches(Database& database) {
  Caches caches;
  PoolBlock block{.stored = true};
  event::BlockTaken& taken = block.taken;
  bool grad_enabled = false;
  std::optional<std::uint64_t> padding;
  for (Rows rows = database.query(sql::select_live_pool_blocks);
       rows.next({{"allocOrder", block.order},
                  {"deviceId", taken.device},
                  {"allocator", taken.allocator},
                  {"pool", taken.pool},
                  {"address", taken.address},
                  {"bytes", taken.bytes},
                  {"start", taken.time},
                  {"stack", taken.stack},
                  {"threadId", taken.thread},
                  {"streamId", taken.stream.id},
                  {"captureId", taken.stream.capture},
                  {"label", taken.label},
                  {"gradEnabled", grad_enabled},
                  {"paddingBytes", padding}});) {
    taken.grad_enabled = grad_enabled ? 1 : 0;
    taken.set_padding(padding);
    caches.blocks[taken.address] = block;
  }
  caches.segments = load_segments(database.query(sql::select_segments));
  caches.unmapped = load_segments(database.query(sql::select_unmapped_segments));
  for (const auto& [start, segment] : caches.unmapped.by_address) {
    if (segment.state != Segment::State::asleep) caches.just_unmapped.push_back(start);
  }
  std::uint64_t address = 0;
  event::HeapLevel level = event::no_heap_level;
  for (Rows rows = database.query(sql::select_regions);
       rows.next({{"address", address}, {"heapLevel", level}});)
    caches.regions.levels[address].push_back(level);
  return caches;
}

}  // namespace memtally
