// The manual, the example and the recordings of released formats stay true.
#include <algorithm>
#include <regex>

#include "schema/base/text.hpp"
#include "tests/support/help.hpp"

namespace fs = std::filesystem;

namespace {

const Path source = SOURCE_FOLDER;

Words code_blocks(const std::string& text, const std::string& language) {
  const std::string opening = "```" + language + "\n";
  Words blocks;
  for (std::size_t at = 0; (at = text.find(opening, at)) != std::string::npos;) {
    at += opening.size();
    blocks.push_back(text.substr(at, text.find("```", at) - at));
  }
  return blocks;
}

/// The text of each page, by its path.
std::map<Path, std::string> manual_pages(const Path& root = source) {
  const Workspace reader;
  std::map<Path, std::string> pages{{root / "README.md", reader.read(root / "README.md")}};
  for (const auto& entry : fs::directory_iterator(root / "docs")) {
    if (entry.path().extension() == ".md") pages[entry.path()] = reader.read(entry.path());
  }
  return pages;
}

/// What the first group of each match holds.
Words all_matches(const std::string& text, const std::string& pattern) {
  const std::regex expression(pattern);
  return {std::sregex_token_iterator(text.begin(), text.end(), expression, 1), std::sregex_token_iterator()};
}

/// With the examples, a program named app, and memtally on the PATH.
Outcome run_as_reader(const std::string& commands) {
  Workspace here;
  fs::copy(source / "examples", here.path("examples"));
  fs::copy(kit("bin/spike"), here.path("app"));
  Outcome outcome = here.run({"bash", "-ec", "PATH=" + kit("prefix/bin") + ":$PATH\n" + commands});
  CHECK(here.read("examples/spike.db") == here.read(source / "examples/spike.db"));
  return outcome;
}

}  // namespace

TEST_CASE("the manual's commands succeed and print what it shows") {
  std::size_t count = 0;
  for (const auto& [page, text] : manual_pages()) {
    // Those need the packages, so tests/portability/packages.sh runs them.
    if (page.filename() == "install.md") continue;
    for (const std::string& block : code_blocks(text, "sh")) {
      const Outcome outcome = run_as_reader(block);
      INFO(block << outcome.err);
      CHECK(outcome.status == 0);
      CHECK(outcome.err.find("memtally: ") == std::string::npos);
      ++count;
    }
    for (const std::string& block : code_blocks(text, "console")) {
      const std::size_t end = block.find('\n');
      CHECK(run_as_reader(block.substr(2, end - 2)).out == block.substr(end + 1));
      ++count;
    }
  }
  CHECK(count >= 10);
}

TEST_CASE("the manual and --help name the same options and variables") {
  std::string all;
  for (const auto& page : manual_pages()) all += page.second;
  for (const auto& [command, help] : help_by_command()) {
    const std::set<std::string> options = options_in(help);
    for (const std::string& option : options) {
      INFO("memtally " << command << " " << option);
      CHECK((option == "-h" || !all_matches(all, "[`\\[ ](" + option + ")[^-a-z]").empty()));
    }
    for (const std::string& use :
         all_matches(all, "memtally " + (command.empty() ? "" : command + " ") + "([-\\[][^`#\n]*)")) {
      for (const std::string& option :
           all_matches(" " + use.substr(0, use.find(" -- ")), "[ \\[](--?[a-z][-a-z]*)")) {
        INFO("memtally " << command << " " << use);
        CHECK(options.contains(option));
      }
    }
  }
  const auto variables_in = [](const std::string& text) {
    const Words names = all_matches(text, "(MEMTALLY_(?!TEST)[A-Z_]+)");
    return std::set(names.begin(), names.end());
  };
  CHECK(variables_in(all) == variables_in(help_by_command().at("")));
}

TEST_CASE("every link in the manual leads somewhere also when it is installed") {
  const auto pages = manual_pages(GENERATE(Path(source), Path(kit("prefix/share/doc/memtally"))));
  for (const auto& [page, text] : pages) {
    for (const std::string& link : all_matches(text, R"(\]\(([^)]+)\))")) {
      INFO(page << ": " << link);
      const std::size_t mark = link.find('#');
      const Path target = mark == 0 ? page : (page.parent_path() / link.substr(0, mark)).lexically_normal();
      REQUIRE(fs::exists(target));
      if (mark == std::string::npos) continue;
      Words anchors = all_matches(memtally::lower_case(pages.at(target)), "\n#+ (.*)");
      for (std::string& anchor : anchors) {
        std::erase_if(anchor,
                      [](char letter) { return std::string_view("`',?").find(letter) != std::string::npos; });
        std::ranges::replace(anchor, ' ', '-');
      }
      CHECK(std::ranges::count(anchors, link.substr(mark + 1)) == 1);
    }
  }
}

