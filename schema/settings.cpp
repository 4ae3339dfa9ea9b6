#include "schema/settings.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "schema/error.hpp"
#include "schema/text.hpp"

namespace memtally {
namespace {

/// 0 for an unknown unit.
double unit_bytes(const std::string& unit) {
  if (unit.empty() || unit == "b") return 1;
  const std::size_t power = std::string_view("kmgt").find(unit.front());
  const std::string rest = unit.substr(1);
  if (power == std::string_view::npos || !(rest.empty() || rest == "i" || rest == "ib" || rest == "b"))
    return 0;
  return std::pow(rest == "b" ? 1000 : 1024, static_cast<double>(power + 1));
}

}  // namespace

std::uint64_t parse_size(std::string_view text) {
  const std::string quoted = "'" + std::string(text) + "'";
  if (text.find(',') != std::string_view::npos) {
    throw Error(quoted +
                " is ambiguous: a comma may group digits or mark a fraction. Write 1500MiB or 1.5GiB");
  }
  text = trimmed(text);
  double number = 0;
  const auto [end, error] =
      std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  const double unit = unit_bytes(lower_case(trimmed({end, text.data() + text.size()})));
  if (error != std::errc() || unit == 0 || !(number >= 0)) {
    throw Error(quoted + " is not a size. Write a number and a unit, as in 512MiB or 1.5GiB");
  }
  if (number * unit >= 0x1p62) throw Error(quoted + " is too large");
  return static_cast<std::uint64_t>(std::llround(number * unit));
}

Time parse_time(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, double>, 9> units{{{"", 1e9},
                                                                      {"s", 1e9},
                                                                      {"sec", 1e9},
                                                                      {"ms", 1e6},
                                                                      {"us", 1e3},
                                                                      {"ns", 1},
                                                                      {"m", 60e9},
                                                                      {"min", 60e9},
                                                                      {"h", 3600e9}}};
  const std::string complaint =
      "'" + std::string(text) + "' is not a time. Write it as in 12.5s, 800ms, 3min or 1:30";
  double sum = 0;
  for (text = trimmed(text);; text.remove_prefix(1)) {
    double number = 0;
    const auto [end, error] =
        std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
    if (error != std::errc() || !(number >= 0)) throw Error(complaint);
    sum = sum * 60 + number;
    text.remove_prefix(static_cast<std::size_t>(end - text.data()));
    if (!text.starts_with(':')) break;
  }
  const auto* const unit =
      std::ranges::find(units, lower_case(trimmed(text)), [](const auto& each) { return each.first; });
  if (unit == units.end() || sum * unit->second >= 0x1p62) throw Error(complaint);
  return static_cast<Time>(std::llround(sum * unit->second));
}

bool environment_flag(const char* name) {
  const std::string value = lower_case(environment(name));
  return !value.empty() && value != "0" && value != "false" && value != "no" && value != "off";
}

std::string expand_output_pattern(std::string_view pattern, const ProcessIdentity& process) {
  std::string path;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    const std::string_view field = pattern.substr(i, 2);
    if (field == "%p") {
      path += std::to_string(process.pid);
    } else if (field == "%h") {
      path += process.host;
    } else if (field == "%i") {
      path += process.recording_id.substr(0, 8);
    } else if (field == "%r") {
      path += std::to_string(process.rank.value_or(0));
    } else {
      path += pattern[i];
      if (field != "%%") continue;
    }
    ++i;
  }
  return path;
}

std::string escape_output_pattern(std::string_view text) {
  std::string pattern;
  for (const char letter : text) pattern.append(letter == '%' ? 2 : 1, letter);
  return pattern;
}

}  // namespace memtally
