#pragma once

#include "tools/analysis/block_rows.hpp"

namespace memtally {

/// Gives a block's index among the page's sites, and that of its module among the page's texts, or 0.
struct RowNames {
  std::function<std::size_t(StackId)> site_of;
  std::function<std::size_t(TextId)> module_of;
};

/// Returns one layer's blocks as deflated varints in Base64. page/rows.js reads them, and gives their layout.
std::string encode_rows(std::span<const DescribedBlock> blocks, const RowNames& names);

}  // namespace memtally
