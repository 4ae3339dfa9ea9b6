// Sharing CUPTI where that can be done, and saying so where it cannot.
#include <iostream>

#include "tests/support/workspace.hpp"

namespace {

Words with_cupti(const Words& arguments) { return Words{kit("bin/scenarios_with_cupti")} + arguments; }

Environment cupti_at_hand() {
  if (on_gpu()) return {};
  return {{"LD_LIBRARY_PATH", kit("fake/driver") + ":" + kit("fake/nvml") + ":" + kit("fake/toolkit/lib64")}};
}

Environment with_kernel_times() {
  Environment variables = cupti_at_hand();
  variables["MEMTALLY_KERNEL_TIMES"] = "1";
  return variables;
}

}  // namespace

TEST_CASE("a profiler inside the program sees what it does alone and so does memtally", "[both]") {
  const std::string alone = Workspace().run(with_cupti({"profile_twice"}), cupti_at_hand()).out;
  CHECK(alone == "2 allocations, 2 streams, 4 kernels\n");
  for (const Way way : every_way) {
    Workspace here;
    CHECK(here.record_cleanly(with_cupti({"profile_twice"}), way, cupti_at_hand()).out == alone);
    const Json device = here.only_device();
    CHECK(figures_of(device["allocated"]) == Figures{mib, 7 * mib, 7, 0});
    CHECK(device["launches"]["kernels"] == 7);
  }
}

TEST_CASE("a profiler that names its subscription in every call sees what it does alone", "[both][cupti]") {
  const Words command = with_cupti({"profile_by_handle"});
  const std::string alone = Workspace().run(command, cupti_at_hand()).out;
  if (on_gpu() && alone.empty()) {
    std::cout << "measured: nothing, since these calls need CUPTI 13.2 or later\n";
    return;
  }
  CHECK(alone == "1 callbacks, 6 allocations, 4 kernels\n");
  Workspace here;
  CHECK(here.record_cleanly(command, Way::run, cupti_at_hand()).out == alone);
  CHECK(here.only_device()["allocated"]["count"] == 7);

  Workspace timed;
  CHECK(timed.record(command, Way::run, with_kernel_times()).out == alone);
  CHECK_THAT(timed.text_report(), contains("kernel times stop"));
}

TEST_CASE("a CUPTI for CUDA 11.8 is told from one for 12.0 that has the same version", "[cupti]") {
  const std::string old_cupti = kit("fake/old/libcupti.so.11.8");
  Workspace here;
  const Outcome chosen = here.record(scenario({"tiny"}), Way::injection,
                                     {{"FAKE_CUPTI_VERSION", "18"}, {"MEMTALLY_CUPTI", old_cupti}});
  CHECK(chosen.status == 0);
  CHECK_THAT(chosen.err, contains("is for CUDA 11") && contains("Install CUPTI"));
  const Outcome brought = Workspace().record(scenario({"tiny"}), Way::injection,
                                             {{"FAKE_CUPTI_VERSION", "18"}, {"LD_PRELOAD", old_cupti}});
  CHECK(brought.status == 0);
  CHECK_THAT(brought.err, contains("Use a build of the program for CUDA 12"));
}

TEST_CASE("XLA is not led to think that Nsight is attached", "[both]") {
  const Outcome outcome = Workspace().record_cleanly(scenario({"ask_as_xla_does"}));
  CHECK(outcome.out == "TSL 0\nown 1\n");
}

TEST_CASE("pages that memtally patches are read-only again", "[both]") {
  const Way way = GENERATE(Way::run, Way::preload);
  CHECK_THAT(Workspace().record_cleanly(scenario({"check_protection"}), way).out, !contains("writable"));
}

TEST_CASE("kernel times that a profiler takes over are said to be missing", "[both][cupti]") {
  Workspace here;
  CHECK(here.record(with_cupti({"profile_twice"}), Way::run, with_kernel_times()).out ==
        "2 allocations, 2 streams, 4 kernels\n");
  CHECK(here.report()["complete"] == false);
}

TEST_CASE("a profiler that gets its buffers unseen keeps its records and so does memtally", "[both][cupti]") {
  const bool is_later = GENERATE(false, true);
  const Words command = with_cupti({"trace_unseen"}) + (is_later ? Words{"later"} : Words{});
  const std::string alone = Workspace().run(command, cupti_at_hand()).out;
  CHECK_THAT(alone, contains("2 kernels") && !contains(" 0 variables"));
  for (const Way way : every_way) {
    INFO(way << (is_later ? ", later" : ""));
    Workspace here;
    CHECK(here.record_cleanly(command, way, cupti_at_hand()).out == alone);
    CHECK(here.only_device()["allocated"]["count"] == (is_later ? 2 : 3));
    CHECK(here.only_device()["static"]["count"] == 2);
    CHECK(here.report()["warnings"].empty());
  }

  Workspace here;
  CHECK(here.record(command, Way::run, with_kernel_times()).out == alone);
  CHECK_THAT(here.memtally({"report", "app.db"}).out,
             contains("INCOMPLETE") && contains("kernel times stop"));
}

