// diff, top, and the report on a part of a run.
#include <cmath>

#include "tests/support/workspace.hpp"

namespace {

Json device_in(Workspace& here, const Words& filter) {
  return here.report(filter + Words{"app.db"})["processes"][0]["devices"][0];
}

/// Two scenarios, of which the neighbour is there for all of the other's run.
Words beside(const std::string& neighbour, const std::string& other) {
  const std::string program = kit("bin/scenarios") + " ";
  return {"sh", "-c",
          program + neighbour + " & until [ -e ready ]; do sleep 0.01; done; " + program + other +
              "; touch go; wait"};
}

Words on_terminal(const std::string& arguments, const std::string& keys = "") {
  return {"sh", "-c",
          "(" + keys + " sleep 60) | (script -qfec '" + memtally_path() + " " + arguments +
              "' screen; echo status $?; kill 0)"};
}

}  // namespace

TEST_CASE("diff finds the same sites in a program that was edited and rebuilt", "[both]") {
  Workspace here;
  here.record_cleanly({kit("bin/before_edit"), "edited"}, Way::run, {{"MEMTALLY_OUTPUT", "before.db"}});
  const Outcome outcome = here.record_cleanly({kit("bin/after_edit"), "edited"});
  const Json difference = here.json({"diff", "before.db", "app.db"});
  CHECK(difference["layers"][1]["layer"] == "allocated");
  CHECK(difference["layers"][1]["peak_bytes"] ==
        Json{{"before", 62 * mib}, {"after", 109 * mib}, {"change", 47 * mib}});
  CHECK(difference["libraries"].size() == 1);
  CHECK(difference["libraries"][0]["bytes"]["change"] == 47 * mib);
  CHECK(difference["parts"][0]["kind"] == "allocated");

  const Json& sites = difference["sites"];
  REQUIRE(sites.size() == 3);
  CHECK(sites[0]["stack"][0]["line"] == outcome.marked_line("larger"));
  CHECK(sites[0]["peak_bytes"]["before"] == 20 * mib);
  CHECK(sites[1]["stack"][0]["line"] == outcome.marked_line("new"));
  CHECK(sites[1]["status"] == "new");
  CHECK(sites[2]["status"] == "gone");
  CHECK_THAT(here.memtally({"diff", "before.db", "app.db"}).out,
             contains("The peak allocated rose by 47.0 MiB (+75.8%)") && contains("+44.0 MiB"));
}

TEST_CASE("two runs of one job do not differ wherever they were loaded") {
  Workspace here;
  const std::string job = kit("bin/scenarios") + " leak 0; python3 " + kit("scripts/tensors.py") + " steps";
  for (const char* name : {"one.db", "other.db"})
    here.record_cleanly({"sh", "-c", job}, Way::run, with_frameworks({{"MEMTALLY_OUTPUT", name}}));
  const Json difference = here.json({"diff", "one.db", "other.db"});
  CHECK(difference["layers"].size() == 3);
  for (const char* list : {"sites", "parts", "libraries", "processes"}) CHECK(difference.at(list).empty());
}

TEST_CASE("a run that could not be recorded is no saving and no proof against leaks") {
  Workspace here;
  here.record_cleanly(scenario({"tiny"}));
  here.memtally(Words{"run", "-o", "blank.db", "--"} + scenario({"tiny"}),
                with_cupti_capture({{"MEMTALLY_CUPTI", "/gone"}}));
  for (const Words& pair : {Words{"app.db", "blank.db"}, Words{"blank.db", "app.db"}}) {
    CHECK_THAT(here.memtally(Words{"diff"} + pair).out,
               contains("The change is unknown.") && !contains(" 0 B"));
    const Json difference = Json::parse(here.memtally(Words{"diff", "--json"} + pair).out);
    for (const Json& layer : difference.at("layers")) CHECK(layer["peak_bytes"]["change"].is_null());
    CHECK((difference.at("sites").empty() && difference.at("libraries").empty()));
  }
  CHECK_THAT(here.memtally({"leaks", "blank.db"}).out, contains("is unknown") && !contains("Nothing keeps"));
}

