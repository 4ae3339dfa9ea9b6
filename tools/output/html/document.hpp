#pragma once

#include "tools/output/html/stack_table.hpp"

namespace memtally {

/// What all parts of a page add to.
struct Document {
  StackTable table;
  /// Each of these is encoded blocks. They lie outside the JSON, so that only those that are looked at are
  /// read.
  std::vector<std::string> rows;

  /// Returns the page, with `data` as its JSON.
  std::string finish(Json data);
};

/// The build generates this function. The data take the place of %DATA% in its result.
const char* page_template();

}  // namespace memtally
