// The allocators of XLA and Numba, and PyTorch's cache of pinned memory.
#include <iostream>

#include "tests/support/workspace.hpp"

namespace {

Words arena_job(const std::string& layout, const char* arrays) {
  return scenario({"arena_fills", kit("fake/xla/" + layout + "/xla_cuda_plugin.so"), arrays});
}

std::string first_verdict(Workspace& here) {
  return here.json({"leaks", "app.db"}).at("growing").at(0).at("verdict");
}

}  // namespace

TEST_CASE("the arrays in XLA's arena have their lines, and an arena on the host is left out") {
  Workspace here;
  const int line = here.record_cleanly(arena_job("known", "20")).marked_line("leak");
  const Json process = here.only_process();
  const Json& device = process["devices"][0];
  CHECK(device["allocated"]["peak_bytes"] == 100 * mib);
  CHECK(figures_of(device["in_use"]) == Figures{80 * mib + 1024, 20 * (4 * mib + 1024), 40, 80 * mib});
  CHECK(process["pinned"]["peak_bytes"] == 8 * mib);
  CHECK(process["blind_spots"].empty());
  CHECK(here.json({"leaks", "app.db"})["growing"].size() == 1);
  CHECK_THAT(here.json({"leaks", "app.db"})["growing"][0]["stack"].dump(),
             contains("\"line\":" + std::to_string(line)));
  const Json option = here.json({"fit", "app.db"})["processes"][0]["devices"][0]["options"][0];
  CHECK(option["smallest_cache_bytes"] > 80 * mib);
  CHECK(option["smallest_cache_bytes"] < 81 * mib);
}

TEST_CASE("padding that drifts in XLA's arena is no growth, and hides no small leak at the same line") {
  const int seed = GENERATE(range(0, 12));
  CAPTURE(seed);
  const Words job =
      scenario({"arena_drifts", kit("fake/xla/known/xla_cuda_plugin.so"), std::to_string(seed)});
  Workspace healthy;
  healthy.record_cleanly(job + Words{"0"});
  CHECK_THAT(healthy.text_report(), contains("Nothing keeps growing"));
  Workspace leaking_much;
  leaking_much.record_cleanly(job + Words{"4096"});
  CHECK_THAT(leaking_much.text_report(), contains("Memory keeps growing"));
  Workspace leaking;
  leaking.record_cleanly(job + Words{"4"});
  CHECK_THAT(first_verdict(leaking), contains("keeps 4.0 KiB more"));
  CHECK_THAT(leaking.memtally({"report", "--from", "0.001s", "app.db"}).out, contains("keeps 4.0 KiB more"));
}

TEST_CASE("a refusal by XLA's arena is put down to what grew") {
  Workspace here;
  CHECK(here.record(arena_job("known", "30")).status == 1);
  const Json failure = here.only_device()["failures"].at(0);
  CHECK(failure["bytes"] == 4 * mib);
  CHECK(failure["fatal"] == true);
  CHECK(failure["cause"] == "limit");
  CHECK_THAT(here.text_report(), contains("It ran out because"));
}

TEST_CASE("an arena that refuses its first request is not taken for one of unknown layout") {
  Workspace here;
  CHECK(here.record(scenario({"arena_refuses_at_once", kit("fake/xla/known/xla_cuda_plugin.so")})).status ==
        1);
  CHECK_THAT(here.text_report(), contains("200.0 MiB refused by JAX") && !contains("layout"));
}

TEST_CASE("an arena of unknown layout is left alone, and the report says so") {
  Workspace here;
  here.record_cleanly(arena_job("other", "20"), Way::run, {{"MEMTALLY_USES", "1"}});
  CHECK(here.only_device()["in_use"].is_null());
  CHECK(here.only_device()["unused"].is_null());
  CHECK_THAT(here.text_report(), contains("does not know the layout") && !contains("Nothing keeps growing"));
}

