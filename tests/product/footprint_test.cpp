// The footprint, against NVML and against what each call is known to take.
#include <cuda.h>

#include <cmath>

#include "tests/support/parts.hpp"

namespace {

/// For 132 processors of 2,048 threads, as the fake, an H100 and an H200 have.
constexpr double local_mib_per_kib = 264;

bool is_near(double value, double expected, double tolerance = 4) {
  return std::abs(value - expected) <= tolerance;
}

double end_mib(const Json& device) {
  return device.at("footprint").at("live_at_end_bytes").get<double>() / mib;
}

/// The device's report on two_acts, with or without a stranger that takes 3 GiB in the pause.
Json two_acts(Workspace& here, const Environment& variables, bool with_neighbour) {
  Job job = here.start_recording(scenario({"two_acts"}), Way::run, one_card(here, variables));
  here.wait_for("ready");
  Job neighbour = here.start(
      with_neighbour ? scenario({"hold", "3072", "go", "never"}) : Words{"touch", "go"}, one_card(here));
  const Outcome outcome = job.wait();
  CHECK(outcome.status == 0);
  CHECK(outcome.err.empty());
  return here.only_device();
}

}  // namespace

TEST_CASE("every part of the footprint is found and they add up to NVML's figure", "[both]") {
  Workspace here;
  const Outcome outcome = here.record_cleanly(scenario({"every_part"}));
  const Json parts = parts_against_nvml(here.only_device(), outcome.marked_line("peak"));
  const std::string text = here.memtally({"report", "--top", "20", "app.db"}).out;
  INFO(text);
  CHECK(mib_of(parts, "allocated", "libfirst.so") == 300);
  CHECK(is_near(mib_of(parts, "allocated", "scenarios"), 216, 0.1));
  CHECK(is_near(mib_of(parts, "rounding", "page"), 200, 0.1));
  CHECK(is_near(mib_of(parts, "rounding", "arrays"), 3, 2));
  CHECK(mib_of(parts, "pool_idle") == 128);
  CHECK(mib_of(parts, "graph", "pool") == 64);
  CHECK(mib_of(parts, "graph", "instantiated") > 20);
  CHECK(is_near(mib_of(parts, "context", "streams"), 22));
  CHECK(mib_of(parts, "code", "scenarios") >= 400);
  CHECK(is_near(mib_of(parts, "local_memory", "deep"), 15 * local_mib_per_kib));
  CHECK(is_near(mib_of(parts, "local_memory", "cudaDeviceSetLimit"), 16 * local_mib_per_kib));
  CHECK(part_of(parts, "local_memory", "cudaDeviceSetLimit")["stack"][0]["line"] ==
        outcome.marked_line("limit"));
  CHECK(is_near(mib_of(parts, "device_heap", "hungry"), 258));
  if (!captures_directly()) CHECK(part_of(parts, "memtally")["estimated"] == true);
  CHECK(here.sql("SELECT function FROM footprint_at_peak WHERE kind = 'context' AND stack <> 0 ORDER BY 1") ==
        Words{"create_context", "start_cuda"});
  CHECK_THAT(text, contains("local memory for deep (16.0 KiB per thread)") && contains("(lazy loading)") &&
                       contains("lay on a GPU is unknown"));
}

TEST_CASE("samples take nothing from a context that is slow to make") {
  Workspace here;
  const Outcome outcome =
      here.record_cleanly(scenario({"every_part"}), Way::run, {{"FAKE_CUDA_CONTEXT_MS", "500"}});
  const Json parts = parts_against_nvml(here.only_device(), outcome.marked_line("peak"));
  CHECK(mib_of(parts, "context", "context") == 2 * 518);
}

