// What is particular to direct capture. The other subjects are run that way too, with MEMTALLY_TEST_CAPTURE.
#include "tests/support/parts.hpp"

namespace {

Environment directly(Environment variables = {}) {
  variables["MEMTALLY_CAPTURE"] = "direct";
  return variables;
}

Words unlinked(const Words& arguments) { return Words{kit("bin/unlinked")} + arguments; }

/// Returns the figures on which the two ways must agree, for each process and GPU.
Json common_figures(Workspace& here) {
  Json all = Json::array();
  const Json job = here.report();
  CHECK(job["complete"] == true);
  for (const Json& process : job["processes"]) {
    const auto add = [&](const Json& usage) {
      for (const char* key : {"peak_bytes", "total_bytes", "count", "live_at_end_bytes"})
        all.push_back(usage.is_null() ? Json() : usage.at(key));
    };
    add(process["pinned"]);
    add(process["managed"]);
    for (const Json& device : process["devices"]) {
      for (const char* layer : {"allocated", "in_use", "imported"}) add(device[layer]);
      all.insert(all.end(), {device["launches"], device["failures"].size()});
      checked_parts(device);
    }
  }
  return all;
}

void check_recordings_agree(Workspace& through_cupti, Workspace& direct) {
  CHECK(through_cupti.report()["processes"][0]["capture"] == "cupti");
  CHECK(direct.report()["processes"][0]["capture"] == "direct");
  CHECK(common_figures(direct) == common_figures(through_cupti));
  for (const char* query :
       {"SELECT value, count(*) FROM Launch JOIN StringTable s ON s._id_ = name GROUP BY 1",
        "SELECT api, kind, bytes, function, line FROM allocations WHERE kind NOT LIKE '% static' ORDER BY 1, "
        "2, 3, 4, 5"})
    CHECK(direct.sql(query) == through_cupti.sql(query));
}

void check_both_ways_agree(const Words& command, const Environment& variables = {}) {
  INFO(Json(command));
  Workspace through_cupti;
  Workspace direct;
  through_cupti.record_cleanly(command, Way::run, with_cupti_capture(variables));
  direct.record_cleanly(command, Way::run, directly(variables));
  check_recordings_agree(through_cupti, direct);
}

}  // namespace

TEST_CASE("the two ways give the same figures and kernels and lines", "[both]") {
  for (const char* name : {"tiny", "graph", "pools", "reset", "refused", "every_load"})
    check_both_ways_agree(scenario({name}));
  check_both_ways_agree({kit("bin/scenarios_per_thread"), "graph"});
}

TEST_CASE("the two ways agree on CUDA's runtime and on CuPy and JAX", "[.gpu]") {
  for (const char* program : {"bin/runtime_static", "bin/runtime_shared"})
    check_both_ways_agree({kit(program)});
  for (const char* name : {"arrays_cupy.py", "multiply_jax.py"})
    check_both_ways_agree(script(name), {{"XLA_PYTHON_CLIENT_PREALLOCATE", "false"},
                                         {"XLA_FLAGS", "--xla_gpu_autotune_level=0"}});
}

// PyTorch's cache breaks ties by address, and addresses differ from run to run. So one run may take a segment
// more than another, and only runs in which PyTorch's own figures are the same can be compared.
TEST_CASE("the two ways agree on PyTorch", "[.gpu]") {
  const Words command = script("train_torch.py");
  for (int attempt = 0; attempt < 8; ++attempt) {
    Workspace through_cupti;
    Workspace direct;
    if (through_cupti.record_cleanly(command, Way::run, with_cupti_capture({})).out ==
        direct.record_cleanly(command, Way::run, directly()).out) {
      check_recordings_agree(through_cupti, direct);
      return;
    }
  }
  FAIL("PyTorch's own figures differed between the two ways in every attempt");
}

TEST_CASE("direct capture takes no GPU memory and says that static variables are unknown", "[both]") {
  Workspace here;
  const int bare = here.run(scenario({"reset_and_rest"})).marked_line("end");
  CHECK(here.record_cleanly(scenario({"reset_and_rest"}), Way::run, directly()).marked_line("end") == bare);
  CHECK(mib_of(checked_parts(here.only_device()), "memtally") == 0);
  CHECK(here.only_device().at("static").is_null());
}

TEST_CASE("every way to reach the driver is captured", "[both]") {
  const Words way_in =
      GENERATE(Words{"addresses", "12000", "0"}, Words{"addresses", "11030", "2"}, Words{"handle"},
               Words{"default"}, Words{"next"}, Words{"library", kit("bin/libearly.so")});
  for (const Way way : {Way::run, Way::preload}) {
    INFO(Json(way_in) << " by " << way);
    Workspace here;
    here.record_cleanly(unlinked(way_in), way, directly());
    CHECK(here.only_process()["capture"] == "direct");
    CHECK(figures_of(here.only_device()["allocated"]) ==
          Figures{3 * mib, 3 * mib, 2, way_in[0] == "library" ? 3 * mib : 0});
    CHECK(here.sql("SELECT count(*) FROM StringTable WHERE value = 'cuMemAllocAsync_ptsz'") ==
          Words{way_in.back() == "2" ? "1" : "0"});
  }
}

