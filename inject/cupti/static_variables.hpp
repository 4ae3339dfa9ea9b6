#pragma once

#include <deque>
#include <mutex>
#include <optional>
#include <vector>

#include "inject/devices.hpp"

namespace memtally {

/// Gives each static variable the lifetime of its module.
///
/// CUPTI's record of a variable names neither module nor context, and no record marks its end. But it is
/// stamped just before its module's load is announced, so it belongs to the first load after that stamp.
/// Records and announcements may arrive in either order.
class StaticVariables {
 public:
  explicit StaticVariables(Ring& ring) : ring_(ring) {}

  /// Stamps are on CUPTI's clock.
  void found(const event::Allocation& variable, std::uint64_t stamp);
  void module_loaded(std::uint32_t id, const Place& place, std::uint64_t stamp);
  void module_unloading(std::uint32_t id, const Place& place);

 private:
  struct Module {
    std::uint32_t id = 0;
    Place place;
    std::uint64_t stamp = 0;
    std::optional<Time> unloaded{};
    std::vector<std::uint64_t> addresses{};
  };
  struct Found {
    event::Allocation variable;
    std::uint64_t stamp = 0;
  };

  /// False while its module has not been announced.
  bool send(Found found);
  void send_free(std::uint64_t address, Time time);

  Ring& ring_;
  std::mutex mutex_;
  std::deque<Module> modules_;
  std::vector<Found> waiting_;
};

}  // namespace memtally
