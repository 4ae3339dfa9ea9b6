// leaks and check.
#include "tests/support/workspace.hpp"

namespace {

Json leaks(Workspace& here, const Words& arguments = {}) {
  return here.json(Words{"leaks", "app.db"} + arguments);
}

int status_of_check(Workspace& here, const Words& arguments) {
  return here.memtally(Words{"check", "app.db"} + arguments).status;
}

}  // namespace

TEST_CASE("leaks names the two lines that grow and no healthy one", "[both]") {
  const int pause = GENERATE(0, 10);
  Workspace here;
  const Outcome outcome = here.record_cleanly(scenario({"leak", std::to_string(pause)}));
  const Json found = leaks(here);
  const Json& growing = found.at("growing");
  REQUIRE(growing.size() == 2);
  CHECK(growing[0]["stack"][0]["line"] == outcome.marked_line("hoarded"));
  CHECK(growing[0]["bytes"] == 25 * mib);
  CHECK(growing[0]["freed_at_end"] == true);
  CHECK(growing[1]["stack"][0]["line"] == outcome.marked_line("lost"));
  CHECK(growing[1]["bytes"] == 400 * kib);
  CHECK(growing[1]["count"] == 100);
  CHECK(found.at("live_at_end").size() == 4);

  // The rate is that of the rows, and the forecast follows from it.
  const double rate = std::stod(here.sql("SELECT 4096 * 1e9 * (count(*) - 1) / (max(start) - min(start)) "
                                         "FROM (SELECT start FROM CUPTI_ACTIVITY_KIND_MEMORY WHERE bytes = "
                                         "4096 AND memoryKind = 3 ORDER BY start LIMIT 55 OFFSET 30)")
                                    .at(0));
  if (pause != 0) CHECK(std::abs(growing[1]["bytes_per_second"].get<double>() / rate - 1) < 0.3);
  const Json device = here.only_device();
  const double room =
      device["capacity_bytes"].get<double>() - device["footprint"]["peak_bytes"].get<double>();
  CHECK(std::abs(growing[0]["seconds_until_full"].get<double>() *
                     (growing[0]["bytes_per_second"].get<double>() +
                      growing[1]["bytes_per_second"].get<double>()) /
                     room -
                 1) < 1e-6);
  CHECK(device["allocated"]["growing"].size() == 2);
  for (const char* command : {"leaks", "report"})
    CHECK_THAT(here.memtally({command, "app.db"}).out,
               contains("400.0 KiB in 100 blocks allocated on GPU 0\n") && contains("GPU 0 is full in"));
}

TEST_CASE("a program that only loads and caches has no leak", "[both]") {
  Workspace here;
  here.record_cleanly(scenario({"leak", "0", "mended"}));
  CHECK(leaks(here)["growing"].empty());
  CHECK(status_of_check(here, {"--no-growth"}) == 0);
}

TEST_CASE("growth is found in each process of a job and past the size limit") {
  Workspace here;
  const std::string one = kit("bin/scenarios") + " leak 0";
  here.record_cleanly({"sh", "-c", one + " & " + one + " mended & " + one + "; wait"}, Way::run,
                      {{"MEMTALLY_MAX_SIZE", "1B"}});
  CHECK(leaks(here)["growing"].size() == 4);
  CHECK_THAT(here.memtally({"leaks", "app.db"}).out,
             contains("800.0 KiB in 200 blocks allocated on GPU 0, in 2 processes"));
}

TEST_CASE("graphs and modules that pile up count", "[both]") {
  Workspace here;
  const Outcome outcome = here.record_cleanly(scenario({"objects_pile_up"}));
  Json by_layer;
  const Json found = leaks(here);
  for (const Json& site : found["growing"]) by_layer[site["layer"].get<std::string>()].push_back(site);
  REQUIRE(by_layer["graphs"].size() == 1);
  REQUIRE(by_layer["modules"].size() == 1);
  CHECK(by_layer["graphs"][0]["stack"][0]["line"] == outcome.marked_line("graph"));
  CHECK(by_layer["graphs"][0]["count"] == 40);
  CHECK(by_layer["modules"][0]["count"] == 40);
  CHECK_THAT(here.memtally({"leaks", "app.db"}).out,
             contains("40 instantiated graphs") && contains("40 loaded modules"));
}

TEST_CASE("with a framework the blame goes to the tensors that stay", "[both]") {
  Workspace here;
  const Outcome outcome = here.record_cleanly(script("tensors.py", {"leak"}), Way::run, with_frameworks());
  const Json growing = leaks(here)["growing"];
  REQUIRE(growing.size() == 1);
  CHECK(growing[0]["layer"] == "in_use");
  CHECK(growing[0]["bytes"] == 640 * mib);
  CHECK_THAT(here.memtally({"leaks", "app.db"}).out,
             contains("tensors.py:" + std::to_string(outcome.marked_line("kept")) + " in leak"));
}

