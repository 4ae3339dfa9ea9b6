// What the rows of a recording hold.
#include <cuda.h>

#include "schema/base/process.hpp"
#include "tests/support/workspace.hpp"

namespace {

/// The function and line that one of a row's PCs stands for, when the 32-byte block has been resolved.
std::string place_of(const Workspace& here, const std::string& column) {
  return here
      .sql(
          "SELECT DISTINCT s.function, s.line FROM CUPTI_ACTIVITY_KIND_MEMORY m JOIN StackNode n ON n.pc = "
          "m." +
          column + " JOIN Symbol s USING (module, offset) WHERE m.bytes = 32 AND NOT s.isCuda")
      .at(0);
}

void check_pcs(const Words& command, const std::string& function) {
  for (const Way way : every_way) {
    INFO(way);
    Workspace here;
    const Outcome outcome = here.record_cleanly(command, way);
    here.report();
    CHECK(place_of(here, "allocPC") == function + "|" + std::to_string(outcome.marked_line("allocation")));
    CHECK(place_of(here, "freePC") == function + "|" + std::to_string(outcome.marked_line("free")));
  }
}

}  // namespace

TEST_CASE("32 bytes taken and freed give one row", "[both]") {
  for (const Way way : every_way) {
    INFO(way);
    Workspace here;
    const memtally::Time before = memtally::now();
    here.record_cleanly(scenario({"tiny"}), way);
    CHECK(
        here.sql(
            "SELECT memoryKind, bytes, address <> 0, start < end, allocPC <> 0, freePC NOT IN (0, allocPC), "
            "processId = (SELECT pid FROM Process), deviceId, contextId <> 0, name "
            "FROM CUPTI_ACTIVITY_KIND_MEMORY") == Words{"3|32|1|1|1|1|1|0|1|0"});
    CHECK(std::stoull(here.sql("SELECT start FROM CUPTI_ACTIVITY_KIND_MEMORY").at(0)) > before);
    CHECK(std::stoull(here.sql("SELECT end FROM CUPTI_ACTIVITY_KIND_MEMORY").at(0)) < memtally::now());
  }
}

TEST_CASE("the PCs are the program's own calls", "[both]") { check_pcs(scenario({"tiny"}), "tiny"); }

TEST_CASE("the PCs lie outside a static runtime", "[both]") {
  check_pcs(scenario({"static_runtime"}), "static_runtime");
}

TEST_CASE("the PCs lie outside the real runtime", "[.gpu]") {
  check_pcs({kit("bin/runtime_static")}, "main");
  check_pcs({kit("bin/runtime_shared")}, "main");
}

TEST_CASE("the first twelve columns are nvprof's") {
  Workspace here;
  here.record_cleanly(scenario({"nothing"}));
  CHECK(here.sql("SELECT name FROM pragma_table_info('CUPTI_ACTIVITY_KIND_MEMORY') LIMIT 12") ==
        Words{"_id_", "memoryKind", "address", "bytes", "start", "end", "allocPC", "freePC", "processId",
              "deviceId", "contextId", "name"});
  CHECK(here.sql("SELECT name FROM pragma_table_info('ImportedMemory')") ==
        here.sql("SELECT name FROM pragma_table_info('CUPTI_ACTIVITY_KIND_MEMORY')"));
}

TEST_CASE("static variables have names and end with their module", "[both][cupti]") {
  for (const Way way : every_way) {
    Workspace here;
    here.record_cleanly(scenario({"statics"}), way);
    const Json device = here.only_device();
    CHECK(figures_of(device.at("static")) == Figures{4160, 8320, 4, 4160});
    CHECK(figures_of(device.at("allocated")) == Figures{});
    CHECK(here.sql("SELECT kind, name, bytes, end_seconds IS NULL FROM allocations ORDER BY 4, 1") ==
          Words{"device static|lookup_table|4096|0", "managed static|shared_counter|64|0",
                "device static|lookup_table|4096|1", "managed static|shared_counter|64|1"});
  }
}

TEST_CASE("a reset ends static variables too", "[both][cupti]") {
  Workspace here;
  here.record_cleanly(scenario({"reset"}));
  CHECK(figures_of(here.only_device().at("static")) == Figures{4160, 4160, 2, 0});
}

TEST_CASE("static variables are recorded after a free that CUPTI's memory records would crash on",
          "[both][cupti]") {
  Workspace here;
  here.record_cleanly(scenario({"plain_memory_freed_in_a_stream"}));
  CHECK(here.report().at("warnings").empty());
  CHECK(here.sql("SELECT name, address FROM allocations WHERE kind LIKE '% static' ORDER BY 1") ==
        Words{"lookup_table|0x0", "shared_counter|0x0"});
}

TEST_CASE("static variables of a module whose image cannot be read are said to be missing", "[cupti]") {
  Workspace here;
  here.record_cleanly(scenario({"statics"}), Way::run, {{"FAKE_CUDA_ODD_IMAGES", "1"}});
  CHECK_THAT(here.report().at("warnings").dump(), contains("static variables are not recorded"));
}

