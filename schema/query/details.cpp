#include "schema/query/details.hpp"

#include "schema/base/sqlite.hpp"
#include "schema/query/recording.hpp"
#include "sql/detail_queries.hpp"

namespace memtally {

bool Recording::has_feature(std::int64_t process_key, Feature feature) const {
  bool found = false;
  database_->query(sql::select_feature, {{"processKey", process_key}, {"feature", feature}})
      .next({{"found", found}});
  return found;
}

std::vector<std::pair<Order, BlockUseRecord>> Recording::block_uses(std::int64_t process_key) const {
  std::vector<std::pair<Order, BlockUseRecord>> uses;
  Order block = 0;
  BlockUseRecord use;
  for (Rows rows = database_->query(sql::select_block_uses, {{"processKey", process_key}}); rows.next(
           {{"allocOrder", block}, {"firstOrder", use.first}, {"lastOrder", use.last}, {"how", use.how}});)
    uses.emplace_back(block, use);
  return uses;
}

std::map<Order, std::uint64_t> Recording::pinned_requests(std::int64_t process_key) const {
  std::map<Order, std::uint64_t> requests;
  Order block = 0;
  std::uint64_t bytes = 0;
  for (Rows rows = database_->query(sql::select_pinned_requests, {{"processKey", process_key}});
       rows.next({{"allocOrder", block}, {"bytes", bytes}});)
    requests[block] = bytes;
  return requests;
}

std::vector<MigrationRecord> Recording::migrations(std::int64_t process_key) const {
  std::vector<MigrationRecord> found;
  MigrationRecord each;
  for (Rows rows = database_->query(sql::select_migrations, {{"processKey", process_key}}); rows.next(
           {{"time", each.time}, {"address", each.address}, {"amount", each.amount}, {"kind", each.kind}});)
    found.push_back(each);
  return found;
}

std::vector<InvalidFreeRecord> Recording::invalid_frees(std::int64_t process_key) const {
  std::vector<InvalidFreeRecord> found;
  InvalidFreeRecord each;
  for (Rows rows = database_->query(sql::select_invalid_frees, {{"processKey", process_key}});
       rows.next({{"stack", each.stack},
                  {"eventOrder", each.order},
                  {"time", each.time},
                  {"address", each.address},
                  {"api", each.api},
                  {"count", each.count}});)
    found.push_back(each);
  return found;
}

std::optional<FormerBlockRecord> Recording::former_block_at(std::int64_t process_key, std::uint64_t address,
                                                            Order order) const {
  FormerBlockRecord block;
  const bool is_found =
      database_
          ->query(sql::select_former_block,
                  {{"processKey", process_key}, {"eventOrder", order}, {"address", address}})
          .next({{"address", block.address},
                 {"bytes", block.bytes},
                 {"allocStack", block.stack},
                 {"freeStack", block.free_stack},
                 {"api", block.api},
                 {"freeOrder", block.end_order}});
  return is_found ? std::optional(block) : std::nullopt;
}

}  // namespace memtally