#if CUDA_VERSION >= 13000
TEST_CASE("a context that an old CUPTI does not report is unexplained and its refusal is not listed",
          "[cupti]") {
  // With no call to wait for, a sample finds the memory before the context is announced.
  const Environment old_cupti{{"FAKE_CUPTI_VERSION", "18"}, {"FAKE_CUDA_CONTEXT_MS", "500"}};
  Workspace here;
  const Outcome outcome = here.record_cleanly(scenario({"every_part"}), Way::run, old_cupti);
  const Json footprint = here.only_device()["footprint"];
  CHECK(footprint["peak_bytes"].get<double>() / mib == outcome.marked_line("peak"));
  CHECK(mib_of(footprint["parts"], "unexplained") == 518 + 12);

  Workspace starved;
  CHECK(starved.record(scenario({"starve", "context"}), Way::run, old_cupti).status == 1);
  CHECK(starved.only_device()["failures"].empty());
}
#endif

TEST_CASE("memtally's own share is what the program takes more than it does alone", "[both]") {
  Workspace here;
  const int alone = here.run(scenario({"bare_context"})).marked_line("context");
  const int recorded = here.record_cleanly(scenario({"bare_context"})).marked_line("context");
  const Json parts = parts_against_nvml(here.only_device(), recorded);
  CHECK(mib_of(parts, "context") == alone);
  CHECK(mib_of(parts, "memtally") == recorded - alone);
}

TEST_CASE("a short spike sets the peak and what was given back does not", "[both]") {
  Workspace here;
  const Outcome outcome = here.record_cleanly(scenario({"one_after_another"}));
  const Json device = here.only_device();
  const Json parts = parts_against_nvml(device, outcome.marked_line("peak"));
  CHECK(is_near(mib_of(parts, "local_memory"), 5 * local_mib_per_kib));
  CHECK(mib_of(parts, "pool_idle") + mib_of(parts, "allocated") == 0);
  CHECK(end_mib(device) == outcome.marked_line("end"));
}

TEST_CASE("a reset takes the context's parts along and sampling makes no new one", "[both]") {
  Workspace here;
  const Outcome outcome = here.record_cleanly(scenario({"reset_and_rest"}));
  CHECK(end_mib(here.only_device()) == outcome.marked_line("end"));
  CHECK(here.sql("SELECT kind FROM FootprintPart WHERE moment = 0 ORDER BY 1") ==
        (captures_directly() ? Words{"context", "pool_idle"} : Words{"context", "memtally", "pool_idle"}));
}

TEST_CASE("what other threads take during a measurement is not counted twice", "[both]") {
  Workspace here;
  const int end = here.record_cleanly(scenario({"growth_among_threads"})).marked_line("end");
  const Json device = here.only_device();
  const Json parts = checked_parts(device);
  INFO(parts);
  CHECK(end_mib(device) == end);
  CHECK(device["footprint"]["peak_bytes"].get<double>() / mib - mib_of(parts, "allocated") == end);
  CHECK(is_near(mib_of(parts, "local_memory", "deep"), 15 * local_mib_per_kib));
  CHECK(mib_of(parts, "unexplained") == 0);
}

TEST_CASE("threads may start CUDA and load code all at once", "[both]") {
  Workspace here;
  const Outcome outcome = here.record_cleanly(scenario({"threads_start_together"}));
  const Json parts = parts_against_nvml(here.only_device(), outcome.marked_line("peak"));
  INFO(parts);
  CHECK(part_of(parts, "context", "context")["bytes"] == 518 * mib);
  CHECK(is_near(mib_of(parts, "local_memory"), 15 * local_mib_per_kib, 16));
}

TEST_CASE("code that is loaded eagerly is named so", "[both][cupti]") {
  for (const std::string mode : {"EAGER", "LAZY"}) {
    Workspace here;
    const Outcome outcome =
        here.record_cleanly(scenario({"libraries"}), Way::run, {{"CUDA_MODULE_LOADING", mode}});
    const Json parts = parts_against_nvml(here.only_device(), outcome.marked_line("peak"));
    CHECK(is_near(mib_of(parts, "code", "scenarios"), mode == "EAGER" ? 800 : 0));
    if (mode == "EAGER") CHECK(part_of(parts, "code")["loading"] == "eager");
  }
}

TEST_CASE("an unrecorded process beside ours moves no figure", "[both]") {
  Workspace alone;
  Workspace beside;
  CHECK(checked_parts(two_acts(beside, {}, true)) == checked_parts(two_acts(alone, {}, false)));
}

