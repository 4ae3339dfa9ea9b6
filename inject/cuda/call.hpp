// One call of the CUDA driver, as the decoders see it. Nothing here depends on how the call was captured.
#pragma once

#include <algorithm>
#include <tuple>

#include "inject/cuda/recorder.hpp"
#include "inject/host/machine.hpp"
#include "schema/base/process.hpp"

namespace memtally {

/// What the capture layer knows about a call.
struct CapturedCall {
  /// The arguments, laid out as a C struct with one member for each parameter of the function.
  const void* arguments = nullptr;
  const CUresult* result = nullptr;   ///< This is valid only at the exit.
  CUcontext context = nullptr;        ///< The calling thread's current context.
  const char* kernel_name = nullptr;  ///< For a launch, the kernel's mangled name, if it comes with the call.
  std::uint32_t correlation = 0;      ///< The number that ties a launch to its kernel's times.
  /// Whether `arguments` are instead as the processor passes them, each in a word of its own.
  bool is_in_words = false;
};

/// What an allocating call asked for.
struct Request {
  MemoryKind kind = MemoryKind::device;
  std::uint64_t bytes = 0;
  CallScope scope{};
  Space space = Space::pointer;
  std::uint8_t flags = 0;
  std::uint32_t pool = 0;

  /// Returns this request for memory at `location`. Memory that is on no GPU stays under the caller's GPU.
  [[nodiscard]] Request at(const MemoryLocation& location) const {
    Request moved = *this;
    moved.kind = location.kind;
    if (location.device != no_device) moved.scope.device = location.device;
    return moved;
  }
};

/// A driver call at its entry or its exit, with the steps that several decoders share.
class Call {
 public:
  /// All calls of one function share `name_id`, so that its name is hashed only once.
  Call(Recorder& recorder, std::string_view name, TextId& name_id, const CapturedCall& captured)
      : recorder_(recorder), name_(name), name_id_(name_id), captured_(captured) {}

  /// The function's exported symbol, such as "cuMemAlloc_v2".
  [[nodiscard]] std::string_view name() const { return name_; }
  [[nodiscard]] const CapturedCall& captured() const { return captured_; }
  [[nodiscard]] Recorder& recorder() const { return recorder_; }
  [[nodiscard]] FootprintHooks& footprint() const { return *recorder_.footprint; }
  [[nodiscard]] FirstUses& uses() const { return recorder_.uses; }
  [[nodiscard]] TextId intern(const auto& text) const { return recorder_.emitter.intern(text); }

  /// Returns the first arguments, given the types of the first parameters as cuda.h declares them.
  template <class... Types>
  [[nodiscard]] std::tuple<Types...> arguments() const {
    std::size_t offset = 0;
    return {next_argument<Types>(offset)...};
  }
  /// Returns only the last of those.
  template <class... Types>
  [[nodiscard]] auto argument() const {
    return std::get<sizeof...(Types) - 1>(arguments<Types...>());
  }

  // The result is known only at the exit.
  [[nodiscard]] CUresult result() const { return *captured_.result; }
  [[nodiscard]] bool succeeded() const { return result() == CUDA_SUCCESS; }
  [[nodiscard]] bool ran_out_of_memory() const { return result() == CUDA_ERROR_OUT_OF_MEMORY; }
  /// `runs_kernel` says whether a kernel ran if the call succeeded.
  [[nodiscard]] FootprintHooks::Outcome outcome(bool runs_kernel) const;

  /// At the exit of a launch, returns the kernel's mangled name, or null.
  [[nodiscard]] const char* kernel_name(CUfunction kernel) const;

  /// Returns the current context and its GPU.
  [[nodiscard]] CallScope scope() const { return recorder_.devices.scope_of(captured_.context); }
  /// Returns those of a stream. If the call failed, the stream may be invalid, so the current context is
  /// used.
  [[nodiscard]] CallScope scope(CUstream stream) const;
  /// In the _ptsz form of a call, the null stream means the thread's own default stream.
  [[nodiscard]] CUstream explicit_stream(CUstream stream) const;
  /// Whether a valid stream is being captured, so that work on it goes into a graph and does not run.
  [[nodiscard]] bool is_capturing(CUstream stream) const;

