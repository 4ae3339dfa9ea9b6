// The in-use layer: PyTorch's allocator and CuPy's pool, on fakes of them or on the real ones.
#include "tests/support/workspace.hpp"

namespace {

/// The first line of a stack that lies in one of the tests' scripts, outside their helpers.
int line_in_script(const Json& stack) {
  for (const Json& frame : stack) {
    const bool is_ours =
        frame["file"].is_string() && frame["file"].get<std::string>().starts_with(kit("scripts"));
    if (is_ours && frame["function"] != "tensor") return frame["line"];
  }
  return 0;
}

Json fatal_refusal_in_script(Workspace& here, const Words& command) {
  const Outcome outcome = here.record(command, Way::run, with_frameworks());
  INFO(outcome.err);
  REQUIRE(outcome.status == 1);
  const Json failures = here.only_device().at("failures");
  REQUIRE(failures.size() == 1);
  CHECK(failures[0]["fatal"] == true);
  CHECK(line_in_script(failures[0]["stack"]) == outcome.marked_line("refused"));
  Json failure = failures[0];
  failure["printed"] = outcome.out;
  return failure;
}

}  // namespace

TEST_CASE("tensors fill the in-use layer however memtally is started and whenever torch is imported",
          "[both]") {
  const Way way = GENERATE(Way::run, Way::injection, Way::preload);
  const std::string function = GENERATE("steps", "late_import");
  Workspace here;
  const Outcome outcome = here.record_cleanly(script("tensors.py", {function}), way, with_frameworks());
  const Json device = here.only_device();
  const Json& in_use = device.at("in_use");
  CHECK(outcome.marked_line("peak") == 160);
  CHECK(in_use["peak_bytes"] == 160 * mib);
  CHECK(in_use["total_bytes"] == 256 * mib);
  CHECK(in_use["count"] == 7);
  CHECK(in_use["pools"] == Json{"PyTorch"});
  CHECK(in_use["idle"]["peak_bytes"] == 96 * mib);
  REQUIRE(in_use["peak_sites"].size() == 2);
  CHECK(line_in_script(in_use["peak_sites"][0]["stack"]) == outcome.marked_line("activations"));
  CHECK(line_in_script(in_use["peak_sites"][1]["stack"]) == outcome.marked_line("weights"));
  CHECK(line_in_script(device["allocated"]["peak_sites"][0]["stack"]) == outcome.marked_line("activations"));
  CHECK(here.sql("SELECT count(*), count(DISTINCT file) FROM blocks_in_use WHERE end_seconds > start_seconds "
                 "AND bytes = 32 << 20") == Words{"6|1"});
  CHECK_THAT(here.text_report(),
             contains("in use (PyTorch)") && contains("96.0 MiB in 3 blocks       tensors.py:"));
  if (!on_gpu()) CHECK(outcome.marked_line("reports") == 13);
}

TEST_CASE("small tensors that pin large segments are diagnosed as fragmentation", "[both][alone]") {
  Workspace here;
  const Json failure = fatal_refusal_in_script(here, script("tensors.py", {"fragment"}));
  const Json& cache = failure.at("cache");
  CHECK(failure["cause"] == "fragmentation");
  CHECK(cache["in_use_bytes"] == 32 * mib);
  CHECK(cache["largest_idle_bytes"] == failure["bytes"].get<std::uint64_t>() / 2 - 4 * mib);
  CHECK(cache["idle_bytes"] == 8 * cache["largest_idle_bytes"].get<std::uint64_t>());
  REQUIRE(cache["pinned_by"].size() == 1);
  CHECK(line_in_script(cache["pinned_by"][0]["stack"]) ==
        Outcome{1, failure["printed"], ""}.marked_line("pin"));
  CHECK_THAT(here.text_report(), contains("ended out of memory") && contains("cached but in pieces") &&
                                     contains("expandable_segments:True"));
}

TEST_CASE("tensors that fill the card are not fragmentation", "[both][alone]") {
  Workspace here;
  CHECK(fatal_refusal_in_script(here, script("tensors.py", {"fill"}))["cause"] == "device_full");
  CHECK_THAT(here.text_report(),
             contains("allocated by PyTorch's allocator") && !contains("expandable_segments"));
}

TEST_CASE("a limit on the process is told from a full card", "[both]") {
  Workspace here;
  CHECK(fatal_refusal_in_script(here, script("tensors.py", {"limit"}))["cause"] == "limit");
  CHECK_THAT(here.text_report(), contains("set_per_process_memory_fraction"));
}

TEST_CASE("a refusal inside a MemPool is the card's, whichever way its library asks the driver",
          "[both][alone]") {
  const std::string way = GENERATE("plain", "mapped");
  Workspace here;
  CHECK(fatal_refusal_in_script(here, script("tensors.py", {"fill_own_pool", way}))["cause"] ==
        "device_full");
  CHECK_THAT(here.text_report(), contains("Who held") && !contains("set_per_process_memory_fraction"));
}