TEST_CASE("an arena of pinned memory that keeps doubling leaves growth unknown") {
  const int doublings = GENERATE(2, 4);
  Workspace here;
  here.record_cleanly(
      scenario({"host_arena_doubles", kit("fake/xla/known/xla_cuda_plugin.so"), std::to_string(doublings)}));
  CHECK_THAT(here.text_report(),
             contains(doublings == 2 ? "Nothing keeps growing" : "enlarged again and again"));
}

TEST_CASE("a refused request beside the arena needs its room outside the arena") {
  Workspace here;
  CHECK(here.record(scenario({"refused_beside_arena", kit("fake/xla/known/xla_cuda_plugin.so")})).status ==
        1);
  const Json option = here.json({"fit", "app.db"})["processes"][0]["devices"][0]["options"][0];
  CHECK(option["smallest_cache_bytes"] < 101 * mib);
  CHECK(option["needs_bytes"] > 20'100 * mib);
}

TEST_CASE("the arena is followed where PyTorch has created the context first", "[.gpu]") {
  Workspace here;
  const Outcome outcome = here.record(script("train_jax.py", {"keep", "after_torch"}), Way::run,
                                      {{"XLA_PYTHON_CLIENT_MEM_FRACTION", "0.03"}});
  REQUIRE(outcome.status == 0);
  CHECK_THAT(first_verdict(here), contains("for the function jit_advance, keeps 4.0 MiB more in every step"));
}

TEST_CASE("the peak in use under JAX is XLA's own", "[.gpu]") {
  const std::string job = GENERATE("keep", "flax");
  const bool preallocates = GENERATE(true, false);
  Workspace here;
  const Outcome outcome = here.record(script("train_jax.py", {job}), Way::run,
                                      {{"XLA_PYTHON_CLIENT_PREALLOCATE", preallocates ? "true" : "false"},
                                       {"XLA_PYTHON_CLIENT_MEM_FRACTION", "0.03"}});
  REQUIRE(outcome.status == 0);
  INFO(here.text_report());
  const Json device = here.only_device();
  CHECK(device["in_use"]["peak_bytes"] == Json::parse(outcome.out)["in_use"]);
  std::cout << "measured: in use " << device["in_use"]["peak_bytes"] << ", XLA " << outcome.out;
  CHECK(device["fit"]["model_error"] < 0.03);
  if (job == "flax") CHECK_THAT(here.text_report(), contains("Nothing keeps growing"));
  if (job == "keep")
    CHECK_THAT(first_verdict(here),
               contains("train_jax.py:17, for the function jit_advance, keeps 4.0 MiB more in every step"));
}

TEST_CASE("a JAX job that fills its arena is told why", "[.gpu]") {
  Workspace here;
  CHECK(
      here.record(script("train_jax.py", {"refuse"}), Way::run, {{"XLA_PYTHON_CLIENT_MEM_FRACTION", "0.005"}})
          .status == 1);
  CHECK_THAT(here.text_report(), contains("It ran out because train_jax.py:17"));
}

TEST_CASE("blocks of Numba and of cuda-python are named for their line and their framework", "[.gpu]") {
  Workspace here;
  REQUIRE(here.record(script("keep_numba.py")).status == 0);
  CHECK_THAT(first_verdict(here), contains("keep_numba.py:21 keeps 4.0 MiB more in every step"));
  CHECK_THAT(here.text_report(),
             contains("through Numba") && contains("allocated by Numba") && !contains("cydriver"));
  Workspace other;
  REQUIRE(other.record(script("keep_numba.py", {"cuda-python"})).status == 0);
  CHECK(other.only_device()["allocated"]["peak_sites"][0]["location"] ==
        "keep_numba.py:24 in <module>, through cuda-python");
}

TEST_CASE("PyTorch's cache of pinned memory shows what was asked for and what is held", "[.gpu]") {
  Workspace here;
  here.record_cleanly(script("waste_torch.py"));
  const Json cache = here.only_process()["pinned"]["cache"];
  CHECK(cache["asked_bytes"] == 70 * mib);
  CHECK(cache["held_bytes"] == 136 * mib);
  CHECK_THAT(here.text_report(),
             contains("PyTorch held 136.0 MiB of pinned memory, for requests of 70.0 MiB"));
}
