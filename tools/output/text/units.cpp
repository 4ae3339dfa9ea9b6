#include "tools/output/text/units.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ctime>

namespace memtally {

namespace {

constexpr double seconds_per_minute = 60;
constexpr double seconds_per_hour = 60 * seconds_per_minute;
constexpr double seconds_per_day = 24 * seconds_per_hour;

}  // namespace

std::string human_bytes(std::uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double value = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  constexpr double rounds_up_to_1024 = 1023.95;
  for (; value >= rounds_up_to_1024; ++unit) value /= 1024;
  return fmt::format("{:.1f} {}", value, units.at(unit));
}

std::string signed_bytes(std::int64_t bytes) {
  const auto size = static_cast<std::uint64_t>(bytes);
  return bytes < 0 ? "-" + human_bytes(0 - size) : (bytes > 0 ? "+" : "") + human_bytes(size);
}

std::string human_duration(Time nanoseconds) {
  const double seconds = static_cast<double>(nanoseconds) / 1e9;
  constexpr double rounds_up_to_10 = 9.9995;
  if (seconds < rounds_up_to_10) return fmt::format("{:.3f} s", seconds);
  if (seconds < seconds_per_hour) return fmt::format("{:.1f} s", seconds);
  const Time minutes = nanoseconds / 60'000'000'000;
  return fmt::format("{} h {} min", minutes / 60, minutes % 60);
}

std::string from_until(Time from, Time to) {
  std::string first = human_duration(from);
  std::string second = human_duration(to);
  constexpr int most_digits = 9;
  for (int digits = 2; first == second && from != to && digits <= most_digits; ++digits) {
    first = fmt::format("{:.{}f} s", static_cast<double>(from) / 1e9, digits);
    second = fmt::format("{:.{}f} s", static_cast<double>(to) / 1e9, digits);
  }
  return fmt::format("from {} to {}", first, second);
}

std::string short_duration(Time nanoseconds) {
  constexpr Time rounds_up_to_1000_ms = 999'950'000;
  constexpr Time rounds_down_to_0_ms = 50'000;
  if (nanoseconds != 0 && nanoseconds < rounds_down_to_0_ms) return "under 0.1 ms";
  return nanoseconds < rounds_up_to_1000_ms ? fmt::format("{:.1f} ms", static_cast<double>(nanoseconds) / 1e6)
                                            : human_duration(nanoseconds);
}

std::string rough_duration(double seconds) {
  if (seconds < 0.05) return "under 0.1 s";
  if (seconds < 10) return fmt::format("{:.1f} s", seconds);
  // A larger unit takes over at two of it, since "1 h" could be off by half.
  if (seconds < 2 * seconds_per_minute) return fmt::format("{:.0f} s", seconds);
  if (seconds < 2 * seconds_per_hour) return fmt::format("{:.0f} min", seconds / seconds_per_minute);
  if (seconds < 2 * seconds_per_day) return fmt::format("{:.0f} h", seconds / seconds_per_hour);
  return seconds < 1000 * seconds_per_day ? fmt::format("{:.0f} days", seconds / seconds_per_day) : "years";
}

std::string human_rate(double bytes_per_second) {
  const auto per = [&](double seconds) {
    return human_bytes(
        static_cast<std::uint64_t>(std::min(bytes_per_second * seconds + 0.5, largest_safe_amount)));
  };
  constexpr double two_digits = 10;
  if (bytes_per_second >= two_digits) return per(1) + "/s";
  if (bytes_per_second * seconds_per_minute >= two_digits) return per(seconds_per_minute) + "/min";
  return per(seconds_per_hour) + "/h";
}

std::string grouped(std::uint64_t number) {
  std::string digits = std::to_string(number);
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

std::string counted(std::uint64_t number, std::string_view noun) {
  const char* plural = noun.ends_with("ch") || noun.ends_with('s') ? "es" : "s";
  return fmt::format("{} {}{}", grouped(number), noun, number == 1 ? "" : plural);
}

std::string iso_8601(Time time) {
  const auto seconds = static_cast<std::time_t>(time / 1'000'000'000);
  std::tm parts{};
  ::gmtime_r(&seconds, &parts);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", parts.tm_year + 1900, parts.tm_mon + 1,
                     parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec, time / 1'000'000 % 1000);
}

}  // namespace memtally
