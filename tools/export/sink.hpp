#pragma once

#include <string>
#include <string_view>

#include "schema/file.hpp"

namespace memtally {

/// Where a page or an export goes. A file appears whole or not at all, and never in place of a database.
class Sink {
 public:
  /// "-" is the standard output.
  explicit Sink(Path path);
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;
  ~Sink();

  void write(std::string_view bytes);
  void finish();

 private:
  void flush();

  Path path_;
  Path draft_;
  Descriptor file_;
  std::string buffer_;
};

}  // namespace memtally
