#include <set>
#include <sstream>

#include "tests/support/workspace.hpp"

TEST_CASE("the views lead with the same frame as the command") {
  const std::string example = GENERATE("leak", "spike", "train", "out_of_memory");
  Workspace here;
  std::filesystem::copy(SOURCE_FOLDER "/examples/" + example + ".db", here.path("old.db"));
  // A file keeps the views of the release that made it, and a merge makes a new file.
  REQUIRE(here.memtally({"merge", "-o", "app.db", "old.db"}).status == 0);
  const std::string csv = here.memtally({"export", "--format", "csv", "-o", "-", "app.db"}).out;
  std::set<std::string> exported;
  std::istringstream rows(csv);
  for (std::string row; std::getline(rows, row);) exported.insert(row.substr(row.find(",0x") + 1));

  const Words blocks = here.sql(
      "SELECT address || ',' || bytes || ',|,' || file || ',' || line || ',' FROM "
      "(SELECT address, bytes, file, line FROM allocations UNION SELECT address, bytes, file, line FROM "
      "blocks_in_use) "
      "WHERE file IS NOT NULL");
  REQUIRE(!blocks.empty());
  for (const std::string& block : blocks) {
    const std::string start = block.substr(0, block.find('|'));
    const std::string place = block.substr(start.size() + 1);
    bool is_exported = false;
    for (auto row = exported.lower_bound(start); row != exported.end() && row->starts_with(start); ++row)
      is_exported |= row->find(place) != std::string::npos;
    INFO(block);
    REQUIRE(is_exported);
  }
}

TEST_CASE("the views pass over a library's frames to the user's own") {
  Workspace here;
  here.record_cleanly(scenario({"tiny"}));
  const std::string leading =
      "SELECT depth FROM leading_frames JOIN Site USING (stack) WHERE totalBytes = 32";
  Browser browser(here.path("app.db"));
  REQUIRE(browser.query(leading) == Words{"0"});
  browser.query(
      "UPDATE Symbol SET function = 'void thrust::fill<int>' WHERE function IN "
      "(SELECT function FROM leading_frames JOIN Site USING (stack) WHERE totalBytes = 32)");
  CHECK(browser.query(leading) != Words{"0"});
}

TEST_CASE("text and JSON and the views and the profiles have the same sites") {
  Workspace here;
  REQUIRE(here.memtally({"merge", "-o", "app.db", SOURCE_FOLDER "/examples/train.db"}).status == 0);
  const std::string text = here.memtally({"report", "--top", "1000", "app.db"}).out;
  const std::string folded = here.memtally({"export", "--format", "folded", "-o", "-", "app.db"}).out;
  const Json sites = here.only_device()["in_use"]["peak_sites"];
  Words from_json;
  std::size_t place = text.find("in use on GPU 0, at");
  for (const Json& site : sites) {
    const std::string location = site["location"];
    INFO(location);
    from_json.push_back(location + "|" + site["bytes"].dump());
    CHECK_THAT(folded, contains(location + " " + site["bytes"].dump() + "\n"));
    place = text.find(" " + location + "\n", place + 1);
    REQUIRE(place != std::string::npos);
  }
  Words from_view =
      here.sql("SELECT location, bytes_at_peak FROM sites WHERE layer = 'in_use' AND bytes_at_peak > 0");
  std::ranges::sort(from_json);
  std::ranges::sort(from_view);
  CHECK(from_view == from_json);
  CHECK_THAT(text, contains("backward pass, in") && contains("for a cuBLAS workspace"));
}
