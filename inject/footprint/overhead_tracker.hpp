#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>

#include "inject/cuda/first_uses.hpp"
#include "inject/footprint/sampler.hpp"
#include "inject/stacks/stack_tree.hpp"

namespace memtally {

/// Measures around the calls that take memory with no allocation, and says what each took it for.
///
/// A thread has one measurement open at a time. A begin opens it at a call's entry, and an end closes it at
/// the exit; an end does nothing when none is open.
class Overheads {
 public:
  Overheads(const Driver& driver, Meter& meter, FirstUses& uses, StackTree& stacks, Names& names)
      : driver_(driver), meter_(meter), uses_(uses), stacks_(stacks), names_(names) {}

  [[nodiscard]] static bool is_measuring();

  // `site` is the stack that made the module or graph in question. What it takes is booked to that stack, or
  // else to the caller's.
  void begin(const Place& place, StackId site = 0);
  /// For a call that may run a kernel, or prepare to.
  void begin_run(const Place& place, StackId site = 0);
  /// `library` holds the code; if it is empty, the caller does.
  void begin_load(const Place& place, StackId site, const std::string& library = "");
  /// Reads nothing unless a module really goes.
  void begin_unload(const Place& place, StackId site);
  /// An ordinary context has no name.
  void begin_context(DeviceId device, std::string_view name);

  enum class Outcome : std::uint8_t { ran, refused, other };

  /// Gives the whole change to one part.
  void end(PartKind kind, std::string_view name);
  /// Gives it to the code that was loaded or unloaded.
  void end_code();
  /// Gives local memory and the heap their share in the name of `cause`, and the rest to this part, or code.
  void end_run(std::string_view cause, Outcome outcome, PartKind rest = PartKind::code,
               std::string_view rest_name = "");
  void end_context();

  // What CUPTI announces, in the midst of a call.
  void context_created(const Place& place);
  void context_ending(const Place& place);
  void module_loaded(const Place& place, std::uint32_t id, bool calls_malloc);
  void module_unloading(std::uint32_t id);

  /// With eager loading, each new context loads all libraries that were registered.
  void library_registered(const std::string& library);
  /// The first call asks the driver, and must not come from within one of its own.
  bool loads_eagerly();
  [[nodiscard]] bool any_code_calls_malloc() const { return any_code_calls_malloc_; }
  /// How many threads the GPU can hold at once. Each has local memory set aside.
  [[nodiscard]] std::uint64_t resident_threads(DeviceId device) const;

 private:
  void close(std::span<event::Claim> claims);
  void read(const Place& place, std::span<event::Claim> claims, bool has_baseline, Meter::Moment moment);
  [[nodiscard]] bool reads_whole_gpu(DeviceId device);
  event::Claim claim_for(PartKind kind, std::string_view name);
  event::Claim code_claim();
  std::optional<event::Claim> local_memory_claim(std::string_view cause, Outcome outcome);
  std::string registered_libraries();

  const Driver& driver_;
  Meter& meter_;
  FirstUses& uses_;
  StackTree& stacks_;
  Names& names_;

  std::atomic<int> loading_mode_{0};
  std::atomic<bool> any_code_calls_malloc_{false};
  std::array<std::atomic<bool>, RingCounters::max_devices> local_memory_released_{};

  std::mutex mutex_;
  std::map<std::uint32_t, TextId> library_of_module_;
  std::set<std::string> registered_;
  std::set<std::uint32_t> contexts_;
};

}  // namespace memtally
