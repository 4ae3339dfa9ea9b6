#pragma once

#include <string>
#include <string_view>

#include "tools/open/draft.hpp"

namespace memtally {

/// Where a page or an export goes. A file appears whole or not at all, and never in place of a database.
class Sink {
 public:
  /// "-" is the standard output.
  explicit Sink(Path path);

  void write(std::string_view bytes);
  void finish();

 private:
  void flush();

  Path path_;
  std::optional<Draft> draft_;
  Descriptor file_;  ///< This is used for a link, a pipe or a device, which is written without a draft.
  std::string buffer_;
};

}  // namespace memtally