TEST_CASE("a library that uses CUDA before memtally's has started is captured", "[both]") {
  Workspace here;
  const std::string preload =
      "LD_PRELOAD=\"$LD_PRELOAD:" + kit("bin/libearly.so") + "\" exec " + kit("bin/restricted");
  here.record({"sh", "-c", preload}, Way::run, directly());
  CHECK(figures_of(here.only_device()["allocated"]) == Figures{3 * mib, 3 * mib, 2, 3 * mib});
}

TEST_CASE("a process that does not use CUDA finds no driver and loads no more of memtally", "[both]") {
  CHECK(Workspace().record(unlinked({}), Way::run, directly()).out == "memtally is not loaded\n");
}

TEST_CASE("a library in front of the driver stays there and its RTLD_NEXT is the driver", "[both]") {
  Workspace here;
  const Outcome outcome = here.record_cleanly(scenario({"tiny"}), Way::run,
                                              directly({{"LD_PRELOAD", kit("bin/libinterposer.so")}}));
  CHECK(outcome.marked_line("interposed") == 32);
  CHECK(figures_of(here.only_device()["allocated"]) == Figures{64, 64, 1, 0});
}

TEST_CASE("a process that gets past the preloaded library is recorded through CUPTI", "[uninstrumented]") {
  for (const Words& command : {Words{"env", "-u", "LD_PRELOAD"} + unlinked({"handle"}),
                               unlinked({"deep_library", kit("bin/libearly.so")})}) {
    Workspace here;
    here.record_cleanly(command, Way::run, directly());
    CHECK_THAT(here.text_report(), contains("so CUPTI is used"));
    CHECK(here.only_process()["capture"] == "cupti");
    CHECK(here.only_device()["allocated"]["count"] == 2);
  }
}

TEST_CASE("a context that no wrapped call has made is measured and ends with a reset") {
  Workspace here;
  here.record_cleanly(scenario({"unseen_context"}), Way::run, directly());
  CHECK(figures_of(here.only_device()["allocated"]) == Figures{mib, mib, 1, 0});
  CHECK(mib_of(checked_parts(here.only_device()), "context") == 518);
}

TEST_CASE("Nsight Compute is not shown memtally's injection") {
  Workspace here;
  std::filesystem::copy("/usr/bin/env", here.path("ncu"));
  CHECK_THAT(here.record({"sh", "-c", "./ncu"}, Way::run, directly()).out,
             contains("LD_PRELOAD=") && !contains("CUDA_INJECTION64_PATH"));
  for (const Way way : {Way::run, Way::preload})
    CHECK_THAT(here.record({"env"}, way, directly({{"NV_COMPUTE_PROFILER_PERFWORKS_DIR", "/ncu"}})).out,
               contains("LD_PRELOAD=") && !contains("CUDA_INJECTION64_PATH"));
}

TEST_CASE("a form of a call from a later CUDA is left alone and said to be missing") {
  Workspace known;
  known.record_cleanly(unlinked({"addresses", "99000", "0"}), Way::run, directly());
  CHECK(known.only_device()["allocated"]["count"] == 2);

  Workspace here;
  const Outcome outcome =
      here.record(unlinked({"addresses", "99000", "0", "cuMemAllocManaged"}), Way::run, directly());
  CHECK(outcome.status == 0);
  CHECK_THAT(here.text_report(), contains("INCOMPLETE") && contains("a form of cuMemAllocManaged"));
}

TEST_CASE("a program with AddressSanitizer runs under direct capture", "[uninstrumented]") {
  Workspace here;
  here.record_cleanly({"setarch", "-R", kit("bin/unlinked_with_sanitizer"), "handle"}, Way::run,
                      directly({{"ASAN_OPTIONS", "detect_leaks=0"}}));
  CHECK(here.only_device()["allocated"]["count"] == 2);
}