TEST_CASE("the examples give the same figures on the fake as they did on a GPU") {
  const std::string name = GENERATE("spike", "leak", "local_memory");
  Workspace here;
  here.record_cleanly({kit("bin/" + name)});
  const Json fake = here.only_device();
  fs::copy(source / "examples" / (name + ".db"), here.path("real.db"));
  const Json real = here.report({"real.db"})["processes"][0]["devices"][0];
  CHECK(figures_of(fake["allocated"]) == figures_of(real["allocated"]));
  CHECK(fake["launches"] == real["launches"]);
  CHECK(fake["footprint"]["parts"][0]["bytes"] == real["footprint"]["parts"][0]["bytes"]);
}

TEST_CASE("one command leads from each example's recording to its marked line") {
  const auto [command, recording, file, mark] =
      GENERATE(table<std::string, std::string, std::string, std::string>(
          {{"leaks", "leak.db", "leak.cpp", "// Leaks."},
           {"leaks", "train_leak.db", "train.py", "# Leaks."},
           {"report", "out_of_memory.db", "out_of_memory.py", "# Runs out."},
           {"report", "local_memory.db", "local_memory.cpp", "// Takes gigabytes."}}));
  Workspace here;
  fs::copy(source / "examples" / recording, here.path());
  const std::string text = here.read(source / "examples" / file);
  const auto line = 1 + std::ranges::count(text.substr(0, text.find(mark)), '\n');
  const std::string answer = here.memtally({command, recording}).out;
  CHECK_THAT(answer.substr(std::min(answer.find(" at " + file), answer.size()), 32),
             contains(" at " + file + ":" + std::to_string(line) + " "));
  if (command == "leaks") CHECK(here.json({"leaks", recording})["growing"].size() == 1);
}

TEST_CASE("a healthy training run has no leak") {
  Workspace here;
  fs::copy(source / "examples/train.db", here.path("app.db"));
  CHECK(here.only_device()["in_use"]["count"] > 1000);
  CHECK(here.memtally({"check", "--no-growth", "app.db"}).status == 0);
}

TEST_CASE("every query in the manual gives rows") {
  Workspace here;
  REQUIRE(
      here.record({"sh", "-c",
                   kit("bin/spike") + "; for s in refused statics; do " + kit("bin/scenarios") + " $s; done"},
                  Way::run, {{"MEMTALLY_KERNEL_TIMES", "1"}})
          .status == 0);
  Words queries;
  for (const auto& page : manual_pages()) queries = queries + code_blocks(page.second, "sql");
  CHECK(queries.size() >= 5);
  for (const std::string& query : queries) {
    INFO(query);
    CHECK(!here.sql(query).empty());
  }
}

TEST_CASE("the manual names every table and view") {
  Workspace here;
  here.record_cleanly(scenario({"nothing"}));
  const std::string manual = here.read(source / "docs/schema.md");
  for (const std::string& name : here.sql("SELECT name FROM sqlite_schema WHERE type IN ('table', 'view')")) {
    INFO(name);
    CHECK(manual.find("`" + name + "`") != std::string::npos);
  }
}

TEST_CASE("recordings of every format open whole") {
  Workspace here;
  fs::copy(source / "tests/formats" / GENERATE("1", "2", "3"), here.path());
  for (const std::string name : {"job", "killed"}) {
    // Later releases may add keys, but all that was there must stay.
    const Json then = Json::parse(here.read(name + ".json")).flatten();
    const Json today = here.report({name + ".db"}).flatten();
    for (const auto& entry : then.items()) {
      INFO(name << entry.key());
      // What grows is a verdict that later releases improve, and an idle peak of format 2 may be that of
      // Python's shutdown.
      if (entry.key().find("/growing/") != std::string::npos ||
          entry.key().find("/idle/peak") != std::string::npos)
        continue;
      if (!entry.value().is_null()) CHECK(today.value(entry.key(), Json()) == entry.value());
    }
  }
}
