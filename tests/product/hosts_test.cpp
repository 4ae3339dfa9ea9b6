// Whatever the machine and the program are like, the program is unharmed and any loss is counted.
#include <cuda.h>

#include <set>

#include "tests/support/workspace.hpp"

namespace fs = std::filesystem;

namespace {

const std::string cupti_name = "libcupti.so." + std::to_string(CUDA_VERSION / 1000);

Words restricted(const char* what) { return {kit("bin/restricted"), what}; }

/// The program runs as it does alone, one line says why, and the report shows no clean zero.
void check_not_recorded(const Environment& variables, const std::string& reason) {
  Workspace here;
  const Outcome outcome = here.record(scenario({"tiny"}), Way::injection, variables);
  CHECK(outcome.status == 0);
  CHECK(outcome.out == here.run(scenario({"tiny"})).out);
  CHECK(outcome.error_lines() == 1);
  CHECK_THAT(outcome.err, contains(reason));
  CHECK(here.report()["complete"] == false);
  CHECK_THAT(here.memtally({"report", "app.db"}).out,
             contains("INCOMPLETE") && contains(reason) && contains("unknown") && !contains("0 B"));
}

}  // namespace

TEST_CASE("the program sees no descriptor or handler or errno or library of ours") {
  for (const Way way : every_way) Workspace().record_cleanly(scenario({"unnoticed"}), way);
}

TEST_CASE("the unwinder is the one that came with memtally") {
  CHECK_THAT(
      Workspace().record(scenario({"tiny"}), Way::run, {{"LD_DEBUG", "libs"}}).err,
      contains("calling init: " + fs::path(library_path()).parent_path().string() + "/memtally/libunwind"));
}

TEST_CASE("a program may close all descriptors and reuse their numbers") {
  Workspace here;
  here.record_cleanly(scenario({"close_all"}), Way::injection);
  CHECK(here.only_device()["allocated"]["count"] == 2);
}

TEST_CASE("where descriptors cannot be private a program that closes them stops only the writer") {
  Workspace here;
  const Outcome outcome = here.record(restricted("descriptors") + scenario({"close_all"}), Way::injection);
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.err, contains("closed memtally's file descriptors"));
  CHECK(here.only_device()["allocated"]["count"] == 2);
}

TEST_CASE("a 64 KiB stack is enough", "[both]") {
  for (const Way way : every_way) {
    Workspace here;
    here.record_cleanly(scenario({"small_stack"}), way);
    CHECK(figures_of(here.only_device()["allocated"]) == Figures{mib, mib, 1, 0});
  }
}

TEST_CASE("a capture may stay open across flushes", "[both]") {
  Workspace here;
  here.record_cleanly(scenario({"slow_capture"}), Way::run, {{"MEMTALLY_KERNEL_TIMES", GENERATE("0", "1")}});
  CHECK(figures_of(here.only_device()["allocated"]) == Figures{2 * mib, 2 * mib, 1, 0});
}

TEST_CASE("an unwritable folder costs one line") {
  Workspace here;
  fs::permissions(here.path(), fs::perms::owner_write, fs::perm_options::remove);
  const Outcome outcome = here.record(scenario({"tiny"}), Way::injection);
  CHECK(outcome.status == 0);
  CHECK(outcome.error_lines() == 1);
  CHECK_THAT(outcome.err, contains("nothing is recorded") && contains("Permission denied"));
}

TEST_CASE("a disk with no room for the ring costs one line and leaves only a mark") {
  Workspace here;
  const Outcome outcome = here.record(scenario({"limited_files", "64"}), Way::injection);
  CHECK(outcome.status == 0);
  CHECK(outcome.out == "done\n");
  CHECK(outcome.error_lines() == 1);
  CHECK_THAT(outcome.err, contains("cannot reserve space"));
  REQUIRE(here.files().size() == 1);
  CHECK_THAT(here.files().front(), contains(".unrecorded"));
}

