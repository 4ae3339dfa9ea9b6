// What keeps a recording cheap, however long it goes on.
#include "tests/support/workspace.hpp"

TEST_CASE("a call that was seen before takes no allocation and no lock and no system call",
          "[uninstrumented]") {
  Workspace here;
  const Outcome outcome = here.record_cleanly({kit("bin/hot_path"), "hot_path"});
  CHECK(outcome.marked_line("cold") > 0);
  CHECK(outcome.marked_line("warm") == 0);
  CHECK(outcome.marked_line("system") == 0);
  CHECK(outcome.marked_line("provoked") == 1);
  CHECK(here.only_device()["allocated"]["count"] == 2000);
}

TEST_CASE("past the size limit the answers stay exact") {
  Workspace here;
  const Json own = Json::parse(
      here.record_cleanly(scenario({"training", "2000000"}), Way::run, {{"MEMTALLY_MAX_SIZE", "2MiB"}}).out);
  const Json process = here.only_process();
  const Json& in_use = process["devices"][0]["in_use"];
  CHECK(process["detail_until_ns"] < process["duration_ns"].get<std::uint64_t>() / 4);
  CHECK(in_use["count"] == own["blocks"]);
  CHECK(in_use["peak_bytes"] == own["peak"]);
  CHECK(in_use["peak_sites"].size() == 251);
  REQUIRE(in_use["growing"].size() == 1);
  CHECK(in_use["growing"][0]["bytes"] == 19 * 512);
  CHECK(here.sql("SELECT count(*) FROM FrameworkBlock WHERE end = 0") == Words{"19"});
  CHECK(here.sql("SELECT max(high_bytes) FROM timeline_by_layer WHERE layer = 'in_use'") ==
        Words{own["peak"].dump()});
}

TEST_CASE("past the limit on distinct stacks new ones keep their innermost frames") {
  Workspace here;
  here.record_cleanly(scenario({"distinct_stacks", "120000"}));
  const Json job = here.report({"--top", "1", "app.db"});
  CHECK(job["complete"] == true);
  CHECK_THAT(job["warnings"].dump(), contains("distinct stacks"));
  CHECK(job["processes"][0]["devices"][0]["in_use"]["count"] == 120000);
  CHECK(here.sql("SELECT count(*) BETWEEN 99990 AND 105000, min(stack) > 0 FROM Site JOIN Account a ON "
                 "a._id_ = account WHERE layer = 'in_use'") == Words{"1|1"});
}

TEST_CASE("static variables are recorded however frequent allocations are", "[both][cupti]") {
  Workspace here;
  here.record_cleanly(scenario({"frequent_allocations"}));
  const Json job = here.report();
  const Json& device = job["processes"][0]["devices"][0];
  CHECK(job["complete"] == true);
  CHECK(device["static"]["count"] == 4);
  CHECK(device["allocated"]["peak_bytes"] == kib);
  // On a busy machine the writer may still be behind at the last launch, which then gets no row.
  CHECK_THAT(job["warnings"].dump(), !contains("static"));
}

TEST_CASE("a stack that is known again without unwinding is never taken for another", "[both]") {
  Workspace here;
  here.record_cleanly(scenario({"look_alike_stacks"}));
  CHECK(here.sql("SELECT count(DISTINCT bytes), count(DISTINCT allocStack), count(DISTINCT bytes || ' ' || "
                 "allocStack) FROM CUPTI_ACTIVITY_KIND_MEMORY WHERE memoryKind = 3") == Words{"16|16|16"});
}

TEST_CASE("a library that takes the address of one that was closed gets its own blame", "[both]") {
  Workspace here;
  const Outcome outcome = here.record_cleanly(
      scenario({"libraries_take_turns", "libfirst.so", "libsecond.so", "libfirst.so", "libsecond.so"}));
  const std::string address = outcome.out.substr(0, outcome.out.find('\n') + 1);
  if (!on_gpu()) CHECK(outcome.out.ends_with(address + address));
  CHECK(here.sql(
            "SELECT bytes >> 10, count(*), substr(module, instr(module, '/bin/lib') + 5) FROM allocations a "
            "JOIN frames f ON f.stack = a.stack AND depth = 0 GROUP BY 1, 3") ==
        Words{"1|3|libfirst.so", "2|3|libsecond.so", "3|3|libfirst.so", "4|3|libsecond.so"});
}

TEST_CASE("a kernel is measured once although other modules are unloaded") {
  const Outcome outcome = Workspace().record_cleanly(scenario({"kernels_come_and_go", "count"}));
  CHECK(outcome.marked_line("first") >= 6);
  CHECK(outcome.marked_line("later") == 0);
}

TEST_CASE("a kernel that gets the handle of one that was unloaded has its own name", "[both]") {
  Workspace here;
  here.record_cleanly(scenario({"kernels_come_and_go"}));
  CHECK(here.sql("SELECT launches, count(*) FROM (SELECT count(*) AS launches FROM launches GROUP BY name) "
                 "GROUP BY 1") == Words{"2|10", "30|1"});
}
