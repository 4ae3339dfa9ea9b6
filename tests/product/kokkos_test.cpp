// The Views of Kokkos. The tests that are tagged [real-kokkos] run on Kokkos itself, and the others on a
// stand-in.
#include "tests/support/workspace.hpp"

namespace {

std::string only_verdict(Workspace& here) {
  const Json growing = here.json({"leaks", "app.db"}).at("growing");
  REQUIRE(growing.size() == 1);
  return growing[0].at("verdict");
}

/// Returns the kind and the bytes of each View that is listed as unused, by its label.
std::map<std::string, std::pair<std::string, std::uint64_t>> unused_views(Workspace& here) {
  std::map<std::string, std::pair<std::string, std::uint64_t>> views;
  const Json unused = here.only_device().at("unused");
  for (const Json& site : unused.at("sites"))
    views[site.at("stack").at(0).at("function")] = {site.at("kind"), site.at("bytes")};
  return views;
}

/// Releases of Kokkos before 3.7 read only the older variable.
Outcome record_on_kokkos(Workspace& here, const std::string& job, Environment variables = {}) {
  variables.emplace("KOKKOS_PROFILE_LIBRARY", kit("prefix/lib/memtally/libmemtally_kokkos.so"));
  const Outcome outcome = here.record({kit("bin/kokkos_views"), job}, Way::run, variables);
  REQUIRE(outcome.status == 0);
  return outcome;
}

}  // namespace

TEST_CASE("a View that leaks is told by its label and its line, with all its blocks", "[both]") {
  const Way way = GENERATE(Way::run, Way::preload);
  const std::string sort = GENERATE("plain", "managed");
  Workspace here;
  const Outcome outcome = here.record_cleanly(scenario({"kokkos_leak", sort}), way);
  CHECK_THAT(outcome.out, !contains("fence"));
  const Json in_use = here.only_device()["in_use"];
  CHECK(figures_of(in_use) == Figures{8 * mib + 20 * (64 * kib), 20 * (8 * mib + 64 * kib), 40, 0});
  CHECK(in_use["idle"]["peak_bytes"] == 0);
  CHECK_THAT(only_verdict(here),
             contains("kokkos.cpp:" + std::to_string(outcome.marked_line("leak")) +
                      ", for the View \"halo <'x'>\", keeps 64.0 KiB more in every step, since step 1"));
}

TEST_CASE("Views that leak under numbered labels are told by their line alone", "[both]") {
  Workspace here;
  const int line = here.record_cleanly(scenario({"kokkos_leak", "numbered"})).marked_line("leak");
  CHECK_THAT(only_verdict(here), contains("kokkos.cpp:" + std::to_string(line) + " ke") && !contains("halo"));
}

TEST_CASE("the copies of a View's header are no use of it, and Kokkos's own blocks are not listed",
          "[both]") {
  Workspace here;
  here.record_cleanly(scenario({"kokkos_waste"}), Way::run, {{"MEMTALLY_USES", "1"}});
  CHECK(unused_views(here) == decltype(unused_views(here)){{"the View \"never\"", {"never_used", 3 * mib}},
                                                           {"the View \"early\"", {"taken_early", 5 * mib}},
                                                           {"the View \"late\"", {"freed_late", 7 * mib}}});
}

TEST_CASE("the user's own tool for Kokkos sees what it sees alone", "[both]") {
  const Environment tool{{"KOKKOS_TOOLS_LIBS", kit("bin/libkokkos_tool.so")}};
  Workspace here;
  const std::string alone = here.run(scenario({"kokkos_leak"}), tool).out;
  CHECK_THAT(alone, contains("tool started") && contains("tool saw Cuda scratch"));
  CHECK(here.record_cleanly(scenario({"kokkos_leak"}), Way::run, tool).out == alone);
  CHECK_THAT(only_verdict(here), contains("halo"));
}

TEST_CASE("each leak on Kokkos itself is told by its line and label", "[.gpu][real-kokkos]") {
  const auto [job, claim] = GENERATE(table<const char*, const char*>({
      {"keeps_views", ", for the View \"halo\", keeps 1.0 MiB more in every step, since step 1"},
      {"keeps_dual_views", ", for the View \"halo\", keeps 1.0 MiB more in every step, since step 1"},
      {"keeps_managed_views", ", for the View \"halo\", keeps 64.0 KiB more in every step, since step 1"},
      {"keeps_numbered_views", " kept 1.0 MiB more in every step"},
      {"forgets_kokkos_free", ", for the View \"halo\", keeps 1.0 MiB more in every step, since step 1"},
      {"forgets_cuda_free", " keeps 1.0 MiB more in every step, since step 1"},
      {"resizes", ", for the View \"halo\", asks for a larger block each time"},
  }));
  CAPTURE(job);
  Workspace here;
  const int line = record_on_kokkos(here, job).marked_line("leak");
  CHECK_THAT(only_verdict(here), contains("views.cu:" + std::to_string(line) + claim));
}

TEST_CASE("a healthy job on Kokkos itself gets no finding and its own tool runs as alone",
          "[.gpu][real-kokkos]") {
  const std::string library = kit("bin/libkokkos_tool.so");
  const Environment tool{
      {"KOKKOS_TOOLS_LIBS", library}, {"KOKKOS_PROFILE_LIBRARY", library}, {"MEMTALLY_USES", "1"}};
  Workspace here;
  const std::string alone = here.run({kit("bin/kokkos_views"), "healthy"}, tool).out;
  CHECK_THAT(alone, contains("tool saw Cuda flux"));
  CHECK(record_on_kokkos(here, "healthy", tool).out == alone);
  CHECK_THAT(here.text_report(), contains("Nothing keeps growing") && !contains("cached but idle"));
  CHECK(here.only_device()["in_use"]["peak_bytes"] == 25 * mib);
  CHECK(here.only_device()["unused"]["at_peak_bytes"] == 0);
}

TEST_CASE("planted Views on Kokkos itself are found to the byte", "[.gpu][real-kokkos]") {
  Workspace here;
  record_on_kokkos(here, "wastes", {{"MEMTALLY_USES", "1"}});
  // Kokkos gives its reductions pinned memory, so a View that no kernel was given is only not seen.
  CHECK(unused_views(here) == decltype(unused_views(here)){{"the View \"never\"", {"not_seen", 32 * mib}},
                                                           {"the View \"early\"", {"taken_early", 48 * mib}},
                                                           {"the View \"late\"", {"freed_late", 64 * mib}}});
}
