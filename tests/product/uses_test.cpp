// --uses, --migrations and invalid frees.
#include <iostream>

#include "tests/support/workspace.hpp"

namespace {

const Environment with_uses{{"MEMTALLY_USES", "1"}};

std::map<std::string, std::uint64_t> bytes_by_kind(const Json& unused) {
  std::map<std::string, std::uint64_t> bytes;
  for (const Json& site : unused.at("sites")) bytes[site.at("kind")] += site.at("bytes").get<std::uint64_t>();
  return bytes;
}

/// The program has marked the site's line with `label`.
void check_line(const Json& site, const Outcome& outcome, const std::string& label) {
  INFO(label);
  CHECK_THAT(site.at("stack").dump(),
             contains("\"line\":" + std::to_string(outcome.marked_line(label)) + ","));
}

}  // namespace

TEST_CASE("blocks that are never used and taken early and freed late are found to the byte", "[both]") {
  Workspace here;
  const Outcome outcome =
      here.memtally(Words{"run", "--quiet", "--uses", "-o", "app.db", "--"} + scenario({"planted_waste"}));
  REQUIRE(outcome.status == 0);
  const Json unused = here.only_device()["unused"];
  CHECK(bytes_by_kind(unused) == std::map<std::string, std::uint64_t>{{"never_used", 3 * mib + 512},
                                                                      {"taken_early", 5 * mib + 256},
                                                                      {"freed_late", 7 * mib + 8}});
  for (const Json& site : unused["sites"]) check_line(site, outcome, site["kind"]);
  CHECK(unused["at_peak_bytes"] == 15 * mib + 776);
  CHECK(unused["tight_peak_bytes"] == 16 * mib);
  CHECK_THAT(here.text_report(), contains("15.0 MiB of the peak of 31.0 MiB on GPU 0 is unused") &&
                                     contains("the peak would be 16.0 MiB"));

  REQUIRE(here.memtally({"merge", "-o", "merged.db", "app.db"}).status == 0);
  CHECK(here.report({"merged.db"})["processes"][0]["devices"][0]["unused"] == unused);
}

TEST_CASE("without their flags uses and migrations are unknown") {
  Workspace here;
  here.record_cleanly(scenario({"planted_waste"}));
  CHECK(here.only_device()["unused"].is_null());
  CHECK(here.only_process()["managed"]["migrations"].is_null());
  CHECK(here.only_process()["invalid_frees"].empty());
}

TEST_CASE("a block that a graph or a stored pointer reaches is not called unused", "[both]") {
  Workspace here;
  const Outcome outcome = here.record_cleanly(scenario({"roundabout_uses"}), Way::injection, with_uses);
  const Json unused = here.only_device()["unused"];
  CHECK(unused["at_peak_bytes"] == 0);
  CHECK(unused["tight_peak_bytes"] == 32 * mib);
  REQUIRE(bytes_by_kind(unused) == std::map<std::string, std::uint64_t>{{"not_seen", 3 * mib}});
  check_line(unused["sites"][0], outcome, "not_seen");
}

TEST_CASE("a use that is hard to see never makes a block count as unused", "[both]") {
  // Where the host can hand on addresses unseen, not even the block of 3 MiB is known to be unused.
  const auto [way, unused_bytes] =
      GENERATE(table<const char*, std::uint64_t>({{"library_kernel", 3 * mib},
                                                  {"end_pointer", 3 * mib},
                                                  {"graph_memory", 3 * mib},
                                                  {"second_mapping", 3 * mib},
                                                  {"packed_table", 3 * mib},
                                                  {"managed_table", 0},
                                                  {"table_of_pinned_tables", 0}}));
  CAPTURE(way);
  Workspace here;
  here.record_cleanly(scenario({"hard_to_see_use", way}), Way::run, with_uses);
  const Json device = here.only_device();
  CHECK(device["unused"]["at_peak_bytes"] == unused_bytes);
  CHECK(device["unused"]["tight_peak_bytes"] ==
        device["allocated"]["peak_bytes"].get<std::uint64_t>() - unused_bytes);
}

TEST_CASE("a block that was still waiting when the run was cut short is not called unused") {
  Workspace here;
  CHECK(here.record(scenario({"cut_short_before_use", GENERATE("killed", "refused")}), Way::run, with_uses)
            .status != 0);
  CHECK(bytes_by_kind(here.only_device()["unused"]) ==
        std::map<std::string, std::uint64_t>{{"taken_early", 5 * mib}, {"not_seen", 3 * mib}});
  CHECK_THAT(here.text_report(), contains("the run had not come to its end"));
  CHECK_THAT(here.memtally({"report", "--from", "0.001s", "app.db"}).out,
             contains("judged only for a whole run"));
}

