// Stores the events that tell more about blocks, but change no account: uses, migrations and the like.
#pragma once

#include <map>

#include "schema/base/sqlite.hpp"
#include "schema/ledger/ledger.hpp"

namespace memtally {

class DetailsStore {
 public:
  DetailsStore(Database& database, const Ledger& ledger) : database_(database), ledger_(ledger) {}

  void store(const event::HasFeature& feature);
  void store(const event::Use& use, Order order);
  void store(const event::Migration& migration, Order order);
  void store(const event::InvalidFree& free, Order order);
  void store(const event::PinnedRequest& request);
  void store(const event::ModelTensor& tensor, Order order);
  void store(const event::AllocatorSettings& chosen);
  /// This must be called before each commit, since the uses of a block are gathered until then.
  void flush();

 private:
  struct Uses {
    Order first = 0;
    Order last = 0;
    unsigned how = 0;
  };

  void note_use(Order block, unsigned how);

  Database& database_;
  const Ledger& ledger_;
  Order call_ = 0;  ///< All uses of one call get the order of its first, so that they count as one instant.
  std::map<Order, Uses> uses_;  ///< The key is the order of the block's allocation.
};

}  // namespace memtally
