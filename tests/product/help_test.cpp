// The man page and the completions say what --help says, in the real man, bash and zsh.
#include <regex>
#include <set>

#include "schema/base/text.hpp"
#include "tests/support/help.hpp"

namespace {

using WordSet = std::set<std::string>;

/// Types each line into an interactive shell, where ^A inserts all completions and memtally prints its
/// arguments.
std::vector<WordSet> completions(const std::string& shell, const Words& lines, bool is_installed = true) {
  Workspace here;
  here.write("a file.db", "");
  const std::string share = kit("prefix/share");
  const std::string from_command = "source <(" + memtally_path() + " completion " + shell + ")";
  std::string keys =
      shell == "bash"
          ? (is_installed ? "source " + share + "/bash-completion/completions/memtally" : from_command) +
                "; bind '\"\\C-a\": insert-completions'\n"
          : (is_installed ? "fpath+=" + share + "/zsh/site-functions; " : "") +
                "autoload compinit; compinit -u -D; " + (is_installed ? "" : from_command + "; ") +
                "zle -C all complete-word _generic; bindkey ^A all; zstyle ':completion:all:*' insert true; "
                "zstyle ':completion:all::::' completer _all_matches _complete\n";
  keys += "memtally() { printf '%s|' \"$@\" >>../answers; echo >>../answers; }\n";
  for (const std::string& line : lines) keys += "memtally " + line + "\x01\n";
  here.write("../keys", keys + "exit\n");
  const std::string start = shell == "bash" ? "bash --norc -i" : "zsh -f -i";
  const Outcome outcome =
      here.run({"sh", "-c", "script -qec '" + start + "' /dev/null <../keys"}, {{"TERM", "vt100"}});

  std::vector<WordSet> answers;
  std::istringstream printed(here.read("../answers"));
  for (std::string line; std::getline(printed, line);) {
    std::istringstream words(line);
    answers.emplace_back();
    for (std::string word; std::getline(words, word, '|');) answers.back().insert(word);
  }
  INFO(outcome.out);
  REQUIRE(answers.size() == lines.size());
  return answers;
}

std::string squeezed(const std::string& text) { return std::regex_replace(text, std::regex("\\s+"), " "); }

}  // namespace

TEST_CASE("each shell completes every command and option of --help and no other") {
  const std::string shell = GENERATE("bash", "zsh");
  Words lines{""};
  std::vector<WordSet> expected{{}};
  for (const auto& [command, help] : help_by_command()) {
    lines.push_back(command + " -");
    expected.push_back(options_in(help));
    if (command.empty()) continue;
    expected.back().insert(command);
    expected.front().insert(command);
  }
  CHECK(expected.front().size() > 8);
  auto answers = completions(shell, lines, GENERATE(true, false));
  for (std::size_t i = 0; i < lines.size(); ++i) {
    // To zsh, - is also a command that run could start.
    answers[i].erase("-");
    CHECK(answers[i] == expected[i]);
  }
}

TEST_CASE("each shell completes values and files and the program") {
  const std::string shell = GENERATE("bash", "zsh");
  const std::map<std::string, WordSet> cases{
      {"export --format p", {"export", "--format", "perfetto", "pprof"}},
      {"export --layer=in_", {"export", "--layer=in_use"}},
      {"completion ", {"completion", "bash", "zsh"}},
      {"report a", {"report", "a file.db"}},
      {"report --from 1:30 a", {"report", "--from", "1:30", "a file.db"}},
      {"report --top=3 a", {"report", "--top=3", "a file.db"}},
      {"report --top a", {"report", "--top", "a"}},
      {"diff x a", {"diff", "x", "a file.db"}},
      {"run -o a", {"run", "-o", "a file.db"}},
      {"run -o x -- patchel", {"run", "-o", "x", "--", "patchelf"}},
      {"run -q patchel", {"run", "-q", "patchelf"}},
      {"run -- ./app a", {"run", "--", "./app", "a file.db"}},
      {"run ./app --kernel-t", {"run", "./app", "--kernel-t"}}};
  Words lines;
  for (const auto& each : cases) lines.push_back(each.first);
  const auto answers = completions(shell, lines);
  for (std::size_t i = 0; i < lines.size(); ++i) {
    INFO(shell << ": " << lines[i]);
    CHECK(answers[i] == cases.at(lines[i]));
  }
}

TEST_CASE("the installed man page shows all that --help says") {
  Workspace here;
  const std::string page = kit("prefix/share/man/man1/memtally.1");
  const Outcome shown = here.run({"groff", "-man", "-ww", "-Tascii", "-P-cbou", page});
  CHECK(shown.err.empty());
  const std::string text = squeezed(shown.out);
  for (const auto& [command, help] : help_by_command()) {
    const std::size_t start = command.empty() ? 0 : text.find("memtally " + command, text.find(" COMMANDS "));
    REQUIRE(start != std::string::npos);
    std::istringstream lines(help);
    // What is left is CLI11's own layout, the headings, and the entry on --help itself.
    const std::regex layout("^Usage: .*|^\\S.*:$|.*--help .*|^  (-\\S+|[A-Z]+ )[^ ]*( \\S+)*?(  |$)");
    for (std::string line; std::getline(lines, line);) {
      const std::string said(memtally::trimmed(squeezed(std::regex_replace(line, layout, ""))));
      const bool lists_command =
          command.empty() && help_by_command().contains(said.substr(0, said.find(' ')));
      INFO(command << ": " << line);
      CHECK((lists_command || text.find(said) != std::string::npos));
    }
    for (const std::string& option : options_in(help))
      CHECK((option.ends_with("-h") || option == "--help" || text.find(option, start) != std::string::npos));
  }
}

TEST_CASE("--library names the library that run uses") {
  CHECK(Workspace().memtally({"--library"}).out == library_path() + "\n");
}
