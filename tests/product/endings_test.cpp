// However a program ends, every call that had returned is in the report.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <random>
#include <thread>

#include "schema/base/process.hpp"
#include "tests/programs/progress.hpp"
#include "tests/support/workspace.hpp"

namespace fs = std::filesystem;

namespace {

constexpr Figures ending_figures{1501 * kib, 3000 * kib, 3000, 1500 * kib};

void sleep_up_to(std::mt19937& random, int microseconds) {
  std::this_thread::sleep_for(
      std::chrono::microseconds(std::uniform_int_distribution(0, microseconds)(random)));
}

class SharedProgress {
 public:
  explicit SharedProgress(const Workspace& here) {
    here.write("progress", std::string(sizeof(Progress), '\0'));
    const memtally::Descriptor file(here.path("progress"), O_RDONLY);
    memory_ = mmap(nullptr, sizeof(Progress), PROT_READ, MAP_SHARED, file.get(), 0);
  }
  SharedProgress(const SharedProgress&) = delete;
  SharedProgress& operator=(const SharedProgress&) = delete;
  ~SharedProgress() { munmap(memory_, sizeof(Progress)); }

  const Progress* operator->() const { return static_cast<const Progress*>(memory_); }

 private:
  void* memory_;
};

/// Kills a program at an instant between CUDA's start and its exit, and then some of the recoveries too.
void kill_at_random(unsigned seed) {
  INFO("seed " << seed);
  std::mt19937 random(seed);
  Workspace here;
  const SharedProgress progress(here);
  // A small ring makes for many commits, and a large one for a long recovery.
  Job job = here.start_recording(scenario({"until_killed", "progress"}), Way::injection,
                                 {{"MEMTALLY_RING_SIZE", seed % 2 == 0 ? "32K" : "2M"}});
  const bool during_start = seed % 5 == 0;
  const auto target = std::uniform_int_distribution<std::uint64_t>(
      1, std::uint64_t{Progress::threads} * Progress::most_rounds)(random);
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
  while (during_start ? progress->stage == Progress::loading : progress->allocations < target) {
    if (std::chrono::steady_clock::now() > deadline) FAIL("the program made no progress");
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
  sleep_up_to(random, during_start ? 8000 : seed % 5 == 1 ? 40000 : 200);
  kill(job.pid(), SIGKILL);
  job.wait();
  if (!fs::exists(here.path("app.db"))) {
    CHECK(progress->stage != Progress::started);
    return;
  }

  for (unsigned kills = seed % 3; kills > 0; --kills) {
    const Job recovery = here.start({memtally_path(), "report", "app.db"});
    sleep_up_to(random, 30000);
  }
  const Json process = here.only_process();
  const Figures figures =
      process["devices"].empty() ? Figures{} : figures_of(process["devices"][0]["allocated"]);
  const std::uint64_t frees = figures.count - figures.live_at_end / Progress::block_bytes;
  // Each thread may have had one more call recorded, that it had not yet counted.
  CHECK(figures.count - progress->allocations <= Progress::threads);
  CHECK(frees - progress->frees <= Progress::threads);
  CHECK(figures.total == figures.count * Progress::block_bytes);
  CHECK(here.sql("SELECT count(*), count(nullif(end, 0)) FROM CUPTI_ACTIVITY_KIND_MEMORY") ==
        Words{std::to_string(figures.count) + "|" + std::to_string(frees)});
  CHECK(here.sql("PRAGMA integrity_check") == Words{"ok"});
  CHECK(!fs::exists(here.path("app.db-ring")));
}

}  // namespace

TEST_CASE("every returned call survives any ending", "[both]") {
  const std::map<std::string, int> statuses{{"kill", 137},       {"segfault", 139}, {"abort", 134},
                                            {"interrupt", 130},  {"_exit", 7},      {"exec", 0},
                                            {"sticky_error", 5}, {"exit", 5}};
  const Way way = GENERATE(Way::run, Way::injection);
  for (const auto& [how, status] : statuses) {
    INFO(how << " by " << way);
    Workspace here;
    CHECK(here.record(scenario({"ending", how}), way).status == status);
    const Json process = here.only_process();
    CHECK(figures_of(process["devices"][0]["allocated"]) == ending_figures);
    CHECK(here.files() == Words{"app.db"});

    // Without a parent to tell, only an exit() is known to be one.
    const bool known = way == Way::run || status == 5;
    CHECK(process["ended"] == (known && status < 128 ? "exit" : "cut_short"));
    CHECK(process["exit_status"] == (known ? Json(status) : Json()));
  }
}

TEST_CASE("a program that execs another is recorded twice", "[both]") {
  Workspace here;
  here.record_cleanly(scenario({"ending", "exec_cuda"}));
  const Json processes = here.report().at("processes");
  REQUIRE(processes.size() == 2);
  CHECK(figures_of(processes[0]["devices"][0]["allocated"]) == ending_figures);
  CHECK(figures_of(processes[1]["devices"][0]["allocated"]) == Figures{32, 32, 1, 0});
}

TEST_CASE("frees from static destructors and exit handlers are recorded", "[both]") {
  const char* version = GENERATE("18", "28");
  for (const Way way : every_way) {
    Workspace here;
    here.record_cleanly(scenario({"frees_during_exit"}), way, {{"FAKE_CUPTI_VERSION", version}});
    CHECK(figures_of(here.only_device()["allocated"]) == Figures{7 * mib, 7 * mib, 3, mib});
  }
}

TEST_CASE("a program may exit while its threads still allocate", "[both]") {
  Workspace here;
  here.record_cleanly(scenario({"exit_while_threads_run"}), Way::injection,
                      {{"FAKE_CUPTI_VERSION", GENERATE("18", "28")}});
  CHECK(here.only_device()["allocated"]["count"] >= 1000);
}

TEST_CASE("the parts of a run that was killed with memtally can be reported") {
  Workspace here;
  Job job = here.start_recording(scenario({"hold", "3", "ready", "never"}), Way::run);
  here.wait_for("ready");
  kill(-job.pid(), SIGKILL);
  job.wait();
  while (here.only_process()["ended"] == "running") std::this_thread::yield();
  CHECK(here.only_device()["allocated"]["peak_bytes"] == 3 * mib);
  CHECK_THAT(here.record(scenario({"tiny"})).err, contains("app.db.parts holds another run"));

  here.record_cleanly(scenario({"tiny"}), Way::run, {{"MEMTALLY_FORCE", "1"}});
  CHECK(here.only_device()["allocated"]["peak_bytes"] == 32);
}

TEST_CASE("a read-only folder is recovered in a copy") {
  Workspace here;
  here.record(scenario({"ending", "kill"}), Way::injection);
  const Words files = here.files();
  const std::string database = here.read("app.db");
  for (const std::string& name : files + Words{"."}) {
    fs::permissions(here.path(name), fs::perms::owner_write, fs::perm_options::remove);
  }
  const Json usage = here.only_device()["allocated"];
  CHECK(figures_of(usage) == ending_figures);
  CHECK(usage["peak_sites"][0]["stack"][0]["function"] == "allocate");
  CHECK(here.files() == files);
  CHECK(here.read("app.db") == database);
}

TEST_CASE("a database without its side files says what it lacks") {
  Workspace here;
  here.record(scenario({"ending", "kill"}), Way::injection, {{"MEMTALLY_RING_SIZE", "32K"}});
  fs::copy(here.path("app.db"), here.path("copy.db"));
  CHECK(here.report({"copy.db"})["complete"] == false);
  CHECK_THAT(here.memtally({"report", "copy.db"}).out, contains("INCOMPLETE") && contains("copy.db-ring"));

  fs::copy(here.path("app.db-ring"), here.path("copy.db-ring"));
  fs::copy(here.path("app.db"), here.path("no-log.db"));
  fs::copy(here.path("app.db-ring"), here.path("no-log.db-ring"));
  CHECK_THAT(here.report({"no-log.db"})["warnings"].dump(), contains("-wal"));

  // The first report did not spoil it for when the rest arrives.
  fs::copy(here.path("app.db-wal"), here.path("copy.db-wal"));
  const Json whole = here.report({"copy.db"});
  CHECK(whole["complete"] == true);
  CHECK(figures_of(whole["processes"][0]["devices"][0]["allocated"]) == ending_figures);
}

TEST_CASE("a ring that is damaged or from another run is not believed") {
  Workspace here;
  here.record(scenario({"ending", "kill"}), Way::injection, {{"MEMTALLY_OUTPUT", "other.db"}});
  here.record(scenario({"ending", "kill"}), Way::injection);
  const std::string ring = here.read("app.db-ring");
  const std::map<std::string, std::string> rings{{"another run", here.read("other.db-ring")},
                                                 {"cut short", ring.substr(0, 10000)},
                                                 {"not a memtally ring", "x" + ring}};
  for (const auto& [cause, bytes] : rings) {
    here.write("app.db-ring", bytes);
    const Json job = here.report();
    CHECK(job["complete"] == false);
    CHECK_THAT(job["warnings"].dump(), contains(cause));
  }
}

TEST_CASE("a running program can be reported on and goes on undisturbed", "[both]") {
  Workspace here;
  Job job = here.start_recording(scenario({"hold", "3", "ready", "go"}), Way::injection);
  here.wait_for("ready");
  Json process = here.only_process();
  for (int tries = 0;
       tries < 1000 && (process["devices"].empty() || process["devices"][0]["allocated"]["count"] == 0);
       ++tries) {
    process = here.only_process();
  }
  CHECK(process["ended"] == "running");
  CHECK(process["devices"][0]["allocated"]["peak_bytes"] == 3 * mib);

  CHECK(here.memtally({"merge", "-o", "snapshot.db", "app.db"}).status == 0);
  CHECK(here.report({"snapshot.db"})["complete"] == false);
  here.write("go", "");
  CHECK(job.wait().err.empty());
  CHECK(here.only_process()["ended"] == "exit");
}

TEST_CASE("kills at random instants lose no returned call") {
  const std::string chosen = memtally::environment("MEMTALLY_TEST_KILLS");
  const unsigned long kills = chosen.empty() ? 60 : std::stoul(chosen);
  for (unsigned seed = 0; seed < kills; ++seed) kill_at_random(seed);
}

TEST_CASE("side files of another run are kept out of a file that was copied over theirs") {
  Workspace here;
  const bool finished = GENERATE(true, false);
  here.record(scenario({"ending", finished ? "exit" : "kill"}), Way::injection,
              {{"MEMTALLY_OUTPUT", "source.db"}});
  Job job = here.start_recording(scenario({"hold", "3", "ready", "never"}), Way::injection);
  here.wait_for("ready");
  while (here.read("app.db-wal").empty()) std::this_thread::yield();
  kill(job.pid(), SIGKILL);
  job.wait();

  const std::string copied = here.read("source.db");
  here.write("app.db", copied);
  const Json job_report = here.report();
  CHECK(job_report["complete"] == finished);
  CHECK(job_report["processes"][0]["pid"] == here.report({"source.db"})["processes"][0]["pid"]);
  CHECK(here.read("app.db") == copied);
}