TEST_CASE("every CUPTI gives the figures and only a known one gives kernel times", "[cupti]") {
  const auto [version, is_known] = GENERATE(table<std::string, bool>({{"18", true},
                                                                      {"28", true},
                                                                      {"29", false},
                                                                      {"130000", true},
                                                                      {"130200", true},
                                                                      {"130300", false},
                                                                      {"130500", false}}));
  INFO("CUPTI " << version);
  const Environment cupti{{"FAKE_CUPTI_VERSION", version}, {"FAKE_CUDA_VERSION", "13050"}};
  Workspace here;
  here.record_cleanly(scenario({"statics"}), Way::run, cupti);
  CHECK(here.only_device()["static"]["count"] == 4);
  CHECK(here.report().at("warnings").empty());

  Workspace timed;
  Environment with_times = cupti;
  with_times["MEMTALLY_KERNEL_TIMES"] = "1";
  CHECK(timed.record({kit("bin/spike")}, Way::run, with_times).error_lines() == (is_known ? 0 : 1));
  const Json job = timed.report();
  CHECK(job["complete"] == is_known);
  CHECK(job["processes"][0]["devices"][0]["allocated"]["count"] == 62);
  CHECK(timed.sql("SELECT count(*) FROM CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL") ==
        Words{is_known ? "121" : "0"});
}

TEST_CASE("cuMemCreate memory has the address of its first mapping", "[both]") {
  Workspace here;
  here.record_cleanly(scenario({"handles"}));
  CHECK(here.sql("SELECT bytes >> 20, address - (SELECT max(address) FROM CUPTI_ACTIVITY_KIND_MEMORY) * "
                 "(address <> 0), "
                 "address <> 0, end <> 0, freePC <> 0 FROM CUPTI_ACTIVITY_KIND_MEMORY") ==
        Words{"20|0|1|1|1", "8|0|0|1|1", "24|0|1|0|0"});
}

TEST_CASE("blocks name their pool and pools their reserve", "[both]") {
  Workspace here;
  here.record_cleanly(scenario({"pools"}));
  CHECK(here.sql("SELECT bytes, poolId, peakReservedBytes >> 20 FROM CUPTI_ACTIVITY_KIND_MEMORY JOIN "
                 "MemoryPool USING (poolId)") == Words{"10485760|1|32", "1001|1|32", "3145728|2|32"});
}

TEST_CASE("launches have names and shapes and streams", "[both]") {
  const char* program = GENERATE("bin/scenarios", "bin/scenarios_per_thread");
  Workspace here;
  here.record_cleanly({kit(program), "launches"});
  CHECK(here.sql("SELECT kind, name, grid_x, grid_y, grid_z, block_x, block_y, block_z, "
                 "stream = (SELECT stream FROM launches LIMIT 1), stream <> 0 FROM launches") ==
        Words{"kernel|idle|100000|3|2|32|4|2|1|1", "kernel|idle|7|1|1|64|1|1|0|1",
              "kernel|idle|2|1|1|16|1|1|1|1", "graph|graph 1|0|0|0|0|0|0|1|1",
              "graph|graph 1|0|0|0|0|0|0|1|1"});
  CHECK(here.sql("SELECT * FROM CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL").empty());
}

TEST_CASE("kernel times are recorded on request and join their launches", "[both]") {
  Workspace here;
  REQUIRE(
      here.memtally(Words{"run", "--kernel-times", "-o", "app.db", "--"} + scenario({"launches"})).status ==
      0);
  CHECK(here.sql("SELECT s.value, k.gridX, k.start < k.end, abs(k.start - l.time) < 1e9, k.streamId = "
                 "l.streamId, l.graphId "
                 "FROM CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL k JOIN Launch l USING (correlationId) "
                 "JOIN StringTable s ON s._id_ = k.name ORDER BY l.eventOrder") ==
        Words{"idle|100000|1|1|1|0", "idle|7|1|1|1|0", "idle|2|1|1|1|0", "idle|1|1|1|1|1", "idle|1|1|1|1|1"});
}

TEST_CASE("refused requests are listed with their cause and line", "[both]") {
  Workspace here;
  const Outcome outcome = here.record_cleanly(scenario({"refused"}));
  const Json failures = here.only_device().at("failures");
  CHECK(failures.at(0)["bytes"] == mib * mib);
  CHECK(failures[0]["api"] == "cuMemAlloc_v2");
  CHECK(failures[0]["cause"] == "too_large");
  CHECK(failures[0]["fatal"] == false);
  CHECK(failures[0]["stack"][0]["line"] == outcome.marked_line("refusal"));
#if CUDA_VERSION >= 12020
  CHECK(failures.at(1)["cause"] == "limit");
#endif
}

