#pragma once

#include <string>
#include <string_view>

namespace memtally {

/// Returns whether the descriptor is a terminal that takes escape sequences.
bool is_smart_terminal(int fd);

/// Emphasis that turns into colour on a terminal, and into nothing elsewhere.
class Style {
 public:
  Style() = default;
  /// Uses colour if the descriptor is such a terminal and NO_COLOR is empty.
  explicit Style(int fd);

  [[nodiscard]] std::string strong(std::string_view text) const { return paint("1", text); }
  [[nodiscard]] std::string faint(std::string_view text) const { return paint("2", text); }
  [[nodiscard]] std::string bad(std::string_view text) const { return paint("1;31", text); }
  [[nodiscard]] std::string good(std::string_view text) const { return paint("32", text); }
  [[nodiscard]] std::string warning(std::string_view text) const { return paint("33", text); }
  [[nodiscard]] std::string chart(std::string_view text) const { return paint("36", text); }

 private:
  [[nodiscard]] std::string paint(std::string_view code, std::string_view text) const;

  bool colour_ = false;
};

/// Prints "memtally: message" on stderr, with any control characters escaped.
void tell(std::string_view message);
/// Throws if the text cannot be written.
void print_result(std::string_view text);

}  // namespace memtally