TEST_CASE("a job with a process that had no room is incomplete") {
  const std::string script = kit("bin/scenarios") + " limited_files 64; " + kit("bin/scenarios") + " tiny";
  for (const Way way : {Way::run, Way::injection}) {
    Workspace here;
    here.record({"sh", "-c", script}, way);
    REQUIRE(here.memtally({"merge", "-o", "../all.db", "."}).status == 0);
    for (const char* file : {".", "../all.db"}) {
      CHECK(here.report({file})["complete"] == false);
      CHECK_THAT(here.memtally({"report", file}).out,
                 contains("INCOMPLETE") && contains("a process is missing"));
    }
  }
  CHECK_THAT(Workspace().record(scenario({"limited_files", "64"})).err,
             contains("a process is missing") && !contains("no process used CUDA"));
}

TEST_CASE("when the disk fills the loss is counted and stated on the first line") {
  Workspace here;
  const Outcome outcome =
      here.record(scenario({"limited_files", "1024"}), Way::injection, {{"MEMTALLY_RING_SIZE", "256K"}});
  CHECK(outcome.status == 0);
  CHECK(outcome.out == "done\n");
  CHECK(outcome.error_lines() == 1);

  const Json job = here.report();
  CHECK(job["complete"] == false);
  // Each round is three events. The last that was kept may have been any of them, and a few readings of the
  // footprint are lost too.
  const std::uint64_t kept = job["processes"][0]["devices"][0]["allocated"]["count"];
  CHECK(kept > 0);
  const std::uint64_t rounds = job["lost_events"].get<std::uint64_t>() / 3 + kept;
  CHECK((rounds >= 50000 && rounds <= 50003));
  const std::string text = here.memtally({"report", "app.db"}).out;
  CHECK_THAT(text.substr(0, text.find('\n')), contains("INCOMPLETE") && contains("events lost"));
}

TEST_CASE("a file system without locks records and recovers") {
  const std::string how = GENERATE("exit", "kill");
  Workspace here;
  const Words command = GENERATE(true, false) ? Words{memtally_path(), "run", "-q", "--"} : Words{};
  const Outcome outcome =
      here.record(restricted("locks") + command + scenario({"ending", how}), Way::injection);
  CHECK(outcome.err.empty());
  const Json job =
      Json::parse(here.run(restricted("locks") + Words{memtally_path(), "report", "--json", "app.db"}).out);
  CHECK(job["complete"] == true);
  CHECK(job["processes"][0]["devices"][0]["allocated"]["count"] == 3000);
  CHECK(here.files() == Words{"app.db"});
}

TEST_CASE("without locks a running program is still known to be running") {
  Workspace here;
  Job job =
      here.start_recording(restricted("locks") + scenario({"hold", "3", "ready", "go"}), Way::injection);
  here.wait_for("ready");
  CHECK_THAT(here.run(restricted("locks") + Words{memtally_path(), "report", "app.db"}).out,
             contains("still running"));
  here.write("go", "");
  CHECK(job.wait().err.empty());
  CHECK(here.only_device()["allocated"]["peak_bytes"] == 3 * mib);
}

TEST_CASE("a browser that holds the file open costs no event") {
  Workspace here;
  Job job = here.start_recording(scenario({"hold", "3", "ready", "go"}), Way::injection);
  here.wait_for("ready");
  {
    Browser browser(here.path("app.db"));
    browser.query(GENERATE("BEGIN; SELECT * FROM Process", "BEGIN IMMEDIATE"));
    here.write("go", "");
    CHECK(job.wait().status == 0);
    CHECK(here.only_device()["allocated"]["peak_bytes"] == 3 * mib);
  }
  const Json process = here.only_process();
  CHECK(process["ended"] == "exit");
  CHECK(process["devices"][0]["allocated"]["peak_bytes"] == 3 * mib);
  CHECK(here.files() == Words{"app.db", "go", "ready"});
}

