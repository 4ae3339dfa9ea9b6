// The causes of growth, the state at a refusal, and what cannot be judged.
#include "tests/support/workspace.hpp"

namespace {

Json growing_in(Workspace& here) { return here.json({"leaks", "app.db"}).at("growing"); }

}  // namespace

TEST_CASE("streams and events that are never destroyed are named with their lines", "[both]") {
  Workspace here;
  const Outcome outcome = here.record_cleanly(scenario({"handles_pile_up"}));
  const Json growing = growing_in(here);
  REQUIRE(growing.size() == 2);
  for (const Json& site : growing) {
    CHECK(site["cause"] == "objects");
    CHECK(site["count"] == 200);
    CHECK(site["stack"][0]["line"] == outcome.marked_line(site["holder"]));
  }
  CHECK(growing[0]["bytes"] > 50 * mib);
  const Json device = here.only_device();
  CHECK(device["steps"]["count"] == 200);
  CHECK(device["events"]["count"] == 400);
  CHECK(device["events"]["live_at_end_count"] == 200);
}

TEST_CASE("a leak that is spread over many stacks is put down to their line", "[both]") {
  Workspace here;
  const Outcome outcome = here.record_cleanly(scenario({"leak_from_many_stacks"}));
  const Json growing = growing_in(here);
  REQUIRE(growing.size() == 1);
  CHECK(growing[0]["stack"][0]["line"] == outcome.marked_line("lost"));
  CHECK(growing[0]["bytes"] == 60 * mib);
  CHECK(growing[0]["bytes_per_step"] == mib / 2);
}

TEST_CASE("requests that get larger in each step grow although each is freed", "[both]") {
  Workspace here;
  const Outcome outcome = here.record_cleanly(scenario({"ask_for_more_each_step"}));
  const Json growing = growing_in(here);
  REQUIRE(growing.size() == 1);
  CHECK(growing[0]["cause"] == "shapes");
  CHECK(growing[0]["stack"][0]["line"] == outcome.marked_line("larger"));
}

TEST_CASE("requests of random size grow only if they drift upwards") {
  // With each of these seeds, either the reserve or the smallest size to come rises several times by chance.
  const auto [seed, steps] = GENERATE(table<std::string, std::string>(
      {{"18", "12"}, {"29", "12"}, {"6", "40"}, {"12", "40"}, {"21", "200"}}));
  Workspace steady;
  steady.record_cleanly(script("tensors.py", {"request_sizes", seed, steps, "0"}), Way::run,
                        with_frameworks());
  CHECK(growing_in(steady) == Json::array());

  Workspace drifting;
  drifting.record_cleanly(script("tensors.py", {"request_sizes", seed, "200", "1"}), Way::run,
                          with_frameworks());
  CHECK(growing_in(drifting).at(0)["cause"] == "shapes");
}

TEST_CASE("growth that no call accounts for is unexplained") {
  Workspace here;
  here.record_cleanly(scenario({"grow_unseen"}));
  const Json growing = growing_in(here);
  REQUIRE(growing.size() == 1);
  CHECK(growing[0]["cause"] == "unexplained");
  CHECK(growing[0]["layer"] == "footprint");
  CHECK(growing[0]["bytes"] > 500 * mib);
}

TEST_CASE("a refusal shows what was held and growing then and fails the check", "[both][alone]") {
  const std::string max_size = GENERATE("1G", "1B");
  Workspace here;
  const Outcome outcome =
      here.record(scenario({"leak_until_refused"}), Way::run, {{"MEMTALLY_MAX_SIZE", max_size}});
  const int line = outcome.marked_line("kept");
  const Json failure = here.only_device()["failures"].at(0);
  REQUIRE(failure["held_by"]["sites"].size() == 1);
  CHECK(failure["held_by"]["sites"][0]["stack"][0]["line"] == line);
  CHECK(failure["held_by"]["sites"][0]["count"] >= 39);
  CHECK(failure["growing"].at(0)["stack"][0]["line"] == line);
  CHECK_THAT(here.text_report(),
             contains("It ran out because verdicts.cpp:" + std::to_string(line) + " keeps"));

  const Outcome check = here.memtally({"check", "--json", "--max-peak", "1TiB", "app.db"});
  CHECK(check.status == 1);
  CHECK(Json::parse(check.out)["out_of_memory"].size() == 1);
}

TEST_CASE("a run that is too short is not said to be free of growth", "[both]") {
  Workspace here;
  here.record_cleanly(scenario({"tiny"}));
  for (const Words& command : {Words{"report"}, Words{"leaks"}, Words{"check", "--no-growth"}}) {
    const Outcome outcome = here.memtally(command + Words{"app.db"});
    CHECK(outcome.status == 0);
    CHECK_THAT(outcome.out, contains("too short") && !contains("othing keeps growing"));
  }
  CHECK(here.json({"check", "--no-growth", "app.db"})["warnings"].size() == 1);
}

TEST_CASE("a cache whose blocks cannot be seen is not said to be free of growth") {
  Workspace here;
  here.record_cleanly(script("tensors.py", {"steps"}), Way::run,
                      with_frameworks({{"FAKE_TORCH", "without_hook"}}));
  CHECK_THAT(here.memtally({"leaks", "app.db"}).out,
             contains("cache of PyTorch cannot be seen") && !contains("Nothing keeps"));
}