TEST_CASE("suppressions hide a site and say what they hid") {
  Workspace here;
  const std::string lost = std::to_string(here.record_cleanly(scenario({"leak", "0"})).marked_line("lost"));
  here.write("known", "\xEF\xBB\xBF# As Windows saves it\r\n\r\nleak: gro*.cpp:" + lost +
                          " \r\ngrowth.cpp:" + lost.substr(0, 1) + "\r\n^[unused]$");
  const Json found = leaks(here, {"--suppressions", "known"});
  REQUIRE(found["growing"].size() == 1);
  CHECK(found["growing"][0]["bytes"] == 25 * mib);
  CHECK(found["suppressions"][0] ==
        Json{{"pattern", "gro*.cpp:" + lost}, {"sites", 1}, {"bytes", 400 * kib}});
  CHECK(found["suppressions"][1]["sites"] == 0);
  CHECK(status_of_check(here, {"--no-growth", "--suppressions", "known"}) == 1);
  here.write("known", "^growth.cpp$  # All of it.\n");
  CHECK(status_of_check(here, {"--no-growth", "--suppressions", "known"}) == 0);
  CHECK_THAT(here.memtally({"leaks", "--suppressions", "absent", "app.db"}).err,
             contains("cannot read absent"));
}

TEST_CASE("suppressions are read as editors save them and one that hides nothing gets a hint") {
  Workspace here;
  here.record_cleanly(scenario({"leak", "0"}));
  std::string little_endian = "\xFF\xFE";
  std::string big_endian = "\xFE\xFF";
  for (const char letter : std::string("# Known\r\ngrowth.cpp\r\n")) {
    little_endian += {letter, '\0'};
    big_endian += {'\0', letter};
  }
  for (const std::string& text :
       Words{"growth.cpp\t# Known\n", "# Known\rgrowth.cpp\r", little_endian, big_endian}) {
    here.write("known", text);
    CHECK(status_of_check(here, {"--no-growth", "--suppressions", "known"}) == 0);
  }
  here.write("known", little_endian.substr(2));
  CHECK_THAT(here.memtally({"leaks", "--suppressions", "known", "app.db"}).err, contains("as UTF-8"));

  here.write("known", "\n\"growth.cpp\"\n");
  const auto has_hint = contains("known:2: '\"growth.cpp\"' hid nothing. Write it without quotes");
  CHECK_THAT(here.memtally({"leaks", "--suppressions", "known", "app.db"}).out, has_hint);
  CHECK_THAT(here.memtally({"check", "--no-growth", "--suppressions", "known", "app.db"}).err, has_hint);
}

TEST_CASE("check holds a run to limits as people type them") {
  Workspace here;
  here.record_cleanly(scenario({"acts"}));
  for (const char* enough : {"108MiB", "108 mib", "108M", "0.2 GB", "8G", "113246208"})
    CHECK(status_of_check(here, {"--max-peak", enough}) == 0);
  for (const char* too_little : {"108MB", "113246207", "0"})
    CHECK(status_of_check(here, {"--max-peak", too_little}) == 1);
  for (const char* unclear : {"1,5G", "1.5", "lots", "-1G", ""}) {
    const Outcome outcome = here.memtally({"check", "--max-peak", unclear, "app.db"});
    CHECK(outcome.status == 2);
    CHECK(outcome.error_lines() == 1);
  }
  CHECK_THAT(here.memtally({"check", "--max-peak", "8", "app.db"}).err, contains("means bytes"));
  CHECK(status_of_check(here, {}) == 2);
  CHECK(status_of_check(here, {"--max-footprint", "108MiB"}) == 1);
  CHECK(status_of_check(here, {"--max-footprint", "1GiB", "--range", "second", "--max-peak", "28MiB"}) == 0);
}

TEST_CASE("check cannot judge what was not measured but a limit that is exceeded comes first") {
  Workspace here;
  here.record_cleanly(scenario({"acts"}));
  CHECK(status_of_check(here, {"--max-in-use", "1GiB"}) == 3);
  CHECK(status_of_check(here, {"--max-in-use", "1GiB", "--max-peak", "1MiB"}) == 1);
  const std::string damage = GENERATE("ended = 'cut_short'", "lostEvents = 1");
  CHECK(here.sql("UPDATE Process SET " + damage).empty());
  CHECK(status_of_check(here, {"--max-peak", "1GiB"}) == 3);
  CHECK(status_of_check(here, {"--no-growth"}) == 3);
  CHECK(status_of_check(here, {"--max-peak", "1MiB"}) == 1);
}

TEST_CASE("a range does not clear a leak that happens outside it") {
  Workspace here;
  const std::string recording = SOURCE_FOLDER "/examples/train_leak.db";
  CHECK_THAT(here.memtally({"check", "--no-growth", "--range", "forward", recording}).out,
             contains("the run has growth outside these ranges") && !contains("nothing keeps growing"));
}

TEST_CASE("a quick loop that keeps what it computes is no loading even if the exit is slow") {
  Workspace here;
  here.record_cleanly(scenario({"leak_and_linger"}));
  CHECK(here.json({"leaks", "app.db"}).at("growing").at(0)["bytes_per_step"] == 4 * mib);
}