TEST_CASE("a bad setting is named and the default is used") {
  Workspace here;
  CHECK_THAT(here.record(scenario({"tiny"}), Way::injection, {{"MEMTALLY_MAX_SIZE", "1,5G"}}).err,
             contains("MEMTALLY_MAX_SIZE is ignored"));
  CHECK(here.only_device()["allocated"]["count"] == 1);
}

TEST_CASE("a missing or mismatched CUPTI gets one line with the remedy", "[cupti]") {
  check_not_recorded({{"MEMTALLY_CUPTI", "/gone/libcupti.so"}}, "MEMTALLY_CUPTI cannot be loaded");
  check_not_recorded({{"MEMTALLY_CUPTI", kit("fake/toolkit")}}, "which holds no " + cupti_name);
  check_not_recorded({{"MEMTALLY_CUPTI", kit("fake/driver/libcuda.so.1")}},
                     "lacks cuptiGetVersion. Install CUPTI");
  check_not_recorded({{"FAKE_CUPTI_VERSION", "140000"}, {"FAKE_CUDA_VERSION", "13010"}},
                     "is for CUDA 14, but the driver is for CUDA 13.1. Install CUPTI 13");
  check_not_recorded({{"FAKE_CUDA_VERSION", "11080"}}, "the driver is for CUDA 11.8");
}

TEST_CASE("CUPTI is found where users have it", "[cupti]") {
  Workspace here;
  const auto place = [&](const std::string& folder) {
    fs::create_directories(here.path(folder));
    fs::copy(kit("fake/toolkit/lib64/" + cupti_name), here.path(folder));
    return (here.path(folder) / cupti_name).string();
  };
  const auto log_of = [&](Environment variables, const Words& command = scenario({"tiny"})) {
    variables["MEMTALLY_LOG"] = "stderr";
    return here.record(command, Way::injection, variables).err;
  };
  const auto library = [&](const std::string& name) {
    fs::create_directories(here.path(name).parent_path());
    fs::copy(kit("prefix/lib/memtally/libz.so.1"), here.path(name));
    return here.path(name).string();
  };
  const std::string venv = place("venv/lib/python3.12/site-packages/nvidia/cu13/lib");
  CHECK_THAT(log_of({{"VIRTUAL_ENV", here.path("venv")}}), contains(venv));
  CHECK_THAT(log_of({{"LD_PRELOAD", library("venv/lib/python3.12/site-packages/cupy/core.so")}}),
             contains(venv));
  fs::create_directories(here.path("venv/bin"));
  fs::create_symlink(kit("bin/scenarios"), here.path("venv/bin/python"));
  CHECK_THAT(log_of({}, {here.path("venv/bin/python"), "tiny"}), contains(venv));
  CHECK_THAT(log_of({{"PWD", "/"}}, {"venv/bin/python", "tiny"}), contains(venv));
  CHECK_THAT(log_of({}, {"sh", "-c", "cd venv/bin && ./python tiny"}), contains(venv));
  here.write("script", "#!" + here.path("venv/bin/python").string() + " tiny\n");
  fs::permissions(here.path("script"), fs::perms::owner_all);
  CHECK_THAT(log_of({}, {"./script"}), contains(venv));
  const std::string debian = place("usr/local/lib/python3.11/dist-packages/nvidia/cuda_cupti/lib");
  fs::create_directories(here.path("usr/bin"));
  fs::create_symlink(kit("bin/scenarios"), here.path("usr/bin/python3"));
  CHECK_THAT(log_of({}, {here.path("usr/bin/python3"), "tiny"}), contains(debian));

  // A Python looks among its user's packages first, unless it is a virtual environment's.
  const std::string users = place("home/.local/lib/python3.11/site-packages/nvidia/cu13/lib");
  place("home/.local/lib/python3.9/site-packages/nvidia/cu13/lib");
  fs::copy(kit("bin/scenarios"), here.path("usr/bin/python3.11"));
  const Environment at_home{{"HOME", here.path("home")}, {"PYTHONNOUSERSITE", ""}, {"PYTHONUSERBASE", ""}};
  CHECK_THAT(log_of(at_home, {"usr/bin/python3.11", "tiny"}), contains(users));
  here.write("usr/pyvenv.cfg", "");
  CHECK_THAT(log_of(at_home, {"usr/bin/python3.11", "tiny"}), contains(debian));

  const std::string conda = place("conda/lib");
  CHECK_THAT(log_of({{"CONDA_PREFIX", here.path("conda")}}), contains(conda));
  const std::string toolkit = place("toolkit/extras/CUPTI/lib64");
  CHECK_THAT(log_of({{"CUDA_HOME", here.path("toolkit")}}), contains(toolkit));
  CHECK_THAT(log_of({{"LD_PRELOAD", library("toolkit/lib64/libcudart.so.13")}}), contains(toolkit));
  CHECK_THAT(log_of({{"MEMTALLY_CUPTI", here.path("conda/lib")}, {"VIRTUAL_ENV", here.path("venv")}}),
             contains(conda));
  CHECK_THAT(log_of({{"MEMTALLY_CUPTI", conda}, {"LD_PRELOAD", toolkit}}), contains(toolkit));
  const std::string loaders_path = kit("fake/driver") + ":" + here.path("conda/lib").string();
  CHECK_THAT(log_of({{"CUDA_HOME", ""}, {"CUDA_PATH", ""}, {"LD_LIBRARY_PATH", loaders_path}}),
             contains(conda));
}