TEST_CASE("a full card is the cause of the refusal that ends a program", "[both][alone]") {
  Workspace here;
  CHECK(here.record(scenario({"fill_the_card"})).status == 1);
  const Json device = here.only_device();
  REQUIRE(device.at("failures").size() == 1);
  CHECK(device["failures"][0]["cause"] == "device_full");
  CHECK(device["failures"][0]["fatal"] == true);
  CHECK_THAT(here.memtally({"report", "app.db"}).out,
             contains("ended out of memory") && contains("3.0 GiB for scenarios refused by cuMemAlloc_v2"));
}

TEST_CASE("the sites at the peak have function and file and line", "[both]") {
  Workspace here;
  const Outcome outcome = here.record_cleanly(scenario({"sites"}));
  const Json sites = here.only_device().at("allocated").at("peak_sites");
  const Json& stack = sites.at(0).at("stack");
  CHECK(sites[0]["bytes"] == 8 * mib);
  CHECK(stack[0]["function"] == "inlined_helper");
  CHECK(stack[0]["line"] == outcome.marked_line("helper"));
  CHECK(stack[1]["function"] == "solver::make_grid");
  CHECK(stack[1]["line"] == outcome.marked_line("make_grid"));
  CHECK(stack[2]["line"] == outcome.marked_line("caller"));
  CHECK_THAT(stack[2]["file"].get<std::string>(), contains("/tests/programs/hosts.cpp"));
  CHECK(stack[2]["module"] == kit("bin/scenarios"));
  // One of these three was freed after the peak, and another block was taken.
  CHECK(sites.size() == 2);
  CHECK(sites.at(1)["count"] == 3);
  CHECK(sites[1]["stack"][0]["line"] == outcome.marked_line("loop"));
}

TEST_CASE("a graph's block has the site where it was captured or added", "[both]") {
  Workspace here;
  const Outcome outcome = here.record_cleanly(scenario({"graph"}));
  CHECK(here.only_device()["allocated"]["peak_sites"][0]["stack"][0]["line"] ==
        outcome.marked_line("capture"));

  Workspace there;
  there.record_cleanly(scenario({"graph_branches"}));
  CHECK(there.only_device()["allocated"]["peak_sites"][0]["stack"][0]["function"] == "graph_branches");
}

TEST_CASE("a very deep stack keeps its inner frames") {
  Workspace here;
  here.record_cleanly(scenario({"deep_stack"}));
  const Json stack = here.only_device()["allocated"]["peak_sites"][0]["stack"];
  CHECK(stack.at(0)["function"] == "allocate");
  CHECK(stack.at(200)["function"] == "allocate_at_depth");
}

TEST_CASE("names stay in the file and a rebuilt program gives no wrong ones") {
  Workspace here;
  std::filesystem::copy(kit("bin/scenarios"), here.path("app"));
  here.record_cleanly({"./app", "tiny"}, Way::injection);
  std::filesystem::rename(here.path("app"), here.path("kept"));
  std::filesystem::copy(kit("bin/scenarios_per_thread"), here.path("app"));
  const auto innermost = [&] { return here.only_device()["allocated"]["peak_sites"][0]["stack"][0]; };
  CHECK(innermost()["function"].is_null());

  std::filesystem::rename(here.path("kept"), here.path("app"));
  CHECK(innermost()["function"] == "tiny");
  std::filesystem::remove(here.path("app"));
  CHECK(innermost()["function"] == "tiny");
}

TEST_CASE("past the size limit rows stop and figures stay exact") {
  Workspace here;
  here.record_cleanly(scenario({"threads", "plain", "10000"}), Way::run,
                      {{"MEMTALLY_MAX_SIZE", "512KiB"}, {"MEMTALLY_RING_SIZE", "256K"}});
  const Json process = here.only_process();
  CHECK(figures_of(process["devices"][0]["allocated"]) == Figures{32 * kib, 320'000 * kib, 80'000, 0});
  CHECK(process.at("detail_until_ns").is_number());
  CHECK(here.read("app.db").size() < mib);
  CHECK(here.sql("SELECT count(*) FROM CUPTI_ACTIVITY_KIND_MEMORY WHERE end = 0") == Words{"0"});
}

TEST_CASE("launches that outrun the writer lose their rows but not their count") {
  Workspace here;
  here.record_cleanly(scenario({"many_launches", "100000"}), Way::run, {{"MEMTALLY_RING_SIZE", "16K"}});
  const Json device = here.only_device();
  CHECK(device["launches"]["kernels"] == 100000);
  CHECK(figures_of(device["allocated"]) == Figures{mib, mib, 1, mib});
  CHECK(here.sql("SELECT shedKernelLaunches > 0, shedKernelLaunches + (SELECT count(*) FROM Launch) FROM "
                 "ProcessGpu") == Words{"1|100000"});
}

TEST_CASE("the environment is not stored") {
  Workspace here;
  here.record_cleanly(scenario({"tiny"}), Way::run, {{"TOKEN", "hunter2hunter2"}});
  CHECK(here.read("app.db").find("hunter2") == std::string::npos);
}
