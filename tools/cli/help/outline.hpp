// What --help says, as data. The man page and the completions are made from it, and so cannot drift.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

namespace memtally {

struct OptionOutline {
  /// As they are typed, the short one first. None for a positional argument.
  std::vector<std::string> names;
  /// What stands for its value, as in FILE or peak|total. Empty for a flag.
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
  /// With spaces between them.
  [[nodiscard]] std::string choices() const {
    std::string words = value;
    std::ranges::replace(words, '|', ' ');
    return words;
  }
};

struct CommandOutline {
  std::string name;
  std::string description;
  /// Paragraphs. A line that ends in a colon heads the indented ones below it, in which two spaces part a
  /// term from its meaning.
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
