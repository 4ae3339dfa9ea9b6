// Inputs whose cost could outgrow the job. These check counts, sizes and memory; bench/on_fake.py has the
// times.
#include "tests/support/workspace.hpp"

namespace {

/// The most memory that a command of memtally takes, in MiB. Its output is thrown away.
int peak_mib_of(Workspace& here, const Words& arguments) {
  const char* measure =
      "import resource, subprocess, sys\n"
      "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)\n"
      "print('mib', resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10)";
  const Outcome outcome = here.run(Words{"python3", "-c", measure, memtally_path()} + arguments);
  REQUIRE(outcome.status == 0);
  return outcome.marked_line("mib");
}

std::uint64_t refusals_in(const Json& failures) {
  std::uint64_t count = 0;
  for (const Json& failure : failures) count += failure["count"].get<std::uint64_t>();
  return count;
}

}  // namespace

TEST_CASE("JSON of many sites takes no more memory than JSON of one") {
  Workspace here;
  here.record_cleanly(scenario({"live_stacks", "5000", "512"}), Way::run, {{"MEMTALLY_OUTPUT", "other.db"}});
  here.record_cleanly(scenario({"live_stacks", "5000", "1024"}));
  // Each of these writes over 20 MiB.
  for (const Words& command :
       {Words{"report", "app.db"}, Words{"leaks", "app.db"}, Words{"diff", "other.db", "app.db"}}) {
    INFO(command.front());
    CHECK(peak_mib_of(here, command + Words{"--json"}) <=
          peak_mib_of(here, command + Words{"--json", "--top", "1"}) + 5);
  }
}

TEST_CASE("JSON that is written in pieces is laid out as if written whole") {
  Workspace here;
  here.record_cleanly(scenario({"live_stacks", "200", "512"}), Way::run, {{"MEMTALLY_OUTPUT", "other.db"}});
  here.record(script("tensors.py", {"fragment"}), Way::run, with_frameworks());
  for (const Words& command : {Words{"report", "app.db", "other.db"}, Words{"leaks", "other.db"},
                               Words{"diff", "other.db", "app.db"}}) {
    const std::string text = here.memtally(command + Words{"--json"}).out;
    const bool is_the_same = text == nlohmann::ordered_json::parse(text).dump(2, ' ', true) + "\n";
    CHECK(is_the_same);
  }
}

TEST_CASE("a flood of refusals is counted exactly in a bounded number of rows") {
  const std::string stacks = GENERATE("3", "1500");
  INFO(stacks << " stacks");
  Workspace here;
  const Environment card{{"FAKE_CUDA_SHARED", here.path()}};
  Job neighbour = here.start(scenario({"hold", "64", "ready", "go"}), card);
  here.wait_for("ready");
  REQUIRE(here.record(scenario({"many_refusals", "6000", stacks, "vary"}), Way::run, card).status == 1);

  const Json failures = here.only_device().at("failures");
  CHECK(refusals_in(failures) == 6000);
  CHECK(failures.size() <= 1001);
  const Json& last = failures.back();
  CHECK(last["fatal"] == true);
  CHECK(last["count"] == 1);
  CHECK(last["bytes"] == 48 * mib);
  // Every row still has its own parts and neighbours, which with the free memory add up to the card.
  CHECK(std::ranges::all_of(failures, [&](const Json& failure) {
    return failure["held_by"]["processes"].size() == 1 &&
           failure["held_by"]["other_bytes"] == last["held_by"]["other_bytes"];
  }));
  CHECK(here.sql("SELECT sum(count) FROM failures") == Words{"6000"});
  CHECK(here.sql("SELECT count(*) FROM Neighbour") == Words{std::to_string(failures.size())});
  CHECK(here.sql("SELECT count(DISTINCT moment) <= 1003 FROM FootprintPart") == Words{"1"});
  CHECK_THAT(here.text_report(), contains("ended out of memory") && contains("5,999 other requests refused"));
  CHECK_THAT(here.memtally({"top", "--once", "app.db"}).out, contains("6,000 requests refused"));

  REQUIRE(here.memtally({"merge", "-o", "merged.db", "app.db"}).status == 0);
  CHECK(here.report({"merged.db"})["processes"][0]["devices"][0]["failures"] == failures);
}

TEST_CASE("a flood of refusals by PyTorch counts each once, without its attempts") {
  Workspace here;
  REQUIRE(here.record(script("tensors.py", {"refused_often", "800"}), Way::run, with_frameworks()).status ==
          1);
  const Json failures = here.only_device().at("failures");
  CHECK(refusals_in(failures) == 800);
  CHECK(std::ranges::all_of(failures, [](const Json& failure) { return failure["cause"] == "device_full"; }));
  CHECK(failures.back()["fatal"] == true);
  CHECK(failures.size() < 300);
  CHECK(here.sql("SELECT count(*) FROM CacheAtFailure") == Words{std::to_string(failures.size())});
}

TEST_CASE("thousands of renamed functions are each gone and new") {
  Workspace here;
  here.record_cleanly(script("functions.py", {"old_", "2000", "512"}), Way::run,
                      {{"MEMTALLY_OUTPUT", "before.db"}});
  here.record_cleanly(script("functions.py", {"new_", "2000", "512"}));
  const Json difference = here.json({"diff", "before.db", "app.db"});
  std::map<std::string, int> statuses;
  for (const Json& site : difference["sites"]) ++statuses[site["status"]];
  CHECK(statuses == std::map<std::string, int>{{"gone", 2000}, {"new", 2000}});
}
