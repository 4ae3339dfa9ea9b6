// Figures as people read them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "schema/event.hpp"

namespace memtally {

std::string human_bytes(std::uint64_t bytes);
/// A change: "+1.0 MiB", "-32 B", "0 B"
std::string signed_bytes(std::int64_t bytes);
std::string human_duration(Time nanoseconds);
/// 2,480,113
std::string grouped(std::uint64_t number);
/// "1 block", "3,900 blocks", "2 launches"
std::string counted(std::uint64_t number, std::string_view noun);
/// In UTC, to the millisecond.
std::string iso_8601(Time time);

}  // namespace memtally
