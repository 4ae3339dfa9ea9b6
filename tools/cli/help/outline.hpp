// What --help says, as data. The man page and the completions are made from it, and so cannot drift.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

namespace memtally {

struct OptionOutline {
  /// These are spelled as they are typed, with the short one first. A positional argument has none.
  std::vector<std::string> names;
  /// The placeholder for its value, as in FILE or peak|total. It is empty for a flag.
  std::string value;
  std::string description;
  bool required = false;
  bool repeats = false;

  [[nodiscard]] bool is_positional() const { return names.empty(); }
  [[nodiscard]] bool takes_program() const { return value == "PROGRAM"; }
  [[nodiscard]] bool takes_file() const {
    return value == "FILE" || value == "OUT" || value == "BEFORE" || value == "AFTER";
  }
  [[nodiscard]] bool takes_choice() const { return value.find('|') != std::string::npos; }
  /// Returns the choices with spaces between them.
  [[nodiscard]] std::string choices() const {
    std::string words = value;
    std::ranges::replace(words, '|', ' ');
    return words;
  }
};

struct CommandOutline {
  std::string name;
  std::string description;
  /// This is made of paragraphs. A line that ends in a colon is the heading of the indented lines below it,
  /// in which two spaces separate a term from its meaning.
  std::string footer;
  std::vector<OptionOutline> options;
};

struct Outline {
  CommandOutline program;
  std::vector<CommandOutline> commands;
};

std::string man_page(const Outline& outline);
std::string bash_completion(const Outline& outline);
std::string zsh_completion(const Outline& outline);

}  // namespace memtally
