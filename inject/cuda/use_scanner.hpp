#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "inject/cuda/driver.hpp"
#include "inject/emit/emitter.hpp"

namespace memtally {

/// Under --uses, picks out of a call's arguments the values that may be addresses of blocks, and records
/// them. The writer then matches them against the blocks that are live. `how` is always one of the bits in
/// `reached`.
class UseScanner {
 public:
  UseScanner(const Driver& driver, Emitter& emitter) : driver_(driver), emitter_(emitter) {}

  /// The driver has handed out or mapped this range.
  void note_range(std::uint64_t address, std::uint64_t bytes);
  /// Some code has been unloaded, so the handle of one of its kernels may be given to another.
  void forget_kernels();

  /// Looks at each aligned word, since a struct may hold addresses anywhere.
  void scan(const void* data, std::size_t bytes, std::uint8_t how);
  /// The two lists are as in cuLaunchKernel, which must have accepted them.
  void scan_launch(CUfunction kernel, void** parameters, void** extra, std::uint8_t how);
  /// Looks for a table of addresses in the source of a copy, if that lies on the host.
  void scan_upload(CUdeviceptr source, std::size_t bytes);
  /// The program has done work whose addresses cannot be read.
  void note_hidden_uses();

 private:
  /// Sends its addresses in as few events as it can.
  struct Batch;
  using Sizes = std::vector<std::size_t>;

  /// The address space is divided into regions of 4 GiB, most of which never hold a block.
  static constexpr unsigned region_bits = 32;
  static constexpr std::size_t region_count = std::size_t{1} << 16U;

  /// Returns null if the driver does not tell.
  std::shared_ptr<const Sizes> parameter_sizes(CUfunction kernel);

  const Driver& driver_;
  Emitter& emitter_;
  std::array<std::atomic<bool>, region_count> region_has_blocks_{};
  std::atomic<bool> has_hidden_uses_{false};
  std::mutex mutex_;
  std::unordered_map<CUfunction, std::shared_ptr<const Sizes>> sizes_;
};

}  // namespace memtally
