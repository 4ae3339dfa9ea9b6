// The rows of the decoder tables that no other test reaches, and a check that every row is reached.
#include <cuda.h>

#include <set>
#include <sstream>

#include "tests/support/parts.hpp"

namespace {

/// The calls that made graphs (64) or modules (65), in order, and whether each object has ended.
Words objects_made(const Workspace& here, int kind) {
  return here.sql(
      "SELECT value, end <> 0 FROM DriverObject o JOIN StringTable s ON s._id_ = api WHERE memoryKind = " +
      std::to_string(kind) + " ORDER BY o._id_");
}

const Words first_questions{"cuModuleGetFunction", "cuModuleGetGlobal",   "cuLibraryGetModule",
                            "cuLibraryGetGlobal",  "cuLibraryGetManaged", "cuKernelGetFunction",
                            "cuFuncGetAttribute",  "cuFuncSetAttribute"};

}  // namespace

TEST_CASE("every way to load code gives an object and its variables", "[both]") {
  Workspace here;
  here.record_cleanly(scenario({"every_load"}));
  CHECK(objects_made(here, 65) == Words{"cuModuleLoad|1", "cuModuleLoadData|1", "cuModuleLoadDataEx|1",
                                        "cuModuleLoadFatBinary|1", "cuLibraryLoadData|1",
                                        "cuLibraryLoadFromFile|1"});
  if (!captures_directly()) CHECK(figures_of(here.only_device()["static"]) == Figures{600, 600, 6, 0});
}

TEST_CASE("code that a first question loads is measured") {
  const std::string call = GENERATE(from_range(first_questions));
  INFO(call);
  Workspace here;
  here.record_cleanly(scenario({"first_question", call}));
  const Json parts = parts_against_nvml(here.only_device(), 522 + own_mib());
  CHECK(mib_of(parts, "code", "scenarios") == 4);
  CHECK(part_of(parts, "code")["estimated"] == false);
}

TEST_CASE("modules that pile up side by side each get their own size", "[both]") {
  const Words ending = GENERATE(Words{}, Words{"reset"});
  Workspace here;
  const Outcome outcome = here.record_cleanly(scenario({"unequal_modules"}) + ending);
  const Json growing = here.only_device()["modules"]["growing"];
  INFO(growing);
  REQUIRE(growing.size() == 2);
  for (const Json& site : growing) {
    const bool is_large = site["stack"][0]["line"] == outcome.marked_line("large");
    const double each = site["bytes"].get<double>() / site["count"].get<double>() / mib;
    CHECK(std::abs(each - (is_large ? 8 : 0)) < 0.25);
    CHECK(site["estimated"] == true);
  }
  CHECK(std::ranges::count(checked_parts(here.only_device()), "code",
                           [](const Json& part) { return part["kind"]; }) == 1);
}

TEST_CASE("every way to instantiate and update a graph gives its blocks", "[both]") {
  Workspace here;
  here.record_cleanly(scenario({"every_instantiation"}));
  CHECK(objects_made(here, 64) == Words{"cuGraphInstantiate|0", "cuGraphInstantiate_v2|0",
                                        "cuGraphInstantiateWithParams|0",
                                        "cuGraphInstantiateWithParams_ptsz|0"});
  CHECK(here.sql("SELECT bytes >> 20, count(*), count(end_seconds) FROM allocations GROUP BY 1") ==
        Words{"1|4|4", "2|2|2", "3|4|2"});
  CHECK(here.report()["complete"] == true);
}

TEST_CASE("the oldest launches have their grids", "[both]") {
  Workspace here;
  here.record_cleanly(scenario({"older_launches"}));
  CHECK(here.sql("SELECT name, grid_x, grid_y FROM launches") == Words{"idle|1|1", "idle|2|3", "idle|4|5"});
  CHECK(here.sql("SELECT count(DISTINCT stream) FROM launches") == Words{"2"});
}

TEST_CASE("a launch on several GPUs counts on each") {
  Workspace here;
  here.record_cleanly(scenario({"launch_on_two_gpus"}));
  CHECK(here.sql("SELECT device, grid_x, block_x FROM launches") == Words{"0|7|32", "1|8|32"});
}

TEST_CASE("every way to end a context ends its blocks and its footprint", "[both]") {
  Workspace here;
  here.record_cleanly(scenario({"every_context"}));
  const Json device = here.only_device();
  CHECK(figures_of(device["allocated"]) == Figures{mib, 5 * mib, 5, 0});
  CHECK(device["footprint"]["live_at_end_bytes"] == 0);
  CHECK(part_of(checked_parts(device), "context")["estimated"] == false);
}

TEST_CASE("streams with a priority are measured as they come and go") {
  Workspace here;
  here.record_cleanly(scenario({"many_streams"}));
  const Json device = here.only_device();
  CHECK(mib_of(parts_against_nvml(device, 618 + own_mib()), "context", "streams") == 100);
  // The last few are within the range that is not measured.
  CHECK(device["footprint"]["live_at_end_bytes"] <= 540 * mib);
  CHECK(here.sql("SELECT count(*) FROM FootprintPart p JOIN StringTable s ON s._id_ = name "
                 "WHERE moment = 0 AND value = 'streams' AND bytes > 10 << 20") == Words{"0"});
}

TEST_CASE("the older and rarer imports are followed") {
  Workspace here;
  here.record_cleanly(scenario({"older_imports"}));
  CHECK(figures_of(here.only_process()["pinned"]) == Figures{mib, mib, 1, 0});
  CHECK(figures_of(here.only_device()["imported"]) == Figures{2 * mib, 3 * mib, 2, 0});
}

