#pragma once

#include <cupti.h>

#include <algorithm>
#include <span>

#include "inject/cupti/later_cuda.hpp"
#include "inject/recorder.hpp"
#include "schema/process.hpp"

namespace memtally {

/// What an allocating call asked for.
struct Request {
  MemoryKind kind = MemoryKind::device;
  std::uint64_t bytes = 0;
  Place place{};
  Space space = Space::pointer;
  std::uint8_t flags = 0;
  std::uint32_t pool = 0;

  /// The same request for memory that lies there. Memory on no GPU stays filed under the caller's.
  [[nodiscard]] Request in(const Residence& residence) const {
    Request moved = *this;
    moved.kind = residence.kind;
    if (residence.device != no_device) moved.place.device = residence.device;
    return moved;
  }
};

/// One driver call, seen at its entry or its exit, with the steps that decoders share.
class Call {
 public:
  Call(Recorder& recorder, const CUpti_CallbackData& data, std::string_view name)
      : recorder_(recorder), data_(data), name_(name) {}

  /// For a call that moves memory: the last thing at its entry, and the first at its exit. Reading the clock
  /// is a good part of what a call costs, so its events use these readings.
  void start_clock() const { began = time(); }
  void stop_clock() { took_ = static_cast<std::uint32_t>(std::min<Time>(time() - began, UINT32_MAX)); }

  [[nodiscard]] Recorder& recorder() const { return recorder_; }
  [[nodiscard]] Overheads& overheads() const { return recorder_.overheads; }
  [[nodiscard]] FirstUses& uses() const { return recorder_.uses; }
  [[nodiscard]] std::string_view name() const { return name_; }
  [[nodiscard]] const CUpti_CallbackData& data() const { return data_; }
  template <class Params>
  [[nodiscard]] const Params& params() const {
    return *static_cast<const Params*>(data_.functionParams);
  }
  /// At the exit only.
  [[nodiscard]] CUresult result() const { return *static_cast<const CUresult*>(data_.functionReturnValue); }
  [[nodiscard]] bool succeeded() const { return result() == CUDA_SUCCESS; }

  /// The current context.
  [[nodiscard]] Place place() const { return recorder_.devices.of_context(data_.context); }
  /// For a call that failed, whose stream may be no stream at all, the current context.
  [[nodiscard]] Place place(CUstream stream) const;
  /// Whether work given to a valid stream goes into a graph, and does not run.
  [[nodiscard]] bool is_captured(CUstream stream) const;

  /// At the exit: records the block at `*key`, or the refusal.
  template <class Key>
  void allocated(const Request& request, const Key* key) const {
    if (request.pool == 0) recorder_.pools.refresh(request.place.device);
    succeeded() ? granted(request, key_value(*key), recorder_.stacks.capture()) : refused(request);
  }
  /// A graph has been instantiated or a module loaded.
  void object_made(MemoryKind kind, const void* handle) const;
  /// At the entry of the call that ends one. Returns the stack that made it.
  StackId object_going(const void* handle) const;
  void granted(const Request& request, std::uint64_t key, StackId stack) const;
  void refused(const Request& request) const;
  /// Fills in who, when and what the GPU held, and records the refusal.
  void refused(event::Failure failure) const;
  /// If it ran out of memory, records the refusal of one of the driver's own objects, such as "stream".
  void refused_object(std::string_view name, DeviceId device) const;
  [[nodiscard]] bool ran_out_of_memory() const { return result() == CUDA_ERROR_OUT_OF_MEMORY; }
  /// For Overheads::end_run(). `runs` says whether success means that a kernel ran.
  [[nodiscard]] Overheads::Outcome outcome(bool runs) const;

  /// Fills in who, when and where, and records the launch.
  void launched(event::Launch launch, const Place& where) const;

  /// Imported memory is charged to its owner, but to the importer once the owner has freed it.
  /// These go around the calls that import, and that end an import.
  static void begin_sharing(const Call& call) { call.overheads().begin(call.place()); }
  template <void (*decode)(const Call&)>
  static void end_sharing(const Call& call) {
    decode(call);
    call.overheads().end(PartKind::imported, "");
    call.refused_object("import", call.place().device);
  }

  /// At the entry.
  template <class Key>
  void begin_free(Space space, Key key, std::uint64_t length = 1) const {
    send_free_begun(space, key_value(key), length);
  }
  /// At the exit of the same call.
  void settle_free(bool freed) const;
  static void end_free(const Call& call) { call.settle_free(call.succeeded()); }

 private:
  static std::uint64_t key_value(std::uint64_t key) { return key; }
  static std::uint64_t key_value(const void* key) { return address_of(key); }
  void send_free_begun(Space space, std::uint64_t key, std::uint64_t length) const;
  [[nodiscard]] Time time() const { return time_ != 0 ? time_ : time_ = now(); }
  /// In the _ptsz form of a call, the null stream is the thread's own.
  [[nodiscard]] CUstream spelled_out(CUstream stream) const;

  static inline thread_local Time began = 0;

  Recorder& recorder_;
  const CUpti_CallbackData& data_;
  std::string_view name_;
  std::uint32_t took_ = 0;
  mutable Time time_ = 0;
};

/// A row of the table that maps driver calls to decoders. Either decoder may be null.
struct CallDecoder {
  using Decode = void (*)(const Call&);

  CUpti_CallbackId id;
  std::string_view name;
  Decode at_entry;
  Decode at_exit;
  bool in_every_cupti = true;
};

// The parameters of a _ptsz form are laid out as those of the plain one.
#define MEMTALLY_CALL(name, at_entry, at_exit) \
  CallDecoder { CUPTI_DRIVER_TRACE_CBID_##name, #name, at_entry, at_exit }

#define MEMTALLY_LATER_CALL(name, at_entry, at_exit) \
  CallDecoder { later::name##_params::id, #name, at_entry, at_exit, false }

std::span<const CallDecoder> pointer_calls();
std::span<const CallDecoder> array_calls();
std::span<const CallDecoder> pool_calls();
std::span<const CallDecoder> handle_calls();
std::span<const CallDecoder> context_calls();
// These take no memory as a rule, and tell the meter themselves when they may.
std::span<const CallDecoder> module_calls();
std::span<const CallDecoder> launch_calls();
std::span<const CallDecoder> graph_calls();
std::span<const CallDecoder> object_calls();
std::span<const CallDecoder> query_calls();

}  // namespace memtally
