// Several processes, one report.
#include <set>

#include "schema/base/process.hpp"
#include "tests/support/workspace.hpp"

namespace {

using Peaks = std::multiset<std::uint64_t>;

Peaks peaks_in_mib(const Json& job) {
  CHECK(job.at("complete") == true);
  Peaks peaks;
  for (const Json& process : job.at("processes")) {
    for (const Json& device : process.at("devices"))
      peaks.insert(device["allocated"]["peak_bytes"].get<std::uint64_t>() / mib);
  }
  return peaks;
}

std::set<int> ranks_of(const Json& job) {
  std::set<int> ranks;
  for (const Json& process : job.at("processes")) {
    if (!process.at("rank").is_null()) ranks.insert(process["rank"].get<int>());
  }
  return ranks;
}

/// Ranks 0 and 1 hold 1 and 2 MiB, and both wait until the other does.
Words two_ranks(const std::string& rank_variable) {
  return {
      "sh", "-c",
      "r=$" + rank_variable + "; exec " + kit("bin/scenarios") + " hold $((r + 1)) ready$r ready0 ready1"};
}

void check_two_ranks(const Json& job) {
  CHECK(ranks_of(job) == std::set{0, 1});
  CHECK(job.at("complete") == true);
  CHECK(job.at("gpus").at(0).at("allocated_peak_bytes") == 3 * mib);
}

}  // namespace

TEST_CASE("a fork before CUDA starts gives two processes", "[both]") {
  Workspace here;
  here.record_cleanly(scenario({"fork_before_cuda"}));
  CHECK(here.files() == Words{"app.db"});
  CHECK(peaks_in_mib(here.report()) == Peaks{2, 4});
}

TEST_CASE("processes that are given one name overwrite nothing and say what they took", "[both]") {
  Workspace here;
  const Outcome outcome = here.record(scenario({"fork_before_cuda"}), GENERATE(Way::injection, Way::preload));
  REQUIRE(here.files().size() == 2);
  CHECK(outcome.error_lines() == 1);
  CHECK_THAT(outcome.err, contains(here.files().front()));
  CHECK(peaks_in_mib(here.report({"."})) == Peaks{2, 4});
}

TEST_CASE("a child forked after CUDA started leaves its parent's files alone", "[both]") {
  for (const Way way : every_way) {
    Workspace here;
    here.record_cleanly(scenario({"fork_after_cuda"}), way);
    CHECK(here.files() == Words{"app.db"});
    CHECK(figures_of(here.only_device()["allocated"]) == Figures{5 * mib, 5 * mib, 2, mib});
  }
}

TEST_CASE("workers from Python's multiprocessing are all recorded", "[both]") {
  Workspace here;
  here.record_cleanly({"python3", kit("scripts/workers.py"), GENERATE("fork", "spawn", "forkserver")});
  CHECK(peaks_in_mib(here.report()) == Peaks{1, 2, 4});
}

TEST_CASE("two containers with the same pid get a file each") {
  Workspace here;
  // What a process with our pid in another container has made already.
  const std::string script = "echo other >app.db; echo other >app.$$.db; echo other >app.$$-2.db-wal; exec " +
                             kit("bin/scenarios") + " hold 1";
  Job job = here.start_recording({"sh", "-c", script}, Way::injection);
  const std::string name = "app." + std::to_string(job.pid()) + "-3.db";
  CHECK_THAT(job.wait().err, contains(name));
  CHECK(peaks_in_mib(here.report({name})) == Peaks{1});
  CHECK(here.read("app.db") == "other\n");
}

TEST_CASE("the output's name may hold pid and host and rank") {
  Workspace here;
  Job job = here.start_recording(scenario({"hold", "1"}), Way::injection,
                                 {{"MEMTALLY_OUTPUT", "%h/%r-%p-100%%.db"}, {"SLURM_PROCID", "5"}});
  CHECK(job.wait().err.empty());
  const std::string host = memtally::host_name();
  CHECK(here.files(host) == Words{"5-" + std::to_string(job.pid()) + "-100%.db"});
  CHECK(ranks_of(here.report({host})) == std::set{5});
}