TEST_CASE("tensors outlive the unmapping of their memory", "[both]") {
  struct Case {
    std::string variation;
    Words allocated;  ///< The MiB held at each pause, and at the end.
    Words in_use;
    std::uint64_t idle_at_end;
  };
  const Case expected = GENERATE(Case{"plain", {"96", "0", "96", "224"}, {"96", "224"}, 0},
                                 Case{"pieces", {"96", "0", "96", "224"}, {"96", "224"}, 0},
                                 Case{"free", {"96", "0", "96", "224"}, {"96", "64", "192"}, 32 * mib},
                                 Case{"kill", {"96", "0"}, {"96"}, 0});
  INFO(expected.variation);
  Workspace here;
  const Outcome outcome =
      here.record(script("tensors.py", {"sleep_wake", expected.variation}), Way::run, with_frameworks());
  INFO(outcome.err);
  REQUIRE(outcome.status == (expected.variation == "kill" ? 137 : 0));
  const Json in_use = here.only_device().at("in_use");
  CHECK(in_use["idle"]["live_at_end_bytes"] == expected.idle_at_end);
  CHECK(in_use["idle"]["peak_bytes"] == expected.idle_at_end);
  if (outcome.status == 0)
    CHECK(in_use["peak_bytes"].get<std::uint64_t>() / mib == std::stoul(expected.in_use.back()));

  // A busy machine may add pauses of its own, so the levels need only come in this order.
  const auto passes_through = [&](const std::string& layer, const Words& levels) {
    const Words held = here.sql("SELECT last_bytes >> 20 FROM timeline_by_layer WHERE layer = '" + layer +
                                "' ORDER BY seconds");
    auto next = levels.begin();
    for (const std::string& level : held) {
      if (next != levels.end() && *next == level) ++next;
    }
    return next == levels.end() && held.back() == levels.back();
  };
  CHECK(passes_through("allocated", expected.allocated));
  CHECK(passes_through("in_use", expected.in_use));
  CHECK(here.sql("SELECT count(*), count(end_seconds) FROM blocks_in_use WHERE bytes = 32 << 20") ==
        Words{expected.variation == "free" ? "3|1" : "3|0"});
}

TEST_CASE("a refusal that PyTorch survives by emptying its cache is not fatal", "[both][alone]") {
  Workspace here;
  REQUIRE(here.record(script("tensors.py", {"survive"}), Way::run, with_frameworks()).status == 1);
  const Json failures = here.only_device().at("failures");
  REQUIRE(failures.size() == 1);
  CHECK(failures[0]["fatal"] == false);
  CHECK(failures[0]["recovered"] == true);
}

TEST_CASE("on a torch without the hook the report says that it cannot see inside") {
  Workspace here;
  here.record_cleanly(script("tensors.py", {"steps"}), Way::run,
                      with_frameworks({{"FAKE_TORCH", "without_hook"}}));
  const Json device = here.only_device();
  CHECK(device["in_use"].is_null());
  CHECK(device["allocated"]["peak_bytes"] == 160 * mib);
  CHECK_THAT(here.text_report(), contains("cannot see inside this PyTorch"));
}

TEST_CASE("CuPy's pool fills the in-use layer from every thread", "[both]") {
  const Way way = GENERATE(Way::run, Way::preload);
  Workspace here;
  const Outcome outcome = here.record_cleanly(script("arrays.py"), way, with_frameworks());
  const Json in_use = here.only_device().at("in_use");
  CHECK(outcome.marked_line("peak") == 64);
  CHECK(in_use["peak_bytes"] == 64 * mib);
  CHECK(in_use["total_bytes"] == 113 * mib);
  CHECK(in_use["pools"] == Json{"CuPy"});
  CHECK(line_in_script(in_use["peak_sites"][0]["stack"]) == outcome.marked_line("scratch"));
  CHECK(line_in_script(in_use["peak_sites"][1]["stack"]) == outcome.marked_line("kept"));
  CHECK_THAT(in_use.dump(), !contains("memtally_cupy"));
}

TEST_CASE("CuPy's own limit is a cause", "[both]") {
  Workspace here;
  CHECK(fatal_refusal_in_script(here, script("arrays.py", {"limit"}))["cause"] == "limit");
}

TEST_CASE("a user's sitecustomize still runs and the path is as it was", "[both]") {
  Workspace here;
  const Words show{
      "python3", "-c",
      "import sys; print(sys.path, getattr(sys.modules.get('sitecustomize'), '__file__', None))"};
  CHECK(here.record(show).out == here.run(show).out);

  std::filesystem::create_directory(here.path("own"));
  here.write("own/sitecustomize.py", "print('customised 1')\n");
  const Environment variables = with_frameworks({{"PYTHONPATH", here.path("own")}});
  CHECK(here.record(show, Way::run, variables).out == here.run(show, variables).out);
  CHECK(here.record_cleanly(script("arrays.py"), Way::run, variables).marked_line("customised") == 1);
  CHECK(here.only_device()["in_use"]["peak_bytes"] == 64 * mib);
}
