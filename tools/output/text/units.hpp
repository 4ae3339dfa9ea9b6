// Figures as people read them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "schema/base/terms.hpp"

namespace memtally {

std::string human_bytes(std::uint64_t bytes);
/// Formats a change, as in "+1.0 MiB", "-32 B" or "0 B".
std::string signed_bytes(std::int64_t bytes);
std::string human_duration(Time nanoseconds);
/// Formats two times as "from 10.21 s to 10.24 s", with enough digits to tell them apart.
std::string from_until(Time from, Time to);
/// Formats a duration, in milliseconds if it is below a second.
std::string short_duration(Time nanoseconds);
/// Formats a forecast, as in "40 s", "11 min", "3 h" or "12 days".
std::string rough_duration(double seconds);
/// Formats a rate, as in "80.0 MiB/s". A very slow one is given by the minute or the hour.
std::string human_rate(double bytes_per_second);
/// Groups the digits, as in 2,480,113.
std::string grouped(std::uint64_t number);
/// Puts a number before a noun, as in "1 block", "3,900 blocks" or "2 launches".
std::string counted(std::uint64_t number, std::string_view noun);
/// Formats a time in UTC, to the millisecond.
std::string iso_8601(Time time);

}  // namespace memtally
