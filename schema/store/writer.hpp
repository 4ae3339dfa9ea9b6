#pragma once

#include <map>
#include <optional>
#include <string>

#include "schema/base/sqlite.hpp"
#include "schema/events/ring.hpp"
#include "schema/ledger/ledger.hpp"
#include "schema/store/coarsen.hpp"
#include "schema/store/details_store.hpp"
#include "schema/store/ending.hpp"
#include "schema/store/launch_store.hpp"

namespace memtally {

/// Drains a ring into one process's database, from wherever the database says that the last drain stopped.
///
/// Each transaction stores its rows, the ring position that it reached and the ledger's state together, and
/// slots are released only after the commit. A kill at any instant therefore leaves a pair of files from
/// which a new Writer goes on, with no event missed or counted twice.
///
/// After DatabaseBusy the same call may be repeated. After any other exception the Writer is of no more use.
class Writer {
 public:
  Writer(Database& database, Ring& ring);

  /// Stores one batch, up to the first slot that is not yet published. `time` is when the process was last
  /// known to be alive. Returns how many events it stored.
  std::uint64_t drain_batch(Time time);
  /// Stores all events that are left, and the ending. It skips slots that were never published, since their
  /// calls never returned. Damage to the ring is stored as a warning that the recording is incomplete.
  void finish(const Ending& ending);

  [[nodiscard]] std::uint64_t backlog() const { return ring_.claimed() - position_; }
  /// Returns the measurements that have ended since the last call. Their stacks are in the database.
  std::map<std::uint64_t, Measurement> take_measurements() { return ledger_.take_measurements(); }

 private:
  void store_batch(std::uint64_t stop, bool skip_unpublished);
  [[nodiscard]] bool has_round_of_rows() const;
  void store_rows_beside_ledger(std::uint64_t stop);
  void store_progress();
  void dispatch(const Event& event, Order order);
  void load_gpu_keys();

  void store(const event::Text& text);
  void store(const event::StackNode& node);
  void store(const event::Device& device);
  void store(const event::Pool& pool, Order order);
  void store(const event::Failure& failure, Order order);
  void store(const event::Launch& launch, Order order);
  template <class T>
  void apply_to_ledger(const T& event, Order order);

  Database& database_;
  Ring& ring_;
  Ledger ledger_;
  DetailsStore details_{database_, ledger_};
  Coarsener coarsener_;
  RowContext context_;
  std::map<DeviceId, LaunchTally> new_launches_;
  std::vector<LaunchRow> launches_;  ///< Those of the current batch that have no row yet.
  std::uint64_t position_ = 0;
  std::uint64_t stored_position_ = 0;
  std::uint64_t overwritten_ = 0;   ///< Events that neither the ring nor the database has any more.
  std::uint64_t new_refusals_ = 0;  ///< This counts those in the current batch.
  std::uint64_t max_size_ = 0;
  Time last_alive_ = 0;
  Time last_event_ = 0;
};

}  // namespace memtally
