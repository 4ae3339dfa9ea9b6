// The manual, the example and the recordings of released formats stay true.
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

TEST_CASE("the example gives the same figures on the fake as it did on a GPU") {
  Workspace here;
  here.record_cleanly({kit("bin/spike")});
  const Json fake = here.only_device();
  fs::copy(source / "examples/spike.db", here.path("real.db"));
  const Json real = here.report({"real.db"})["processes"][0]["devices"][0];
  CHECK(figures_of(fake["allocated"]) == figures_of(real["allocated"]));
  CHECK(fake["launches"] == real["launches"]);
  CHECK(fake["allocated"]["peak_sites"][0]["stack"][1]["line"] ==
        real["allocated"]["peak_sites"][0]["stack"][1]["line"]);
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
    CHECK_THAT(manual, contains("`" + name + "`"));
  }
}

TEST_CASE("recordings of format 1 open whole") {
  Workspace here;
  fs::copy(source / "tests/formats/1", here.path());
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
