#include "schema/store/details_store.hpp"

#include "sql/details.hpp"

namespace memtally {

void DetailsStore::store(const event::HasFeature& feature) {
  database_.run(sql::insert_feature, {{"feature", feature.feature}});
}

void DetailsStore::store(const event::Use& use, Order order) {
  if (use.continues == 0 || call_ == 0) call_ = order;
  for (const std::uint64_t address : use.addresses) {
    if (address == 0) continue;
    const Order block = ledger_.innermost_block_at(address);
    // A reverse iterator holds only the end of its block.
    note_use(block != 0 ? block : ledger_.innermost_block_at(address - 1), use.how);
    // An array that is indexed from 1, or that has a halo, may be passed by an address just before its block.
    constexpr std::uint64_t alignment = 256;
    const Order next =
        address % alignment != 0 ? ledger_.innermost_block_at((address / alignment + 1) * alignment) : 0;
    if (next != block) note_use(next, reached::indirectly);
  }
}

void DetailsStore::note_use(Order block, unsigned how) {
  if (block == 0) return;
  Uses& uses = uses_.try_emplace(block, Uses{call_}).first->second;
  uses.last = call_;
  uses.how |= how;
}

void DetailsStore::store(const event::Migration& migration, Order order) {
  database_.run(sql::insert_migration, {{"eventOrder", order},
                                        {"time", migration.time},
                                        {"address", migration.address},
                                        {"amount", migration.amount},
                                        {"kind", migration.kind}});
}

void DetailsStore::store(const event::InvalidFree& free, Order order) {
  database_.run(sql::upsert_invalid_free, {{"stack", free.stack},
                                           {"eventOrder", order},
                                           {"time", free.time},
                                           {"address", free.address},
                                           {"api", free.api}});
}

void DetailsStore::store(const event::PinnedRequest& request) {
  if (const Order block = ledger_.innermost_block_at(request.address); block != 0)
    database_.run(sql::upsert_pinned_request, {{"allocOrder", block}, {"bytes", request.bytes}});
}

void DetailsStore::store(const event::ModelTensor& tensor, Order order) {
  database_.run(sql::insert_model_tensor, {{"eventOrder", order},
                                           {"address", tensor.address},
                                           {"bytes", tensor.bytes},
                                           {"module", tensor.module},
                                           {"name", tensor.name},
                                           {"kind", tensor.kind}});
}

void DetailsStore::store(const event::AllocatorSettings& chosen) {
  database_.run(sql::insert_allocator_settings, {{"pool", chosen.pool}, {"settings", chosen.settings}});
}

void DetailsStore::flush() {
  for (const auto& [block, uses] : uses_)
    database_.run(
        sql::upsert_block_use,
        {{"allocOrder", block}, {"firstOrder", uses.first}, {"lastOrder", uses.last}, {"how", uses.how}});
  uses_.clear();
}

}  // namespace memtally
