#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace memtally {

/// Makes text from a user's program safe for a terminal. Control characters, marks that reorder a line, and
/// bytes that are not UTF-8 become \xNN; everything else is kept.
std::string printable(std::string_view text);

std::string lower_case(std::string_view text);
std::string_view trimmed(std::string_view text);
/// Returns nothing unless the whole text is a decimal number that is not negative.
std::optional<std::int64_t> parse_count(std::string_view text);
std::string hexadecimal(std::string_view bytes);
/// Formats 32 hexadecimal digits as nvidia-smi shows a GPU's UUID.
std::string gpu_uuid(std::string digits);
void append_utf8(std::string& text, char32_t letter);

}  // namespace memtally
