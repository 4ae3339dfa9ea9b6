#include "schema/base/library_code.hpp"

#include <algorithm>

namespace memtally {

bool matches_any(std::span<const PathPattern> patterns, std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return std::ranges::any_of(patterns, [&](const PathPattern& pattern) {
    if (pattern.place == PathPattern::anywhere) return path.find(pattern.text) != std::string_view::npos;
    return (pattern.place == PathPattern::at_start ? path : name).starts_with(pattern.text);
  });
}

std::string sql_matches_any(std::span<const PathPattern> patterns, const std::string& column) {
  // SQLite cannot search from the end of a text. Trimming all but slashes off the end leaves the folder.
  const std::string name =
      "substr(" + column + ", length(rtrim(" + column + ", replace(" + column + ", '/', ''))) + 1)";
  std::string condition;
  for (const PathPattern& pattern : patterns) {
    condition.append(condition.empty() ? "(" : " OR ").append(column);
    condition.append(pattern.place == PathPattern::at_start ? " GLOB '" : " GLOB '*")
        .append(pattern.text)
        .append("*'");
    // The cheap test above spares most rows the search for the file's name.
    if (pattern.place == PathPattern::at_start_of_file_name)
      condition.append(" AND ").append(name).append(" GLOB '").append(pattern.text).append("*'");
  }
  return condition + ")";
}

}  // namespace memtally
