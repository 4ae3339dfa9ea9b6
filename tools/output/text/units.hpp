// Figures as people read them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "schema/base/terms.hpp"

namespace memtally {

std::string human_bytes(std::uint64_t bytes);
/// A change: "+1.0 MiB", "-32 B", "0 B"
std::string signed_bytes(std::int64_t bytes);
std::string human_duration(Time nanoseconds);
/// The same, in milliseconds below a second.
std::string short_duration(Time nanoseconds);
/// A forecast: "40 s", "11 min", "3 h", "12 days"
std::string rough_duration(double seconds);
/// "80.0 MiB/s", and by the minute or the hour if that would read 0.
std::string human_rate(double bytes_per_second);
/// 2,480,113
std::string grouped(std::uint64_t number);
/// "1 block", "3,900 blocks", "2 launches"
std::string counted(std::uint64_t number, std::string_view noun);
/// In UTC, to the millisecond.
std::string iso_8601(Time time);

}  // namespace memtally