TEST_CASE("run falls back to direct capture where CUPTI is missing or taken and says so") {
  const auto check_falls_back = [](const Words& command, const Environment& variables,
                                   const std::string& reason) {
    Workspace here;
    std::filesystem::create_symlink("/usr/bin/env", here.path("nsys"));
    const Outcome outcome = here.record(command + scenario({"tiny"}), Way::run, variables);
    CHECK(outcome.error_lines() == 1);
    CHECK_THAT(outcome.err, contains("capturing directly, since") && contains(reason));
    CHECK(here.only_process()["capture"] == "direct");
    CHECK(here.only_device()["allocated"]["count"] == 1);
  };
  check_falls_back({}, {{"MEMTALLY_CUPTI", "/gone"}}, "MEMTALLY_CUPTI cannot be loaded");
  check_falls_back({}, {{"FAKE_CUPTI_VERSION", "140000"}}, "is for CUDA 14");
  check_falls_back({}, {{"CUDA_INJECTION64_PATH", "/opt/libToolsInjection64.so"}},
                   "left to /opt/libToolsInjection64.so");
  check_falls_back({}, {{"NVTX_INJECTION64_PATH", "libsanitizer-collection.so"}},
                   "left to compute-sanitizer");
  check_falls_back({"./nsys"}, {}, "left to nsys");
  check_falls_back({"env", "./nsys", "CUDA_INJECTION64_PATH=/opt/other.so"}, {},
                   "another tool has taken memtally's place");
}

TEST_CASE("CUPTI stays where the program brings one or only mentions another tool") {
  Workspace brings;
  const std::string cupti = kit("fake/toolkit/lib64/libcupti.so");
  brings.record_cleanly(Words{"env", "MEMTALLY_CUPTI=" + cupti} + scenario({"tiny"}), Way::run,
                        {{"MEMTALLY_CUPTI", "/gone"}});
  CHECK(brings.only_process()["capture"] == "cupti");
  CHECK(brings.only_device()["allocated"]["count"] == 1);

  Workspace mentions;
  mentions.record_cleanly(scenario({"tiny", "--profiler", "nsys"}));
  CHECK(mentions.only_process()["capture"] == "cupti");
}

TEST_CASE("what does not go with direct capture is refused or named") {
  Workspace here;
  for (const std::string option : {"--kernel-times", "--migrations"}) {
    const Outcome outcome = here.memtally({"run", "--capture", "direct", option, "--", "true"});
    CHECK(outcome.status == 2);
    CHECK_THAT(outcome.err, contains(option + " needs CUPTI"));
  }
  CHECK_THAT(here.memtally({"run", "true"}, {{"MEMTALLY_CAPTURE", "fast"}}).err,
             contains("'fast', and must be cupti or direct"));
  CHECK(here.files().empty());

  here.record_cleanly(scenario({"tiny"}), Way::injection, {{"MEMTALLY_CAPTURE", " Direct "}});
  CHECK_THAT(here.text_report(), contains("so CUPTI is used"));
  CHECK(here.only_process()["capture"] == "cupti");

  Workspace eager;
  eager.record_cleanly(scenario({"libraries"}), Way::run,
                       directly({{"CUDA_MODULE_LOADING", "EAGER"}, {"MEMTALLY_KERNEL_TIMES", "1"}}));
  CHECK_THAT(eager.text_report(),
             contains("counts as part of that context") && contains("kernel times are not recorded"));
}

TEST_CASE("doctor says which ways work and --strict exits 1 on a problem", "[uninstrumented]") {
  Workspace here;
  const Outcome healthy = here.memtally({"doctor", "--strict"});
  CHECK(healthy.status == 0);
  CHECK_THAT(healthy.out,
             contains("through CUPTI, a test block") && contains("by direct capture, a test block"));

  const Outcome without = here.memtally({"doctor", "--strict"}, {{"MEMTALLY_CUPTI", "/gone"}});
  CHECK(without.status == 1);
  CHECK_THAT(without.out,
             contains("by direct capture, a test block") && contains("--capture direct works all the same"));
  CHECK(here.memtally({"doctor"}, {{"MEMTALLY_CUPTI", "/gone"}}).status == 0);
}

TEST_CASE("direct capture records under NVIDIA's tools and each still gives its own result", "[.gpu]") {
  const auto [tool, sign] = GENERATE(table<Words, std::string>(
      {{{"compute-sanitizer"}, "ERROR SUMMARY: 0 errors"},
       {{"nsys", "profile", "--trace=cuda", "--sample=none", "-o", "nsys"}, "Generat"},
       {{"ncu", "--section", "LaunchStats"}, "Grid Size"}}));
  const Words program = scenario({"many_launches", "2"});
  Workspace alone;
  alone.record_cleanly(program, Way::run, directly());
  const Words ours{memtally_path(), "run", "-q", "-o", "app.db", "--"};
  for (const Words& command : {ours + tool, tool + ours}) {
    Workspace here;
    const Outcome outcome = here.run(command + program);
    INFO(Json(command) << outcome.out << outcome.err);
    CHECK(outcome.status == 0);
    CHECK_THAT(outcome.out + outcome.err, contains(sign));
    CHECK(common_figures(here) == common_figures(alone));
  }
}
