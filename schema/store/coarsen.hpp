#pragma once

#include <vector>

#include "schema/base/sqlite.hpp"
#include "schema/ledger/account.hpp"

namespace memtally {

/// Keeps timelines from growing once the file has reached its size limit. Whenever the run has doubled in
/// length, the buckets in the first half of each timeline are merged until they are as wide as those in its
/// middle. No high or low is lost.
class Coarsener {
 public:
  /// Does a little of the work, so that no batch takes long. `time` is that of the latest event.
  void step(Database& database, const Accounts& accounts, Time time);

 private:
  Time next_round_ = 0;
  Time half_ = 0;
  std::vector<std::pair<AccountKey, StackId>> sites_;
};

}  // namespace memtally
