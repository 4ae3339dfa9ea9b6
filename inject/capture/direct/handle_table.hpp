#pragma once

#include <mutex>

#include "inject/cuda/devices.hpp"

namespace memtally {

/// What direct capture knows of contexts, streams and kernels, from the calls that create them. It numbers
/// contexts and streams itself, because the driver's query for a stream's id is not allowed during a capture.
class HandleTable final : public HandleIds {
 public:
  explicit HandleTable(const Driver& driver) : driver_(driver) {}

  void add_context(CUcontext context, CUdevice device);
  void remove_context(CUcontext context);
  void remove_stream(CUstream stream);
  /// Notes whether a handle is a CUkernel or a CUfunction. Launches take both.
  void add_kernel(const void* handle, bool is_of_library);

  [[nodiscard]] std::optional<std::uint32_t> device_of(CUcontext context) const override;
  [[nodiscard]] std::optional<std::uint32_t> id_of(CUcontext context) const override;
  [[nodiscard]] std::optional<std::uint32_t> id_of(CUcontext context, CUstream stream) const override;
  [[nodiscard]] const char* name_of(CUfunction kernel) const override;

 private:
  const Driver& driver_;
  mutable std::mutex mutex_;
  LookupTable contexts_;  ///< Each value has the context's id in its upper half, and the device in its lower.
  std::uint32_t last_context_ = 0;
  /// A stream gets its number when it is first asked about. A context's default stream is under its id.
  mutable LookupTable streams_;
  mutable std::uint32_t last_stream_ = 0;
  LookupTable library_kernels_;
};

}  // namespace memtally
