// Reads a settled recording's summaries. Only read_allocated_blocks() costs by events.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "schema/ledger.hpp"
#include "schema/process.hpp"
#include "schema/sqlite.hpp"

namespace memtally {

enum class Ended { exit, cut_short, running };

struct ProcessRecord {
  std::int64_t key = 0;
  ProcessIdentity identity;
  Time end = 0;  ///< For one that was cut short or is running, its last sign of life.
  Ended ended = Ended::running;
  std::optional<int> exit_status;
  std::optional<int> signal;
  std::uint64_t events = 0;  ///< How many were stored.
  std::uint64_t lost_events = 0;
  std::uint64_t mismatches = 0;
  std::optional<Time> detail_until;
};

struct NoticeRecord {
  std::string message;
  bool is_gap = false;
};

struct DeviceRecord {
  DeviceId id = no_device;
  std::string uuid;
  std::string name;
  std::uint64_t capacity = 0;
  std::uint64_t kernel_launches = 0;
  std::uint64_t graph_launches = 0;
  std::uint64_t shed_launches = 0;
  std::uint64_t pools = 0;
  std::uint64_t largest_pool_reserve = 0;
};

struct FailureRecord {
  Time time = 0;
  DeviceId device = no_device;
  MemoryKind kind = MemoryKind::device;
  std::uint64_t bytes = 0;
  std::optional<std::uint64_t> device_free_bytes;
  std::string api;
  std::string error;
  StackId stack = 0;
};

/// What is unknown is empty or 0.
struct Frame {
  std::string function;
  std::string file;
  int line = 0;
  std::string module;
  std::uint64_t offset = 0;
  bool module_was_read = false;  ///< Otherwise its file was missing, or had been rebuilt.

  auto operator<=>(const Frame&) const = default;
};

/// Innermost first.
using Stack = std::vector<Frame>;

struct BlockRecord {
  std::string gpu_uuid;
  std::int64_t process_key = 0;
  std::uint64_t bytes = 0;
  Time start = 0;
  Time end = 0;
  Order order = 0;
  Order free_order = 0;
};

std::vector<ProcessRecord> read_processes(Database& database);
std::vector<NoticeRecord> read_notices(Database& database, std::int64_t process_key);
std::vector<DeviceRecord> read_devices(Database& database, std::int64_t process_key);
std::vector<FailureRecord> read_failures(Database& database, std::int64_t process_key);
std::vector<Bucket> read_timeline(Database& database, const Account& account);
std::vector<Bucket> read_site_timeline(Database& database, const Account& account, StackId stack);
/// With inlined calls as frames of their own, and without those of CUDA's runtime.
Stack read_stack(Database& database, StackId stack);
/// Visits every row of the allocated layer.
void read_allocated_blocks(Database& database, const std::function<void(const BlockRecord&)>& visit);

}  // namespace memtally
