#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <optional>

#include "inject/cuda/driver.hpp"
#include "inject/emit/emitter.hpp"
#include "inject/host/lookup_table.hpp"

namespace memtally {

/// The GPU, context and stream in which a call takes effect. An id that is not known is 0, or no_device.
struct CallScope {
  std::uint32_t context = 0;
  std::uint32_t stream = 0;
  DeviceId device = no_device;
};

/// Numbers contexts and streams. The capture layer provides this, so that the numbers match its own records.
/// Each function returns nothing if it cannot tell.
class HandleIds {
 public:
  [[nodiscard]] virtual std::optional<std::uint32_t> device_of(CUcontext context) const = 0;
  [[nodiscard]] virtual std::optional<std::uint32_t> id_of(CUcontext context) const = 0;
  [[nodiscard]] virtual std::optional<std::uint32_t> id_of(CUcontext context, CUstream stream) const = 0;
  /// This is for a capture layer whose launches come without the kernel's name.
  [[nodiscard]] virtual const char* name_of(CUfunction /*kernel*/) const { return nullptr; }

 protected:
  ~HandleIds() = default;
};

/// Knows which GPU a context or stream is on, and describes each GPU to the recording before its first use.
class Devices {
 public:
  Devices(const Driver& driver, const HandleIds& ids, Emitter& emitter)
      : driver_(driver), ids_(ids), emitter_(emitter) {}

  /// Returns no_device if there is no GPU with that ordinal.
  DeviceId by_ordinal(std::int64_t ordinal);
  /// Returns the UUID as nvidia-smi writes it, or an empty string if the driver does not give one.
  [[nodiscard]] std::string uuid_of(int ordinal) const;
  CallScope scope_of(CUcontext context);
  /// The stream must be valid. It may belong to another context than the current one.
  CallScope scope_of(CUcontext current, CUstream stream);

  /// Remembers the number of a stream that has just been created, for block_stream().
  void stream_created(CUstream stream, std::uint32_t id);
  void stream_ending(CUstream stream);
  /// Describes the stream for which an allocator hands out a block. This is safe during a capture, and for a
  /// handle that is no longer valid.
  [[nodiscard]] event::BlockStream block_stream(CUstream stream) const;

  // The driver reuses handles, so what is cached about one must be dropped when a new object may have it.
  void forget_context(CUcontext context);
  void forget_streams() { ++stream_generation_; }

 private:
  bool describe(int ordinal);
  CallScope look_up_stream(CUcontext current, CUstream stream);

  const Driver& driver_;
  const HandleIds& ids_;
  Emitter& emitter_;
  std::array<std::atomic<bool>, RingCounters::max_devices> described_{};
  LookupTable contexts_;  ///< Each value has the context's id in its upper half, and the device in its lower.
  LookupTable streams_;
  std::atomic<std::uint64_t> stream_generation_{1};
  std::mutex mutex_;
};

}  // namespace memtally