TEST_CASE("rarer copies and the nodes of a graph count as uses", "[.gpu]") {
  Workspace here;
  here.record_cleanly(scenario({"rarer_uses"}), Way::run, with_uses);
  CHECK(bytes_by_kind(here.only_device()["unused"])["never_used"] == 3 * mib);
}

TEST_CASE("planted tensors are found to the byte", "[.gpu]") {
  Workspace here;
  here.record_cleanly(script("waste_torch.py"), Way::run, with_uses);
  CHECK(bytes_by_kind(here.only_device()["unused"]) ==
        std::map<std::string, std::uint64_t>{
            {"never_used", 32 * mib}, {"taken_early", 48 * mib}, {"freed_late", 64 * mib}});
}

TEST_CASE("next to nothing of a healthy training job is called unused", "[.gpu]") {
  Workspace here;
  here.record_cleanly(script("train_transformers.py"), Way::run, with_uses);
  INFO(here.text_report());
  const Json device = here.only_device();
  std::cout << "measured: " << device["unused"]["at_peak_bytes"] << " of " << device["in_use"]["peak_bytes"]
            << " unused\n";
  CHECK(50 * device["unused"]["at_peak_bytes"].get<std::uint64_t>() < device["in_use"]["peak_bytes"]);
}

TEST_CASE("managed memory that both sides touch in turn is named", "[both]") {
  Workspace here;
  const Outcome outcome = here.memtally(Words{"run", "--quiet", "--migrations", "-o", "app.db", "--"} +
                                        scenario({"managed_in_turn"}));
  REQUIRE(outcome.status == 0);
  INFO(here.text_report());
  const Json migrations = here.only_process()["managed"]["migrations"];
  CHECK(migrations.at("to_gpu_bytes") == 26 * mib);
  CHECK(migrations["to_host_bytes"] == 16 * mib);
  CHECK(migrations["gpu_faults"] > 0);
  CHECK(migrations["cpu_faults"] > 0);
  CHECK(migrations["cpu_faults"] < 10'000);
  const Json& shared = migrations["sites"].at(0);
  check_line(shared, outcome, "shared");
  CHECK(shared["allocations"].at(0)["to_gpu_bytes"] == 24 * mib);
  CHECK(shared["back_and_forth"] == true);
  CHECK(migrations["sites"].at(1)["back_and_forth"] == false);
}

TEST_CASE("where the counters are not permitted the rest is still recorded", "[cupti]") {
  Workspace here;
  here.record_cleanly(scenario({"managed_in_turn"}), Way::run,
                      {{"MEMTALLY_MIGRATIONS", "1"}, {"FAKE_CUPTI_NO_COUNTERS", "1"}});
  const Json managed = here.only_process()["managed"];
  CHECK(managed["migrations"].is_null());
  CHECK(managed["peak_bytes"] == 10 * mib);
  CHECK_THAT(here.text_report(), contains("does not permit the counters"));
}

TEST_CASE("invalid frees are listed with their stacks and that of the first free", "[both]") {
  Workspace here;
  const Outcome outcome = here.record_cleanly(scenario({"invalid_frees"}));
  const Json frees = here.only_process()["invalid_frees"];
  REQUIRE(frees.size() == 3);
  for (const Json& free : frees) check_line(free, outcome, free["kind"]);
  CHECK(frees[0]["count"] == 3);
  CHECK(frees[0]["bytes"] == 4 * mib);
  check_line(frees[0]["first_free"], outcome, "first_free");
  check_line(frees[0]["allocation"], outcome, "allocation");
  CHECK(figures_of(here.only_device()["allocated"]) == Figures{6 * mib, 6 * mib, 2, 0});
  CHECK_THAT(here.text_report(), contains("had already been freed (3 invalid frees from here)"));
}

TEST_CASE("a free by the wrong call is told the right one, also in a process whose details are not shown") {
  Workspace here;
  here.record_cleanly({"sh", "-c", "\"$0\" planted_waste && \"$0\" wrong_free", kit("bin/scenarios")});
  const Json process = here.report()["processes"].at(1);
  REQUIRE(process["invalid_frees"].size() == 2);
  const std::string pid = process["pid"].dump();
  CHECK_THAT(here.text_report(), contains("invalid frees in 1 other process. See them with --pid " + pid));
  CHECK_THAT(here.memtally({"report", "--pid", pid, "app.db"}).out,
             contains("1.0 MiB from cuMemAllocHost_v2, which needs cudaFreeHost") &&
                 contains("2.0 MiB from cuMemCreate, which needs cuMemUnmap and cuMemRelease"));
}
