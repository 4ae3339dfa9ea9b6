// The manual, the example and the recordings of released formats stay true.
#include <algorithm>

#include "tests/support/workspace.hpp"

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

}  // namespace

TEST_CASE("the README shows the report on the recording in examples") {
  Workspace here;
  fs::copy(source / "examples/spike.db", here.path("app.db"));
  const std::string before = here.read("app.db");
  CHECK(code_blocks(here.read(source / "README.md"), "text").at(0) ==
        here.memtally({"report", "app.db"}).out);
  CHECK(here.read("app.db") == before);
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
  const Words queries = code_blocks(here.read(source / "docs/schema.md"), "sql");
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
  fs::copy(source / "tests/formats" / GENERATE("1", "2"), here.path());
  for (const std::string name : {"job", "killed"}) {
    // Later releases may add keys, but all that was there must stay.
    const Json then = Json::parse(here.read(name + ".json")).flatten();
    const Json today = here.report({name + ".db"}).flatten();
    for (const auto& entry : then.items()) {
      INFO(name << entry.key());
      if (!entry.value().is_null()) CHECK(today.value(entry.key(), Json()) == entry.value());
    }
  }
}
