#include "tools/simulate/cache_settings.hpp"

#include <algorithm>
#include <bit>

#include "schema/base/text.hpp"
#include "tools/simulate/workload.hpp"

namespace memtally {
namespace {

/// Splits at the commas that are not within brackets, and drops all white space, as PyTorch does.
std::vector<std::string> entries_of_settings(std::string_view text) {
  std::vector<std::string> entries(1);
  bool is_in_list = false;
  for (const char letter : text) {
    if (letter == '[' || letter == ']') is_in_list = letter == '[';
    if (letter == ',' && !is_in_list) {
      entries.emplace_back();
    } else if (std::isspace(static_cast<unsigned char>(letter)) == 0) {
      entries.back() += letter;
    }
  }
  std::erase(entries, "");
  return entries;
}

}  // namespace

std::vector<std::string> CacheSettings::apply(std::string_view text) {
  std::vector<std::string> ignored;
  for (const std::string& entry : entries_of_settings(text)) {
    const std::string key = entry.substr(0, entry.find(':'));
    const std::string value = entry.substr(std::min(key.size() + 1, entry.size()));
    const std::int64_t count = parse_count(value).value_or(0);
    const auto number = static_cast<std::uint32_t>(count <= UINT32_MAX ? count : 0);
    if (key == "expandable_segments" && (value == "True" || value == "False")) {
      expandable_segments = value == "True";
    } else if (key == "max_split_size_mb" && number != 0) {
      max_split_bytes = number * mebibyte;
    } else if (key == "roundup_power2_divisions" && std::has_single_bit(number)) {
      power2_divisions = number;
    } else if (!key.starts_with("pinned_") && key != "backend" && key != "release_lock_on_cudamalloc") {
      ignored.push_back(entry);
    }
  }
  return ignored;
}

std::uint64_t CacheSettings::rounded(std::uint64_t bytes) const {
  constexpr std::uint64_t alignment = 512;
  if (power2_divisions > 1 && bytes > alignment * power2_divisions)
    return round_up(bytes, std::bit_floor(bytes) / power2_divisions);
  return round_up(std::max<std::uint64_t>(bytes, 1), alignment);
}

}  // namespace memtally