TEST_CASE("a program that has CUPTI and does not use it gets its static variables and kernel times",
          "[both][cupti]") {
  Workspace here;
  here.record_cleanly(with_cupti({"leave_cupti_unused"}), Way::run, with_kernel_times());
  CHECK(here.report()["warnings"].empty());
  CHECK(here.sql("SELECT count > 0 FROM usage WHERE layer = 'static'") == Words{"1"});
  CHECK(here.sql("SELECT count(*) FROM CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL") == Words{"1"});
}

TEST_CASE("a tool that subscribed first keeps CUPTI and the report says so", "[both][cupti]") {
  Workspace here;
  const Outcome outcome = here.record(with_cupti({"subscribe_before_cuda"}), Way::run, cupti_at_hand());
  CHECK(outcome.status == 0);
  CHECK(outcome.out == "1 allocations\n");
  CHECK(outcome.error_lines() == 1);
  CHECK_THAT(here.memtally({"report", "app.db"}).out,
             contains("INCOMPLETE") && contains("another tool") && !contains("0 B"));
}

TEST_CASE("cuptiFinalize behind our back makes the recording incomplete", "[both][cupti]") {
  Workspace here;
  const Words command = with_cupti({"finalize_behind_our_back"}) + GENERATE(Words{}, Words{"and wait"});
  const Outcome outcome = here.record(command, Way::run, cupti_at_hand());
  CHECK(outcome.status == 0);
  CHECK(outcome.error_lines() == 1);
  CHECK_THAT(here.memtally({"report", "app.db"}).out, contains("INCOMPLETE") && contains("shut CUPTI down"));
}

TEST_CASE("run warns before it displaces another injection", "[cupti]") {
  Workspace here;
  const Outcome outcome =
      here.record(scenario({"tiny"}), Way::run,
                  with_cupti_capture({{"CUDA_INJECTION64_PATH", "/opt/libToolsInjection64.so"}}));
  CHECK_THAT(outcome.err, contains("libToolsInjection64.so; memtally takes its place"));
  CHECK(here.only_device()["allocated"]["count"] == 1);
}

TEST_CASE("a preloaded memtally leaves another injection in place and says so", "[cupti]") {
  Workspace here;
  const Environment rival{{"CUDA_INJECTION64_PATH", kit("prefix/lib/memtally/libz.so.1")}};
  CHECK(here.record({"true"}, Way::preload, rival).err.empty());
  const Outcome outcome = here.record(scenario({"tiny"}), Way::preload, rival);
  CHECK(outcome.status == 0);
  CHECK(outcome.error_lines() == 1);
  CHECK_THAT(here.memtally({"report", "app.db"}).out, contains("INCOMPLETE") && contains("libz.so.1"));
}

TEST_CASE("a tool that displaces memtally in the program it starts is named", "[cupti]") {
  Workspace here;
  CHECK_THAT(here.record({"true", "./compute-sanitizer"}, Way::run, with_cupti_capture()).err,
             contains("compute-sanitizer puts its own injection"));

  // nsys has helpers that start CUDA themselves.
  std::filesystem::copy(kit("bin/scenarios"), here.path("helper"));
  here.write("libToolsInjection64.so", "");
  const Outcome outcome = here.record({"./helper", "nothing"});
  CHECK(outcome.error_lines() == 1);
  CHECK_THAT(outcome.err, contains("nsys puts its own injection"));
  CHECK(here.report()["complete"] == false);
}

TEST_CASE("under nsys or compute-sanitizer the program runs and no figure is wrong in silence",
          "[.gpu][cupti]") {
  const Words tool = GENERATE(Words{"compute-sanitizer"},
                              Words{"nsys", "profile", "--trace=cuda", "--sample=none", "-o", "nsys"});
  const Way way = GENERATE(Way::run, Way::preload);
  Workspace here;
  const Outcome outcome = here.record(tool + scenario({"tiny"}), way, with_cupti_capture());
  INFO(tool.front() << " by " << way << ": " << outcome.out << outcome.err);
  CHECK(outcome.marked_line("free") > 0);
  CHECK_THAT(outcome.err + outcome.out,
             contains("memtally: nothing") &&
                 (contains("one tool") || contains("another tool") || contains("--capture direct")));
  if (std::filesystem::exists(here.path("app.db"))) CHECK(here.report()["complete"] == false);
}