TEST_CASE("each rank under a launcher may run memtally with the same output") {
  using Variables = std::pair<const char*, const char*>;
  const auto [rank, size] =
      GENERATE(Variables{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"}, Variables{"PMI_RANK", "PMI_SIZE"},
               Variables{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}, Variables{"RANK", "WORLD_SIZE"});
  Workspace here;
  Job first = here.start_recording(two_ranks(rank), Way::run, {{rank, "0"}, {size, "2"}});
  here.record_cleanly(two_ranks(rank), Way::run, {{rank, "1"}, {size, "2"}});
  CHECK(first.wait().status == 0);
  check_two_ranks(here.report({"app.rank0.db", "app.rank1.db"}));
}

TEST_CASE("a forced job with fewer ranks does not inherit the others") {
  Workspace here;
  const auto run_ranks = [&](int ranks) {
    for (int rank = 0; rank < ranks; ++rank) {
      here.record(
          scenario({"tiny"}), Way::run,
          {{"RANK", std::to_string(rank)}, {"WORLD_SIZE", std::to_string(ranks)}, {"MEMTALLY_FORCE", "1"}});
    }
  };
  run_ranks(4);
  run_ranks(2);
  CHECK(ranks_of(here.report({"."})) == std::set{0, 1});
  CHECK(here.files() ==
        Words{"app.rank0.db", "app.rank1.db", "app.rank2.db.earlier", "app.rank3.db.earlier"});
}

TEST_CASE("mpirun works inside and outside memtally", "[.gpu]") {
  const Words mpirun{"mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2"};
  Workspace inside;
  inside.record_cleanly(mpirun + two_ranks("OMPI_COMM_WORLD_RANK"));
  check_two_ranks(inside.report());

  Workspace outside;
  CHECK(outside
            .run(mpirun + Words{memtally_path(), "run", "-o", "app.db", "--"} +
                 two_ranks("OMPI_COMM_WORLD_RANK"))
            .status == 0);
  check_two_ranks(outside.report({"."}));
}

TEST_CASE("torchrun's ranks are recorded", "[.gpu]") {
  Workspace here;
  here.record_cleanly(Words{"torchrun", "--master-addr=127.0.0.1", "--nproc-per-node=2", "--no-python"} +
                      two_ranks("RANK"));
  check_two_ranks(here.report());
}

TEST_CASE("a GPU's combined peak counts only what was held at once") {
  Workspace here;
  const std::string program = kit("bin/scenarios");
  here.record_cleanly(
      {"sh", "-c", program + " hold 5; " + program + " hold 3 a b & " + program + " hold 4 b a; wait"});
  const Json job = here.report();
  CHECK(peaks_in_mib(job) == Peaks{3, 4, 5});
  CHECK(job["gpus"][0]["allocated_peak_bytes"] == 7 * mib);
  CHECK_THAT(here.memtally({"report", "app.db"}).out, contains("3 processes used CUDA") &&
                                                          contains("7.0 MiB of 80.0 GiB") &&
                                                          contains("Peak of 5.0 MiB"));
  const std::string pid = job["processes"][2]["pid"].dump();
  CHECK(here.report({"--pid", pid, "app.db"})["processes"] == Json::array({job["processes"][2]}));
}

TEST_CASE("a process that leaves unseen still counts towards the combined peak", "[both]") {
  Workspace here;
  here.record_cleanly(scenario({"overlap_and_vanish"}));
  CHECK(here.report()["gpus"][0]["allocated_peak_bytes"] == 6 * mib);
}

TEST_CASE("a combined peak without rows is marked as an estimate") {
  Workspace here;
  const std::string program = kit("bin/scenarios");
  here.record_cleanly({"sh", "-c", program + " hold 3 a b & " + program + " hold 4 b a; wait"}, Way::run,
                      {{"MEMTALLY_MAX_SIZE", "1B"}});
  const Json gpu = here.report()["gpus"][0];
  CHECK(gpu["allocated_peak_bytes"] == 7 * mib);
  CHECK(gpu["estimated"] == true);
}

TEST_CASE("GPUs are matched by UUID and not by number") {
  Workspace here;
  const std::string hold = kit("bin/scenarios") + " hold ";
  here.record_cleanly({"sh", "-c",
                       "CUDA_VISIBLE_DEVICES=0 " + hold + "1 a b c & CUDA_VISIBLE_DEVICES=1 " + hold +
                           "2 b a c & " + "CUDA_VISIBLE_DEVICES=1,0 " + hold + "4 c a b; wait"});
  std::map<std::string, std::uint64_t> peaks;
  const Json job = here.report();
  for (const Json& gpu : job.at("gpus")) peaks[gpu["name"]] = gpu["allocated_peak_bytes"];
  CHECK(peaks == std::map<std::string, std::uint64_t>{{"Fake GPU A", mib}, {"Fake GPU B", 6 * mib}});
  CHECK_THAT(here.memtally({"report", "app.db"}).out,
             contains("0 (" + job["gpus"][1]["uuid"].get<std::string>().substr(0, 12)));
  CHECK(here.sql("SELECT g.name, sum(bytes) >> 20 FROM CUPTI_ACTIVITY_KIND_MEMORY JOIN Gpu g ON g._id_ = "
                 "gpuKey GROUP BY 1") == Words{"Fake GPU A|1", "Fake GPU B|6"});
}

TEST_CASE("a merged file tells all that its sources did", "[cupti]") {
  Workspace here;
  const Environment apart{{"MEMTALLY_OUTPUT", "parts/%p.db"}, {"MEMTALLY_KERNEL_TIMES", "1"}};
  for (const Words& words :
       {Words{"refused"}, {"launches"}, {"ending", "kill"}, {"exporter"}, {"two_gpus"}, {"reset"}}) {
    here.record(scenario(words), Way::injection, apart);
  }
  REQUIRE(here.memtally({"merge", "-o", "all.db", "parts", "parts"}).status == 0);
  CHECK(here.report({"all.db"}) == here.report({"parts"}));
  CHECK(here.report({"all.db", "parts"}) == here.report({"parts"}));

  const Words queries{
      "SELECT pid, kind, bytes, api, name, function, line FROM allocations",
      "SELECT * FROM launches",
      "SELECT pid, bytes, api, error, line FROM failures",
      "SELECT * FROM timeline_by_layer",
      "SELECT start, value FROM CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL JOIN StringTable s ON s._id_ = name",
      "SELECT bytes, value FROM ImportedMemory JOIN StringTable s ON s._id_ = api",
      "SELECT peakReservedBytes, uuid FROM MemoryPool JOIN Gpu g ON g._id_ = gpuKey"};
  for (const std::string& query : queries) {
    std::multiset<std::string> rows;
    for (const std::string& part : here.files("parts")) {
      for (const std::string& row : here.sql(query, "parts/" + part)) rows.insert(row);
    }
    const Words merged = here.sql(query, "all.db");
    CHECK(!merged.empty());
    CHECK(std::multiset(merged.begin(), merged.end()) == rows);
  }
  CHECK_THAT(here.memtally({"merge", "-o", "all.db", "parts"}).err, contains("--force"));
}

TEST_CASE("a program that changes directory records where it started") {
  for (const Way way : every_way) {
    Workspace here;
    // The injection variable alone loads us only when CUDA starts, and so cannot know an earlier folder.
    here.record_cleanly(
        way == Way::injection ? scenario({"change_directory"}) : scenario({"change_directory", "early"}),
        way);
    CHECK(here.files() == Words{"app.db", "before"});
    CHECK(here.only_device()["allocated"]["count"] == 2);
  }
}

TEST_CASE("a process that outlives the job keeps its files") {
  Workspace here;
  Job job = here.start_recording(
      {"sh", "-c", kit("bin/scenarios") + " hold 3 ready go & until [ -e ready ]; do sleep 0.01; done"},
      Way::run);
  CHECK_THAT(job.wait().err, contains("still running"));
  CHECK(here.report()["complete"] == false);
  here.write("go", "");
  CHECK(peaks_in_mib(here.report({"app.db.parts"})) == Peaks{3});
}

TEST_CASE("a process that starts CUDA after the job was saved is not passed over") {
  Workspace here;
  here.record_cleanly(scenario({"hold", "1"}));
  here.record_cleanly(scenario({"hold", "2"}), Way::injection, {{"MEMTALLY_OUTPUT", "app.db.parts/late.db"}});
  CHECK_THAT(here.memtally({"report", "app.db"}).out,
             contains("INCOMPLETE") && contains("Give app.db.parts"));
  CHECK(peaks_in_mib(here.report({"app.db", "app.db.parts"})) == Peaks{1, 2});
}

TEST_CASE("of two copies of a process the one that knows more counts") {
  Workspace here;
  here.record_cleanly(scenario({"sites"}), Way::injection, {{"MEMTALLY_OUTPUT", "other.db"}});
  Job job = here.start_recording(scenario({"hold", "3", "ready", "go"}), Way::injection);
  here.wait_for("ready");
  REQUIRE(here.memtally({"merge", "-o", "early.db", "app.db", "other.db"}).status == 0);
  here.write("go", "");
  job.wait();

  const Json right = here.report({"other.db", "app.db"});
  for (const Words& files : {Words{"early.db", "app.db"}, {"app.db", "early.db"}}) {
    CHECK(here.report(files) == right);
    REQUIRE(here.memtally(Words{"merge", "--force", "-o", "all.db"} + files).status == 0);
    CHECK(here.report({"all.db"}) == right);
    // No table keeps rows of the copy that lost.
    for (const std::string& table :
         here.sql("SELECT t.name FROM sqlite_schema t, pragma_table_info(t.name) c "
                  "WHERE c.name = 'processKey'",
                  "all.db")) {
      CHECK(
          here.sql("SELECT * FROM " + table + " WHERE processKey NOT IN (SELECT _id_ FROM Process)", "all.db")
              .empty());
    }
  }
}