TEST_CASE("a program that is no Python gets the CUPTI that pip or conda put beside memtally") {
  const std::string folder =
      GENERATE("env/lib/python3.12/site-packages/nvidia/cu13/lib", "env/nvidia/cu13/lib", "env/lib");
  Workspace here;
  fs::copy(kit("prefix"), here.path("env"), fs::copy_options::recursive);
  fs::create_directories(here.path(folder));
  fs::copy(kit("fake/toolkit/lib64/" + cupti_name), here.path(folder));
  CHECK_THAT(here.run({"env/bin/memtally", "doctor"}, {{"CUDA_HOME", ""}}).out,
             contains(here.path(folder)) && contains("memtally is ready"));
}

TEST_CASE("no failure of a call that memtally makes changes the program or hides a wrong figure") {
  const std::string name = GENERATE("graph", "pools", "reset", "refused");
  Workspace reference;
  const Outcome alone = reference.run(scenario({name}));
  reference.record_cleanly(scenario({name}));
  const Figures right = figures_of(reference.only_device()["allocated"]);

  std::set<std::string> failed;
  for (int call = 1;; ++call) {
    Workspace here;
    const Outcome outcome = here.record(scenario({name}), Way::injection,
                                        {{"FAKE_CUDA_FAIL_AT", std::to_string(call)},
                                         {"MEMTALLY_KERNEL_TIMES", "1"},
                                         {"MEMTALLY_RING_SIZE", "64K"}});
    if (!fs::exists(here.path("failed-call"))) break;
    INFO(name << ", call " << call << ": " << here.read("failed-call"));
    failed.insert(here.read("failed-call"));
    CHECK(outcome.status == alone.status);
    CHECK(outcome.out == alone.out);
    CHECK(outcome.error_lines() <= 2);
    const Json job = here.report();
    if (job["complete"] == true)
      CHECK(figures_of(job["processes"][0]["devices"].at(0)["allocated"]) == right);
  }
  const Words of_cupti{"cuptiSubscribe", "cuptiEnableCallback", "cuptiActivityEnable"};
  for (const std::string& call :
       Words{"cuDriverGetVersion", "cuDeviceGetUuid_v2"} + (captures_directly() ? Words{} : of_cupti)) {
    CHECK(failed.contains(call));
  }
}
