#include "tools/analysis/suppressions.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <fstream>

#include "schema/text.hpp"

namespace memtally {
namespace {

/// Only * and the anchors have a meaning, since names are full of brackets.
std::string as_glob(std::string_view pattern) {
  std::string glob = pattern.starts_with('^') ? "" : "*";
  const bool is_anchored = pattern.ends_with('$');
  pattern = pattern.substr(1 - glob.size(), pattern.size() - (1 - glob.size()) - (is_anchored ? 1 : 0));
  for (const char letter : pattern) {
    if (letter == '?' || letter == '[' || letter == '\\') glob += '\\';
    glob += letter;
  }
  return is_anchored ? glob : glob + "*";
}

}  // namespace

bool Suppression::matches(const Stack& stack) const {
  // Line 7 is not line 74.
  const std::size_t colon = pattern.find_last_not_of("0123456789");
  const bool names_line = colon != std::string::npos && colon + 1 < pattern.size() && pattern[colon] == ':';
  const std::string glob = as_glob(names_line ? pattern + "$" : pattern);
  const auto fits = [&](const std::string& text) {
    return !text.empty() && ::fnmatch(glob.c_str(), text.c_str(), 0) == 0;
  };
  return std::ranges::any_of(stack, [&](const Frame& frame) {
    const auto fits_place = [&](const std::string& file) {
      return !file.empty() && (fits(file) || fits(file + ":" + std::to_string(frame.line)));
    };
    return fits(frame.function) || fits(frame.module) || fits_place(frame.file) ||
           fits_place(Path(frame.file).filename());
  });
}

std::vector<Suppression> read_suppressions(const Path& file) {
  std::ifstream stream(file);
  if (!stream) throw_errno("cannot read " + file.string());
  if (std::filesystem::is_directory(file))
    throw Error(file.string() + " is a folder, not a file of suppressions");
  std::vector<Suppression> suppressions;
  std::string text;
  for (int number = 1; std::getline(stream, text); ++number) {
    const std::string place = file.string() + ":" + std::to_string(number);
    if (text.find('\0') != std::string::npos)
      throw Error(place + ": this is not plain text. Save the suppressions as UTF-8");
    if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
    std::string_view line = trimmed(std::string_view(text).substr(0, text.find(" #")));
    if (line.empty() || line.starts_with('#')) continue;
    if (line.starts_with("leak:")) line = trimmed(line.substr(line.find(':') + 1));
    if (line.empty()) throw Error(place + ": 'leak:' needs a pattern after it");
    suppressions.push_back({std::string(line)});
  }
  return suppressions;
}

}  // namespace memtally
