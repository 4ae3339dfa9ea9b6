#include "schema/base/settings.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "schema/base/error.hpp"
#include "schema/base/text.hpp"

namespace memtally {
namespace {

/// Returns the bytes in a unit, or 0 if it is unknown.
double unit_bytes(const std::string& unit) {
  if (unit.empty() || unit == "b") return 1;
  const std::size_t power = std::string_view("kmgt").find(unit.front());
  const std::string rest = unit.substr(1);
  if (power == std::string_view::npos || !(rest.empty() || rest == "i" || rest == "ib" || rest == "b"))
    return 0;
  return std::pow(rest == "b" ? 1000 : 1024, static_cast<double>(power + 1));
}

constexpr double second_ns = 1e9;
constexpr double minute_ns = 60 * second_ns;
constexpr double hour_ns = 60 * minute_ns;

/// Returns the nanoseconds in a unit, or 0 if it is unknown.
double unit_nanoseconds(std::string_view unit) {
  struct Unit {
    double nanoseconds;
    std::string_view spellings;
  };
  constexpr std::array<Unit, 7> units{{{1, " ns "},
                                       {1e3, " us \u00b5s \u03bcs "},
                                       {1e6, " ms msec "},
                                       {second_ns, " s sec secs second seconds "},
                                       {minute_ns, " m min mins minute minutes "},
                                       {hour_ns, " h hr hrs hour hours "},
                                       {24 * hour_ns, " d "}}};
  const std::string word = " " + std::string(unit) + " ";
  for (const Unit& each : units) {
    if (each.spellings.find(word) != std::string_view::npos) return each.nanoseconds;
  }
  return 0;
}

/// Takes a number without a sign or an exponent, and the blanks after it, off the front of `text`.
std::optional<double> take_number(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789."));
  double number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (error != std::errc() || end != digits.data() + digits.size()) return std::nullopt;
  text = trimmed(text.substr(digits.size()));
  return number;
}

/// Reads 90, 90s or 1m30s, in nanoseconds. Each unit must be smaller than the one before it.
std::optional<double> sum_of_times(std::string_view text) {
  double sum = 0;
  std::optional<double> previous_unit;
  do {
    const auto number = take_number(text);
    if (!number) return std::nullopt;
    if (text.empty() && !previous_unit) return *number * second_ns;
    const std::string_view word = text.substr(0, text.find_first_of("0123456789. \t"));
    const double unit = unit_nanoseconds(word);
    if (unit == 0 || (previous_unit && unit >= *previous_unit)) return std::nullopt;
    sum += *number * unit;
    previous_unit = unit;
    text = trimmed(text.substr(word.size()));
  } while (!text.empty());
  return sum;
}

/// Reads M:S or H:M:S, in nanoseconds. With hours as its unit, as in 1:30h, the first of two fields is hours.
std::optional<double> clock_time(std::string_view text) {
  double sum = 0;
  int fields = 0;
  for (;; text.remove_prefix(1)) {
    const auto number = take_number(text);
    if (!number) return std::nullopt;
    sum = sum * 60 + *number;
    ++fields;
    if (!text.starts_with(':')) break;
  }
  const double unit = text.empty() ? second_ns : unit_nanoseconds(text);
  if (fields == 2 && unit == hour_ns) return sum * minute_ns;
  if (fields == 2 && (unit == minute_ns || unit == second_ns)) return sum * second_ns;
  if (fields == 3 && (unit == hour_ns || unit == second_ns)) return sum * second_ns;
  return std::nullopt;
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
  if (number * unit >= largest_safe_amount) throw Error(quoted + " is too large");
  return static_cast<std::uint64_t>(std::llround(number * unit));
}

std::optional<std::string> missing_unit_note(std::string_view text) {
  // Whoever writes a bare number above this has most likely counted in bytes.
  constexpr std::uint64_t plausible_bytes = std::uint64_t{1} << 20U;
  const std::string number(trimmed(text));
  if (number.find_first_not_of("0123456789.") != std::string::npos) return std::nullopt;
  if (number.find_first_not_of("0.") == std::string::npos || parse_size(number) >= plausible_bytes)
    return std::nullopt;
  return "'" + number + "' has no unit, so it means bytes. Write " + number + "GiB or " + number +
         "MiB for more";
}

Time parse_time(std::string_view text) {
  const std::string quoted = "'" + std::string(text) + "'";
  if (text.find(',') != std::string_view::npos)
    throw Error(quoted + " is ambiguous: a comma may group digits or mark a fraction. Write 1500s or 1.5s");
  const std::string lower = lower_case(trimmed(text));
  const auto nanoseconds = lower.find(':') != std::string::npos ? clock_time(lower) : sum_of_times(lower);
  if (!nanoseconds) throw Error(quoted + " is not a time. Write it as in 12.5s, 800ms, 1m30s, 1h30m or 1:30");
  if (*nanoseconds >= largest_safe_amount) throw Error(quoted + " is too large");
  return static_cast<Time>(std::llround(*nanoseconds));
}

std::optional<CaptureWay> chosen_capture() {
  const std::string text = environment("MEMTALLY_CAPTURE");
  const std::string way = lower_case(trimmed(text));
  if (way.empty()) return std::nullopt;
  if (way != "cupti" && way != "direct")
    throw Error("MEMTALLY_CAPTURE is '" + text + "', and must be cupti or direct");
  return way == "cupti" ? CaptureWay::cupti : CaptureWay::direct;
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
