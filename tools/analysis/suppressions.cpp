#include "tools/analysis/suppressions.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "schema/base/text.hpp"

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

/// Editors and web pages add the last ones unseen: a no-break space, a zero-width space, a byte order mark,
/// and the mark with which DOS ends a file.
constexpr std::array<std::string_view, 8> blanks{" ",        "\t",           "\f",           "\v",
                                                 "\xC2\xA0", "\xE2\x80\x8B", "\xEF\xBB\xBF", "\x1A"};

std::string_view without_blanks(std::string_view text) {
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view blank : blanks) {
      if (text.starts_with(blank)) text.remove_prefix(blank.size());
      if (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
  }
  return text;
}

/// A # starts a comment at the start of a line or after a blank. Elsewhere it is part of a name:
/// {lambda()#1}.
std::string_view without_comment(std::string_view line) {
  for (std::size_t at = 0; (at = line.find('#', at)) != std::string_view::npos; ++at) {
    const std::string_view before = line.substr(0, at);
    if (at == 0 ||
        std::ranges::any_of(blanks, [&](std::string_view blank) { return before.ends_with(blank); }))
      return before;
  }
  return line;
}

}  // namespace

bool Suppression::matches(const Stack& stack) const {
  // A pattern that ends in a line number is anchored there, so that app.cpp:7 does not match line 74.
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

std::string Suppression::explain_no_match() const {
  std::string hint =
      "It must be part of one frame's function, file, file:line or module, with the same capitals, and a "
      "site counts for the first pattern that fits";
  if (pattern.find('#') != std::string::npos) hint = "A comment needs a space before its #";
  if (pattern.find('\\') != std::string::npos || pattern.find(".*") != std::string::npos)
    hint = "It is no regular expression: only *, ^ and $ have a meaning, and folders are divided by /";
  if (pattern.starts_with('"') || pattern.starts_with('\'')) hint = "Write it without quotes";
  if (pattern.find(" in ") != std::string::npos)
    hint = "Write either the file:line or the function, not both";
  return place + ": '" + pattern + "' hid nothing. " + hint;
}

std::vector<Suppression> parse_suppressions(std::string_view text, const std::string& file) {
  constexpr std::string_view sanitizer_prefix = "leak:";
  std::vector<Suppression> suppressions;
  for (int number = 1; !text.empty(); ++number) {
    std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    text.remove_prefix(std::min<std::size_t>(text.size(), text.starts_with("\r\n") ? 2 : 1));
    const std::string place = file + ":" + std::to_string(number);
    if (line.find('\0') != std::string_view::npos)
      throw Error(place + ": this is not plain text. Save the suppressions as UTF-8");
    line = without_blanks(without_comment(line));
    if (line.empty()) continue;
    if (lower_case(line).starts_with(sanitizer_prefix))
      line = without_blanks(line.substr(sanitizer_prefix.size()));
    if (line.empty()) throw Error(place + ": 'leak:' needs a pattern after it");
    suppressions.push_back({.pattern = std::string(line), .place = place});
  }
  return suppressions;
}

}  // namespace memtally