TEST_CASE("a window of time has a peak of its own", "[both]") {
  Workspace here;
  here.record_cleanly(scenario({"acts"}));
  const Words times =
      here.sql("SELECT (r.start - p.start) || 'ns' FROM NamedRange r, Process p ORDER BY startOrder");
  const Json late = device_in(here, {"--from", times.at(1)});
  CHECK(figures_of(late["allocated"]) == Figures{58 * mib, 90 * mib, 3, 8 * mib});
  CHECK(late["allocated"]["peak_sites"].size() == 2);
  CHECK(late["launches"]["kernels"] == 4);
  CHECK(late["failures"].size() == 1);
  CHECK(late["footprint"]["peak_bytes"] ==
        here.only_device()["footprint"]["peak_bytes"].get<std::uint64_t>() - 50 * mib);

  const Json early = device_in(here, {"--to", times.at(1)});
  CHECK(figures_of(early["allocated"]) == Figures{108 * mib, 108 * mib, 2, 8 * mib});
  CHECK(early["failures"].empty());
  CHECK(device_in(here, {"--from", "0"})["allocated"] == here.only_device()["allocated"]);
  for (const Words& wrong : {Words{"--from", "1h"}, Words{"--from", "2", "--to", "1"}, Words{"--to", "soon"},
                             Words{"--range", "third"}})
    CHECK(here.memtally(Words{"report", "app.db"} + wrong).status == 2);
}

TEST_CASE("a range name leaves out the time between its ranges", "[both]") {
  Workspace here;
  here.record_cleanly(scenario({"acts"}));
  const Json device = device_in(here, {"--range", "second"});
  CHECK(figures_of(device["allocated"]) == Figures{28 * mib, 40 * mib, 2, 8 * mib});
  CHECK(device["failures"].empty());
  CHECK(device["ranges"].size() == 1);
  CHECK_THAT(here.memtally({"report", "--range", "second", "app.db"}).out,
             contains("within the ranges named second"));
}

TEST_CASE("choosing a GPU changes none of its figures in a window") {
  Workspace here;
  here.record_cleanly(scenario({"gpus_in_turn"}));
  const Json chosen = device_in(here, {"--from", "0", "--device", "0"});
  CHECK(chosen["launches_at_peak"].size() == 6);
  CHECK(chosen == device_in(here, {"--from", "0"}));
}

TEST_CASE("a neighbour that never enters a range counts in the range's forecast") {
  Workspace here;
  here.record_cleanly(beside("leak_and_wait", "leak_in_a_range"));
  const Json in_range = here.report({"--range", "serve", "app.db"})["processes"];
  REQUIRE(in_range.size() == 1);
  const Json leaking = in_range[0]["devices"][0];
  double room = leaking["capacity_bytes"];
  double rate = 0;
  for (const Json& device : {leaking, device_in(here, {})}) {
    room -= device["footprint"]["peak_bytes"].get<double>();
    REQUIRE(device["allocated"]["growing"].size() == 2);
    for (const Json& site : device["allocated"]["growing"]) rate += site["bytes_per_second"].get<double>();
  }
  const double seconds = leaking["allocated"]["growing"][0]["seconds_until_full"];
  CHECK(std::abs(seconds * rate / room - 1) < 1e-6);
}

TEST_CASE("choosing a process leaves its neighbours in a window's forecast") {
  Workspace here;
  here.record_cleanly(beside("watched", "leak 0"));
  const Json leaking = here.report({"--from", "0", "app.db"})["processes"][1];
  REQUIRE(leaking["devices"][0]["allocated"]["growing"][0]["seconds_until_full"] > 0);
  CHECK(here.report({"--from", "0", "--pid", leaking["pid"].dump(), "app.db"})["processes"] ==
        Json::array({leaking}));
}