TEST_CASE("however NVML fails the footprint is a marked estimate without the neighbour's memory") {
  using Case = std::pair<std::string, const char*>;
  const auto [way, reason] =
      GENERATE(Case{"absent", "cannot be loaded"}, Case{"no_start", "does not start"},
               Case{"unknown_gpu", "does not give"}, Case{"mig", "does not give"},
               Case{"no_figures", "does not give"}, Case{"foreign_pids", "as in a container"},
               Case{"hidden", "which process"}, Case{"lost", "stopped answering"});
  Environment variables{{"FAKE_NVML", way}};
  if (way == "absent") variables["LD_LIBRARY_PATH"] = kit("fake/driver");
  INFO(way);
  Workspace reference;
  Workspace here;
  const Json exact = checked_parts(two_acts(reference, {}, false));
  const Json device = two_acts(here, variables, true);
  const Json parts = checked_parts(device);
  const std::string text = here.memtally({"report", "app.db"}).out;
  INFO(text);

  CHECK(device["footprint"]["estimated"] == true);
  for (const Json& part : parts) CHECK(part["estimated"] == (part["kind"] != "allocated"));
  for (const char* kind : {"allocated", "rounding", "code", "local_memory", "unexplained"})
    CHECK(mib_of(parts, kind) == mib_of(exact, kind));
  // The driver tells nothing until there is a context. A machine with a GPU has an NVML that knows no fake.
  if (way == "absent" || way == "no_start" || way == "unknown_gpu") {
    CHECK(mib_of(parts, "context") == 0);
    CHECK_THAT(text, contains("the size of the context on GPU 0 could not be measured"));
  } else {
    CHECK(is_near(mib_of(parts, "context"), mib_of(exact, "context"), 8));
  }
  CHECK_THAT(text, contains("Footprint of an estimated") &&
                       (contains(reason) || contains(way == "absent" ? "NVML does not" : reason)));
}

TEST_CASE("a long list of processes is read whole") {
  Workspace here;
  const Outcome outcome =
      here.record_cleanly(scenario({"bare_context"}), Way::run, {{"FAKE_NVML", "crowded"}});
  parts_against_nvml(here.only_device(), outcome.marked_line("context"));
}

TEST_CASE("a client of MPS and a process that also draws are measured exactly") {
  Workspace here;
  here.record_cleanly(scenario({"hold", "100"}), Way::run, {{"FAKE_NVML", GENERATE("mps", "desktop")}});
  CHECK(here.only_device()["footprint"]["estimated"] == false);
  parts_against_nvml(here.only_device(), 618 + own_mib());
}

TEST_CASE("at a refusal a display server and a client of MPS are among the holders") {
  const std::string way = GENERATE("mps", "desktop");
  Workspace here;
  const Environment variables = one_card(here, {{"FAKE_NVML", way}});
  const Job stranger = here.start(scenario({"hold", "3072", "ready", "never"}), variables);
  here.wait_for("ready");
  here.record(scenario({"starve", "allocation"}), Way::run, variables);
  const Json held = here.report()["processes"][0]["devices"][0]["failures"][0]["held_by"]["processes"];
  REQUIRE(held.size() == 2);
  CHECK(held[0]["pid"] == stranger.pid());
  CHECK(held[0]["bytes"] == (518 + 3072) * mib);
  CHECK(held[1]["bytes"] == (way == "mps" ? 30 : 900) * mib);
}

TEST_CASE("a context on a GPU where no kernel ran is pointed out") {
  Workspace here;
  here.record_cleanly(scenario({"stray_context"}));
  const Json devices = here.only_process().at("devices");
  CHECK_THAT(devices.at(0)["advice"].dump(), contains("ran no kernel on this GPU") && contains("518.0 MiB"));
  CHECK(devices.at(1)["advice"].empty());
}

TEST_CASE("the block that made a pool grow is not idle at the peak") {
  Workspace here;
  here.record_cleanly(scenario({"pool_sets_the_peak"}));
  const Json parts = checked_parts(here.only_device());
  CHECK(mib_of(parts, "allocated") == 400);
  CHECK(mib_of(parts, "pool_idle") == 16);
}
