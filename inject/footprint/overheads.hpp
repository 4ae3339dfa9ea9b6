#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>

#include "inject/footprint/meter.hpp"
#include "inject/stacks/stack_tree.hpp"

namespace memtally {

/// Measures around the calls that take memory with no allocation, and says what each took it for.
///
/// A thread has one measurement open at a time. A begin opens it at a call's entry, and an end closes it at
/// the exit; an end does nothing when none is open.
class Overheads {
 public:
  Overheads(const Driver& driver, Meter& meter, StackTree& stacks, Names& names)
      : driver_(driver), meter_(meter), stacks_(stacks), names_(names) {}

  /// How far a kernel, a graph or the like has come. Only its first use can take memory.
  enum class Use : std::uint8_t { none, captured, done };
  /// For the hot path: it takes no lock.
  [[nodiscard]] Use use_of(LookupTable::Key key) const;
  void note_use(LookupTable::Key key, Use use, TextId name = 0);
  /// The name that was noted, for as long as the handle means the same; else 0.
  [[nodiscard]] TextId name_of(LookupTable::Key key) const { return static_cast<TextId>(noted(key) >> 32U); }
  [[nodiscard]] static bool is_measuring();

  void begin(const Place& place);
  /// For a call that may run a kernel, or prepare to.
  void begin_run(const Place& place);
  /// `library` holds the code; if it is empty, the caller does.
  void begin_load(const Place& place, const std::string& library);
  /// Reads nothing unless a module really goes.
  void begin_unload(const Place& place);
  void begin_context(DeviceId device);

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
  void module_loaded(const Place& place, std::uint32_t id, std::string_view image);
  void module_unloading(std::uint32_t id);

  /// With eager loading, each new context loads all libraries that were registered.
  void library_registered(const std::string& library);
  /// The first call asks the driver, and must not come from within one of its own.
  bool loads_eagerly();
  [[nodiscard]] bool any_code_calls_malloc() const { return any_code_calls_malloc_; }
  /// How many threads the GPU can hold at once. Each has local memory set aside.
  [[nodiscard]] std::uint64_t resident_threads(DeviceId device) const;

 private:
  [[nodiscard]] std::uint64_t noted(LookupTable::Key key) const;
  void close(std::span<event::Claim> claims);
  void read(const Place& place, std::span<event::Claim> claims, bool has_baseline, Meter::Moment moment);
  [[nodiscard]] bool reads_whole_gpu(DeviceId device);
  event::Claim code_claim();
  std::optional<event::Claim> local_memory_claim(std::string_view cause, Outcome outcome);
  std::string registered_libraries();

  const Driver& driver_;
  Meter& meter_;
  StackTree& stacks_;
  Names& names_;

  LookupTable uses_;
  /// Moves on whenever a handle may come back with another meaning, or a kernel may need its memory again.
  std::atomic<std::uint32_t> epoch_{1};
  std::atomic<int> loading_mode_{0};
  std::atomic<bool> any_code_calls_malloc_{false};
  std::array<std::atomic<bool>, RingCounters::max_devices> local_memory_released_{};

  std::mutex mutex_;
  std::map<std::uint32_t, TextId> library_of_module_;
  std::set<std::string> registered_;
};

}  // namespace memtally