TEST_CASE("imported memory that its owner has freed is a part of the importer's footprint", "[both]") {
  Workspace here;
  here.record_cleanly(scenario({"free_what_is_imported"}));
  const Json importer = here.report()["processes"].at(1)["devices"][0];
  const Json parts = checked_parts(importer);
  INFO(parts);
  CHECK(mib_of(parts, "imported") == 64);
  CHECK(mib_of(parts, "unexplained") == 0);
  CHECK(importer["footprint"]["live_at_end_bytes"] ==
        importer["footprint"]["peak_bytes"].get<std::uint64_t>() - 64 * mib);
  CHECK(here.sql("SELECT DISTINCT kind FROM FootprintPart WHERE moment = 0 ORDER BY 1") ==
        (captures_directly() ? Words{"context"} : Words{"context", "memtally"}));
}

TEST_CASE("memory in a locality domain is its GPU's") {
  Workspace here;
  here.record_cleanly(scenario({"locality_domains"}));
  CHECK(here.sql("SELECT device, kind, bytes >> 20 FROM allocations") == Words{"1|device|4", "1|device|1"});
}

#if CUDA_VERSION >= 13000
TEST_CASE("a block of a graph is blamed on the line that added its node", "[both]") {
  Workspace here;
  const Outcome outcome = here.record_cleanly(scenario({"nodes_of_any_type"}));
  CHECK(here.sql("SELECT max(f.line) FROM allocations a JOIN frames f ON f.stack = a.stack "
                 "WHERE f.file LIKE '%programs/calls.cpp' GROUP BY bytes") ==
        Words{std::to_string(outcome.marked_line("newer")), std::to_string(outcome.marked_line("older"))});
}

TEST_CASE("a pool that is set for a location serves the next block", "[both]") {
  Workspace here;
  here.record_cleanly(scenario({"pool_for_a_location"}));
  CHECK(here.sql("SELECT bytes >> 20, poolId FROM CUPTI_ACTIVITY_KIND_MEMORY") == Words{"1|2", "2|1"});
}

TEST_CASE("a green context is a part of its own", "[both]") {
  Workspace here;
  here.record_cleanly(scenario({"green_context"}));
  const Json parts = checked_parts(here.only_device());
  INFO(parts);
  CHECK(mib_of(parts, "context", "green context") > 0);
  CHECK(mib_of(parts, "unexplained") == 0);
  CHECK(here.sql("SELECT count(*) FROM FootprintPart WHERE moment = 0 AND kind = 'context'") == Words{"1"});
}

TEST_CASE("a green context and an event may be refused", "[both][alone]") {
  Workspace here;
  here.record_cleanly(scenario({"no_room_for_small_things"}));
  CHECK(here.sql("SELECT api, name, device_free_bytes < 16 << 20 FROM failures WHERE purpose = 'context'") ==
        Words{"cuGreenCtxCreate|green context|1", "cuEventCreate|event|1"});
  // The end of the context that never was must not end the measuring of the one that is.
  CHECK(here.only_device()["footprint"]["estimated"] == false);
}

TEST_CASE("refusals of the rarer calls are recorded") {
  Workspace here;
  here.record_cleanly(scenario({"refuse_rare_calls"}));
  CHECK(here.sql("SELECT api, coalesce(name, bytes) FROM failures") ==
        Words{"cuGraphUpload|1048576", "cuGraphUpload_ptsz|1048576", "cuGreenCtxStreamCreate|stream",
              "cuIpcOpenMemHandle_v2|import", "cuIpcOpenEventHandle|event",
              "cuMulticastCreate|multicast object", "cuMulticastAddDevice|multicast object",
              "cuMulticastBindMem|multicast object", "cuMulticastBindMem_v2|multicast object",
              "cuMulticastBindAddr|multicast object", "cuMulticastBindAddr_v2|multicast object"});
}

// A new row fails this until a scenario makes its call. Each scenario here has a test of its figures.
TEST_CASE("every call that is followed is made by some scenario", "[cupti]") {
  Workspace here;
  const auto record = [&](const Words& command) {
    CHECK(here.record(command, Way::injection, {{"FAKE_CUPTI_LOG", "calls"}, {"MEMTALLY_OUTPUT", "%p.db"}})
              .status == 0);
  };
  std::istringstream names(
      "every_load every_instantiation older_launches launch_on_two_gpus every_context many_streams "
      "older_imports nodes_of_any_type pool_for_a_location green_context no_room_for_small_things "
      "refuse_rare_calls plain pitched host_and_managed arrays current_pool_changes handles reset exporter "
      "graph_branches graph_updated objects_pile_up handles_pile_up every_part invalid_frees");
  for (std::string name; names >> name;) record(scenario({name}));
  for (const char* name : {"pools", "launches", "graph"}) {
    for (const char* program : {"bin/scenarios", "bin/scenarios_per_thread"}) record({kit(program), name});
  }
  for (const std::string& call : first_questions) record(scenario({"first_question", call}));
  record(scenario({"starve", "launch", "recover"}));

  std::map<std::string, std::set<int>> ids;
  std::istringstream log(here.read("calls"));
  std::string what;
  for (int id = 0; log >> what >> id;) ids[what].insert(id);
  CHECK(ids["enabled"].size() > 100);
  std::erase_if(ids["enabled"], [&](int id) { return ids["came"].contains(id); });
  CAPTURE(ids["enabled"]);
  CHECK(ids["enabled"].empty());
}
#endif