TEST_CASE("what Python's shutdown frees is live at the end and not idle", "[both]") {
  Workspace here;
  const Outcome outcome =
      here.record_cleanly(script("tensors.py", {"keep_to_the_end"}), Way::run, with_frameworks());
  const Json in_use = here.only_device()["in_use"];
  CHECK(in_use["live_at_end_bytes"] == 64 * mib);
  CHECK(in_use["idle"]["peak_bytes"] <= 20 * mib);
  const Outcome check = here.memtally({"check", "--no-leftovers", "app.db"});
  CHECK(check.status == 1);
  CHECK_THAT(check.out, contains("tensors.py:" + std::to_string(outcome.marked_line("kept"))));
}

TEST_CASE("a free during the shutdown counts if the program allocates again", "[both]") {
  Workspace here;
  here.record_cleanly(script("tensors.py", {"allocate_at_exit"}), Way::run, with_frameworks());
  CHECK(figures_of(here.only_device()["in_use"]) == Figures{64 * mib, 96 * mib, 2, 32 * mib});
}

TEST_CASE("memory that another process has mapped is said to be held by it", "[both]") {
  Workspace here;
  const std::string program = kit("bin/scenarios");
  const Outcome outcome =
      here.record_cleanly({"sh", "-c", program + " borrow & " + program + " lend_and_free; wait"});
  Json processes = here.report()["processes"];
  if (processes[0]["devices"][0]["mapped_by"].empty()) std::swap(processes[0], processes[1]);
  const Json held = processes[0]["devices"][0]["mapped_by"].at(0);
  CHECK(held["pid"] == processes[1]["pid"]);
  CHECK(held["freed_bytes"] == 6 * mib);
  CHECK(held["stack"][0]["line"] == outcome.marked_line("lent"));
  CHECK_THAT(here.text_report(), contains("mapped by scenarios (pid " + held["pid"].dump()));
}

TEST_CASE("a launcher is not counted among the processes", "[both]") {
  Workspace here;
  const std::string program = kit("bin/scenarios");
  here.record_cleanly({"sh", "-c", program + " count_gpus; " + program + " tiny; " + program + " tiny"});
  CHECK_THAT(here.text_report(),
             contains("2 processes used CUDA") && contains("but used no GPU") && contains("in use"));
  CHECK(here.report()["processes"][0]["launcher"] == true);
}

TEST_CASE("a probe that is expected to fail is no problem", "[both]") {
  Workspace here;
  here.record_cleanly(scenario({"probe_for_fabric"}));
  CHECK(here.only_device()["failures"].empty());
  CHECK_THAT(here.text_report(), !contains("refused"));
  if (!on_gpu()) CHECK(here.only_process()["probes"].at(0)["error"] == "CUDA_ERROR_NOT_PERMITTED");
}

TEST_CASE("check finds the blocks that were never freed unless they are suppressed") {
  Workspace here;
  here.record_cleanly(scenario({"acts"}));
  const Outcome outcome = here.memtally({"check", "--json", "--no-leftovers", "app.db"});
  CHECK(outcome.status == 1);
  CHECK(Json::parse(outcome.out)["leftovers"].at(0)["bytes"] == 8 * mib);
  here.write("known", "growth.cpp\n");
  CHECK(here.json({"check", "--no-leftovers", "--suppressions", "known", "app.db"})["result"] == "passed");
  // A program that was killed had no chance to free anything.
  CHECK(here.sql("UPDATE Process SET ended = 'cut_short'").empty());
  CHECK(here.memtally({"check", "--no-leftovers", "app.db"}).status == 3);
}

TEST_CASE("check holds a run to its baseline") {
  Workspace here;
  here.record_cleanly(scenario({"hold", "100"}));
  std::filesystem::rename(here.path("app.db"), here.path("before.db"));
  here.record_cleanly(scenario({"hold", "110"}));
  const auto check = [&](const std::string& increase) {
    return here.memtally({"check", "--baseline", "before.db", "--max-increase", increase, "app.db"});
  };
  for (const char* enough : {"10%", " 10 % ", "+12.5%", "10MiB", "1 GB"}) CHECK(check(enough).status == 0);
  for (const char* too_little : {"9.9%", "0", "9MiB"}) CHECK(check(too_little).status == 1);
  for (const char* unclear : {"5", "0.05", "5,5%", "-5%", "%", "nan%", "much"}) {
    INFO(unclear);
    CHECK(check(unclear).status == 2);
    CHECK(check(unclear).error_lines() == 1);
  }
  CHECK_THAT(check("5%").out, contains("+10.0 MiB") && contains("it rose most at"));
  CHECK(here.memtally({"check", "--baseline", "before.db", "app.db"}).status == 2);
  CHECK(here.sql("UPDATE Process SET ended = 'cut_short'", "before.db").empty());
  CHECK(check("50%").status == 3);
}

TEST_CASE("diff leads with the layer that changed most") {
  Workspace here;
  here.record_cleanly(scenario({"tiny"}));
  std::filesystem::rename(here.path("app.db"), here.path("before.db"));
  here.record_cleanly(scenario({"handles_pile_up"}));
  CHECK(here.memtally({"diff", "before.db", "app.db"}).out.starts_with("The peak footprint rose by"));
}