TEST_CASE("a spike just before a range is not its footprint") {
  Workspace here;
  here.record_cleanly(scenario({"range_after_a_spike"}));
  const Json footprint = device_in(here, {"--range", "small"})["footprint"];
  CHECK(footprint["estimated"] == true);
  CHECK(footprint["peak_bytes"] == here.only_device()["footprint"]["live_at_end_bytes"]);
}

TEST_CASE("a window past the size limit is marked incomplete") {
  Workspace here;
  here.record_cleanly(scenario({"leak", "5"}), Way::run, {{"MEMTALLY_MAX_SIZE", "1B"}});
  CHECK(here.report({"--from", "0.3", "app.db"})["complete"] == false);
}

TEST_CASE("the report names the kernels around the peak", "[both]") {
  Workspace here;
  here.record_cleanly(scenario({"acts"}));
  CHECK_THAT(here.memtally({"report", "app.db"}).out,
             contains("Launched just before: prepare\n") &&
                 contains("Launched just after:  solve, prepare, solve\n"));
}

TEST_CASE("short-lived allocations are listed with the time in their calls", "[both]") {
  Workspace here;
  here.record_cleanly(scenario({"busy", "300", "1"}));
  const Json churn = here.only_device()["allocated"]["churn"];
  const Words rows = here.sql(
      "SELECT count(*), sum(callTime) FROM CUPTI_ACTIVITY_KIND_MEMORY WHERE bytes < 1 << 20 AND end - start "
      "BETWEEN 0 AND 1e8");
  REQUIRE(churn.size() == 1);
  CHECK(churn[0]["count"] > 250);
  CHECK(churn[0]["call_time_ns"] > 0);
  CHECK(rows == Words{churn[0]["count"].dump() + "|" + churn[0]["call_time_ns"].dump()});
  CHECK_THAT(here.memtally({"report", "app.db"}).out, contains("spent in their calls"));
}

TEST_CASE("top shows a running job and leaves its recording whole", "[both]") {
  const Way way = GENERATE(Way::run, Way::injection);
  Workspace here;
  Job job = here.start_recording(scenario({"watched"}), way);
  here.wait_for("ready");
  std::string view;
  for (int tries = 0; tries < 2000 && view.find("32.0 MiB   96.0 MiB") == std::string::npos; ++tries)
    view = here.memtally({"top", "app.db"}).out;
  CHECK_THAT(view, contains("is still running") && contains("32.0 MiB   96.0 MiB") && contains("in watched"));
  here.write("go", "");
  CHECK(job.wait().status == 0);
  CHECK(figures_of(here.only_device()["allocated"]) == Figures{96 * mib, 104 * mib, 3, 40 * mib});
}

TEST_CASE("on a terminal top follows the job and gives the screen back") {
  const bool quits = GENERATE(false, true);
  Workspace here;
  Job job = here.start_recording(scenario({"watched"}), Way::run);
  here.wait_for("ready");
  Job top = here.start(on_terminal("top --interval 20ms app.db",
                                   quits ? "until [ -e seen ]; do sleep 0.05; done; printf q;" : ""),
                       {{"TERM", "xterm"}});
  here.wait_until([&] { return here.read("screen").find("96.0 MiB") != std::string::npos; });
  here.write(quits ? "seen" : "go", "");
  CHECK_THAT(top.wait().out, contains("status 0"));
  const std::string screen = here.read("screen");
  CHECK_THAT(screen.substr(screen.rfind("\x1b[?1049l")),
             contains(quits ? "is still running" : "exited normally"));
}

TEST_CASE("long work shows its progress on a terminal and nowhere else") {
  Workspace here;
  here.record_cleanly(scenario({"acts"}));
  // A browser's lock makes the work long.
  Browser browser(here.path("app.db"));
  browser.query("BEGIN EXCLUSIVE");
  Job shown = here.start(on_terminal("report app.db"), {{"TERM", "xterm"}});
  Job plain = here.start({memtally_path(), "report", "app.db"});
  here.run({"sleep", "1.5"});
  browser.query("COMMIT");
  CHECK_THAT(shown.wait().out, contains("Opening recordings: 100%"));
  CHECK(plain.wait().err.empty());
}