  /// At the exit of an allocating call, records the block at `*key`, or the refusal.
  template <class Key>
  void record_allocation(const Request& request, const Key* key) const {
    if (request.pool == 0) recorder_.pools.refresh(request.scope.device);
    if (succeeded()) {
      record_block(request, key_value(*key), recorder_.stacks.capture());
    } else {
      record_refusal(request);
    }
  }
  void record_block(const Request& request, std::uint64_t key, StackId stack) const;

  /// At the entry of a freeing call. The free is recorded here, because another thread can be handed the
  /// address before this call returns.
  template <class Key>
  void begin_free(Space space, Key key, std::uint64_t length = 1) const {
    push_free_begun(space, key_value(key), length);
  }
  /// At the exit of the same call, confirms the free or takes it back.
  void end_free(bool freed) const;
  /// At the exit of a call that frees its first argument, records that the driver knew no such block, if that
  /// is so.
  void record_if_invalid_free() const;

  /// At the exit, records that a stream or an event has been created. It ends with its context.
  void record_handle(MemoryKind kind, const void* handle, const CallScope& scope) const;
  /// At the entry of the call that destroys it, records its end.
  void record_end_of_handle(const void* handle) const;
  /// Records that an IPC handle stands for the block at `address`.
  template <class Handle>
  void record_share(CUdeviceptr address, const Handle& handle) const {
    const std::string_view bytes(reinterpret_cast<const char*>(&handle), sizeof handle);
    recorder_.emitter.push(event::Share{address, std::hash<std::string_view>()(bytes)});
  }

  /// At the exit, records that a graph has been instantiated, or a module or library loaded.
  void record_object(MemoryKind kind, const void* handle) const;
  /// At the entry of the call that destroys such an object, records its end. Returns the stack that created
  /// it.
  StackId record_end_of_object(const void* handle) const;

  /// Records a launch, after adding the time, the thread and the scope.
  void record_launch(event::Launch launch, const CallScope& scope) const;

  /// Records a refusal, after adding the stack, the call's name and the error.
  void record_refusal(event::Failure failure) const;
  /// If the call ran out of memory, records the refusal of one of the driver's own objects, such as a
  /// "stream".
  void record_if_refused(std::string_view object, DeviceId device) const;

  // These time a call that allocates or frees. Reading the clock is a good part of memtally's cost for a
  // call, so the call's events reuse these two readings.
  void start_clock() const { entry_time = time(); }
  void stop_clock() {
    // A call that was under way at an attach has had no entry.
    if (entry_time != 0)
      duration_ = static_cast<std::uint32_t>(std::min<Time>(time() - entry_time, UINT32_MAX));
  }

 private:
  template <class Type>
  Type next_argument(std::size_t& offset) const {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): for a handle, it is the pointer's size that is meant.
    constexpr std::size_t size = sizeof(Type);
    if (captured_.is_in_words) {
      const auto* words = static_cast<const std::uint64_t*>(captured_.arguments);
      const std::size_t index = offset++;
      return field_of<Type>(size > sizeof *words ? large_argument(words, index) : address_of(words + index),
                            0);
    }
    offset = (offset + alignof(Type) - 1) / alignof(Type) * alignof(Type) + size;
    return field_of<Type>(address_of(captured_.arguments), offset - size);
  }
  static std::uint64_t key_value(std::uint64_t key) { return key; }
  static std::uint64_t key_value(const void* key) { return address_of(key); }
  [[nodiscard]] TextId interned_name() const;
  void push_free_begun(Space space, std::uint64_t key, std::uint64_t length) const;
  void push_freed_size(Space space, std::uint64_t key, std::uint64_t length) const;
  void record_refusal(const Request& request) const;
  [[nodiscard]] Time time() const {
    if (time_ == 0) time_ = now();
    return time_;
  }

  static inline thread_local Time entry_time = 0;

  Recorder& recorder_;
  std::string_view name_;
  TextId& name_id_;
  const CapturedCall& captured_;
  std::uint32_t duration_ = 0;
  mutable Time time_ = 0;
};

}  // namespace memtally
