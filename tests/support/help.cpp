#include "tests/support/help.hpp"

#include <sstream>

namespace {

/// The first word of each entry under a heading.
Words entries_under(const std::string& heading, const std::string& help) {
  std::istringstream lines(help.substr(help.find("\n" + heading + ":\n") + heading.size() + 3));
  Words entries;
  for (std::string line; std::getline(lines, line) && !line.empty();) {
    if (line.size() > 2 && line[2] != ' ') entries.push_back(line.substr(2, line.find(' ', 2) - 2));
  }
  return entries;
}

}  // namespace

const std::map<std::string, std::string>& help_by_command() {
  static const auto all = [] {
    Workspace here;
    std::map<std::string, std::string> helps{{"", here.memtally({"--help"}).out}};
    for (const std::string& command : entries_under("Subcommands", helps[""]))
      helps[command] = here.memtally({command, "--help"}).out;
    return helps;
  }();
  return all;
}

std::set<std::string> options_in(const std::string& help) {
  std::set<std::string> options;
  for (const std::string& entry : entries_under("Options", help)) {
    std::istringstream spellings(entry);
    for (std::string name; std::getline(spellings, name, ',');) options.insert(name);
  }
  return options;
}
