#pragma once

#include <chrono>
#include <map>
#include <string>

#include "schema/base/file.hpp"

namespace memtally {

/// The library's view of the file by which `memtally attach` asks for a recording. See
/// schema/base/attach.hpp.
class Lease {
 public:
  explicit Lease(Path path) : path_(std::move(path)) {}

  /// Throws if the file cannot be read.
  [[nodiscard]] std::map<std::string, std::string> variables() const;
  /// Returns true once the file has gone, or has not been renewed for too long.
  bool has_ended();

 private:
  Path path_;
  std::filesystem::file_time_type last_renewal_;
  /// This is by our own clock, since the file's time may be another machine's.
  std::chrono::steady_clock::time_point seen_at_ = std::chrono::steady_clock::now();
};

}  // namespace memtally
