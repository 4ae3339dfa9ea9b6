#pragma once

#include <string_view>

#include "inject/cuda/devices.hpp"

namespace memtally {

/// What the decoders tell the measuring of the footprint, which inject/footprint/ implements.
///
/// Some driver calls take GPU memory with no allocation: for a context, for code, or for a kernel's local
/// memory. A decoder calls one of the begin functions at the entry of such a call and one of the end
/// functions at its exit, and the change in the footprint between the two is charged to the call. A thread
/// has one measurement open at a time. An end function does nothing when none is open.
class FootprintHooks {
 public:
  enum class Outcome : std::uint8_t { kernel_ran, out_of_memory, other };

  // These enclose a call that allocates or frees, with its events. No sample is trusted in between, since the
  // driver is then ahead of the events. Calling either twice in a row is harmless.
  virtual void memory_call_began() = 0;
  virtual void memory_call_ended() = 0;

  // `site` is the stack that created the module or graph in question, to which its memory is charged. If it
  // is 0, the caller's stack is used.
  virtual void begin(const CallScope& scope, StackId site) = 0;
  /// Begins a call that may run a kernel or prepare to, and so may take local memory and the device heap.
  virtual void begin_run(const CallScope& scope, StackId site) = 0;
  /// `library` is the file that holds the code. If it is empty, the code is taken to be the caller's.
  virtual void begin_load(const CallScope& scope, StackId site, const std::string& library) = 0;
  /// Takes no sample unless a module really is unloaded.
  virtual void begin_unload(const CallScope& scope, StackId site) = 0;
  /// `name` is empty for an ordinary context.
  virtual void begin_context(DeviceId device, std::string_view name) = 0;
  [[nodiscard]] virtual bool is_measuring() const = 0;

  /// Charges the whole change to one part.
  virtual void end(PartKind kind, std::string_view name) = 0;
  /// Charges it to the code that was loaded or unloaded.
  virtual void end_code() = 0;
  /// Charges local memory and the device heap to `cause`, a kernel or a call, and the remainder to the part
  /// that `rest` and `rest_name` describe. Code needs no name.
  virtual void end_run(std::string_view cause, Outcome outcome, PartKind rest,
                       std::string_view rest_name) = 0;
  virtual void end_context() = 0;

  // These come from within a driver call, while the driver holds its locks.
  virtual void context_created(const CallScope& scope) = 0;
  virtual void context_ending(const CallScope& scope) = 0;
  virtual void module_loaded(const CallScope& scope, std::uint32_t id) = 0;
  virtual void module_unloading(std::uint32_t id) = 0;

  /// This follows the events of the first block that a pool grants.
  virtual void pool_first_used(DeviceId device) = 0;
  /// Records what the GPU holds at a refusal for lack of memory, and fills in how much was free.
  virtual void sample_at_refusal(event::Failure& failure) = 0;

 protected:
  ~FootprintHooks() = default;
};

}  // namespace memtally
