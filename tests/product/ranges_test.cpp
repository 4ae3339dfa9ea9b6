// NVTX: named ranges, and a program's own pools.
#include "tests/support/workspace.hpp"

namespace {

/// Each name's count, peak and net change in a layer, in MiB.
Json ranges_of(const Json& device, const char* layer) {
  Json ranges;
  for (const Json& range : device.at("ranges")) {
    ranges[range["name"].get<std::string>()] = {range["count"],
                                                range[layer]["peak_bytes"].get<double>() / mib,
                                                range[layer]["net_bytes"].get<double>() / mib};
  }
  return ranges;
}

}  // namespace

TEST_CASE("each range name has its peak and its net change", "[both]") {
  const Way way = GENERATE(Way::run, Way::injection, Way::preload);
  Workspace here;
  here.record_cleanly(
      scenario({"ranges"}), way,
      way == Way::injection ? Environment{{"NVTX_INJECTION64_PATH", library_path()}} : Environment{});
  CHECK(ranges_of(here.only_device(), "allocated") ==
        Json{{"whole run", {1, 40, 5}}, {"étape", {3, 40, 3}}, {"solver:tidy\x1b[2J", {1, 11, -8}}});
  CHECK_THAT(here.memtally({"report", "app.db"}).out,
             contains("+3.0 MiB        3  étape") && !contains("\x1b"));
  CHECK(here.sql("SELECT count(*), sum(end = 0) FROM NamedRange") == Words{"5|1"});
}

TEST_CASE("range names past the limit are recorded as one") {
  Workspace here;
  here.record_cleanly(scenario({"many_ranges"}));
  CHECK(here.sql("SELECT name, count FROM ranges WHERE count > 1") == Words{"(further names)|50"});
}

TEST_CASE("a library's domain does not use up the program's range names") {
  Workspace here;
  here.record_cleanly(scenario({"library_with_many_names"}));
  CHECK(here.sql("SELECT DISTINCT name, count FROM ranges WHERE name NOT LIKE 'library:%' ORDER BY name") ==
        Words{"(further names)|50", "own|1"});
}

TEST_CASE("a program that uses NVTX and no CUDA leaves no file", "[both]") {
  Workspace here;
  here.record_cleanly(scenario({"ranges_without_cuda"}), Way::preload);
  CHECK(here.files().empty());
}

TEST_CASE("the example's own pool shows in the in-use layer", "[both]") {
  Workspace here;
  here.record_cleanly({kit("bin/pool")});
  const Json device = here.only_device();
  CHECK(device["allocated"]["peak_bytes"] == 1024 * mib);
  CHECK(figures_of(device["in_use"]) == Figures{256 * mib, 352 * mib, 5, 0});
  CHECK(device["in_use"]["idle"]["peak_bytes"] == 1024 * mib);
  CHECK(ranges_of(device, "in_use") == Json{{"load", {1, 192, 192}}, {"step", {4, 256, 0}}});
  CHECK_THAT(here.memtally({"report", "app.db"}).out, contains("in use (workspace)") && contains("in take"));
}

TEST_CASE("regions come in batches and are resized and reset", "[both]") {
  const bool resets = GENERATE(false, true);
  Workspace here;
  here.record_cleanly(scenario({"heap_in_batches"}) + (resets ? Words{"reset"} : Words{}));
  CHECK(figures_of(here.only_device()["in_use"]) == Figures{7 * mib, 8 * mib, 3, resets ? 0 : 5 * mib});
}

TEST_CASE("of pools within pools only the outer blocks count", "[both]") {
  const std::string depth = GENERATE("1", "4");
  const std::string way = GENERATE("handle", "pointer", "reset", "unregister");
  INFO(depth << " deep, by " << way);
  Workspace here;
  here.record_cleanly(scenario({"nested_heaps", depth, way}));
  const Json in_use = here.only_device().at("in_use");
  CHECK(figures_of(in_use) == Figures{128 * mib, 128 * mib, 2, 64 * mib});
  CHECK(in_use["idle"]["live_at_end_bytes"] == 192 * mib);
}

TEST_CASE("thousands of ranges that are open at once each have their figures, in a window too") {
  constexpr std::int64_t count = 3000;
  Workspace here;
  here.record_cleanly(scenario({"open_ranges", std::to_string(count)}));
  for (const Words& arguments : {Words{"app.db"}, Words{"--from", "0s", "app.db"}}) {
    const Json ranges = here.report(arguments)["processes"][0]["devices"][0]["ranges"];
    REQUIRE(ranges.size() == count);
    std::int64_t wrong = 0;
    for (const Json& range : ranges) {
      const std::int64_t place = std::stol(range["name"].get<std::string>().substr(sizeof "request"));
      // Those before it had begun when it began, and those after it were open when it ended.
      const Json expected{{"peak_bytes", count * 1024}, {"net_bytes", (count - 1 - place - place) * 1024}};
      if (range["allocated"] != expected) ++wrong;
    }
    CHECK(wrong == 0);
  }
}
