// A job that lacks a process or a rank never passes for a whole one, and a deliberate choice is no gap.
#include <csignal>

#include "tests/support/workspace.hpp"

namespace {

int check_status(Workspace& here, const Words& files) {
  return here.memtally(Words{"check", "--max-peak", "1GiB"} + files).status;
}

void expect_gap(Workspace& here, const Words& files, const std::string& cause) {
  CHECK_THAT(here.memtally(Words{"report"} + files).out, contains("INCOMPLETE") && contains(cause));
  CHECK(check_status(here, files) == 3);
}

void expect_whole(Workspace& here, const Words& files) {
  const Json job = here.report(files);
  CHECK(job["warnings"] == Json::array());
  CHECK(job["complete"] == true);
  CHECK(check_status(here, files) == 0);
}

/// Records out/job.rankN.db for each rank.
void record_ranks(Workspace& here, const std::vector<int>& ranks, Environment variables,
                  const Words& program = scenario({"hold", "1"})) {
  for (const int rank : ranks) {
    variables["RANK"] = std::to_string(rank);
    variables["MEMTALLY_OUTPUT"] = "out/job.rank%r.db";
    here.record(program, Way::run, variables);
  }
}

Words rank_files(const std::vector<int>& ranks) {
  Words files;
  for (const int rank : ranks) files.push_back("out/job.rank" + std::to_string(rank) + ".db");
  return files;
}

void in_shell(Workspace& here, const std::string& script) {
  REQUIRE(here.run({"sh", "-c", script}).status == 0);
}

/// A job of two processes. The first runs `removal` while it records, and then exits or is killed.
Outcome record_with_removal(Workspace& here, Way way, const std::string& removal, bool is_killed) {
  const std::string program = kit("bin/scenarios");
  const std::string script = program + " hold 3 ready go & until [ -e ready ]; do sleep 0.01; done; " +
                             removal + (is_killed ? "; kill -KILL $!" : "; touch go") + "; wait; " + program +
                             " hold 1";
  Outcome outcome = here.record({"sh", "-c", script}, way,
                                {{"MEMTALLY_OUTPUT", way == Way::run ? "out/app.db" : "out/%p.db"}});
  CHECK(outcome.status == 0);
  return outcome;
}

}  // namespace

TEST_CASE("a recording that is deleted under run makes the job incomplete") {
  const std::string removal = GENERATE("rm -f out/*.parts/*.db", "rm -f out/*.parts/*", "rm -rf out/*.parts");
  const bool is_killed = GENERATE(false, true);
  INFO(removal << ", killed: " << is_killed);
  Workspace here;
  CHECK_THAT(record_with_removal(here, Way::run, removal, is_killed).err, !contains("disk"));
  CHECK(here.files("out") == Words{"app.db"});
  expect_gap(here, {"out/app.db"}, "was deleted or moved during the job");
  CHECK(here.report({"out"})["warnings"].size() == 1);
}

TEST_CASE("run notices the deletion of a recording whose process had ended") {
  Workspace here;
  const std::string hold = kit("bin/scenarios") + " hold 1";
  here.record({"sh", "-c", hold + "; rm app.db.parts/*; " + hold});
  expect_gap(here, {"app.db"}, "was deleted");
  CHECK_THAT(Workspace().record({"sh", "-c", hold + "; rm -r app.db.parts"}).err,
             contains("nothing was saved") && contains("was deleted") && !contains("no process used CUDA"));
}

TEST_CASE("a recording that is deleted without run makes its folder incomplete") {
  const auto [removal, is_killed] = GENERATE(
      table<std::string, bool>({{"rm -f out/*.db", false},
                                {"rm -f out/*.db", true},
                                {"rm -f out/*", false},
                                {"rm -f out/*; until [ -e out/*.unrecorded ]; do sleep 0.01; done", true}}));
  INFO(removal << ", killed: " << is_killed);
  Workspace here;
  record_with_removal(here, Way::injection, removal, is_killed);
  expect_gap(here, {"out"}, "was deleted or moved");
  CHECK(here.report({"out"})["warnings"].size() == 1);
}

TEST_CASE("a deleted ring is a gap if its process is killed and only a warning if it exits") {
  const Way way = GENERATE(Way::run, Way::injection);
  const std::string removal = "find out -name '*-ring' -delete";
  Workspace killed;
  record_with_removal(killed, way, removal, true);
  expect_gap(killed, {"out"}, "that file was deleted");

  Workspace exited;
  record_with_removal(exited, way, removal, false);
  const Json job = exited.report({"out"});
  CHECK(job["complete"] == true);
  CHECK(job["gpus"][0]["allocated_peak_bytes"] == 3 * mib);
  CHECK_THAT(job["warnings"].dump(), contains("ring file was deleted"));
}

TEST_CASE("a process whose recording was deleted leaves the next owner of the name alone") {
  Workspace here;
  Job first = here.start_recording(scenario({"hold", "1", "ready", "go"}), Way::injection);
  here.wait_for("ready");
  in_shell(here, "rm -f app.db*");
  Job second = here.start_recording(scenario({"hold", "2", "set", "never"}), Way::injection);
  here.wait_for("set");
  here.write("go", "");
  CHECK_THAT(first.wait().err, contains("app.db was deleted or moved"));
  kill(second.pid(), SIGKILL);
  second.wait();
  CHECK(here.only_device()["allocated"]["peak_bytes"] == 2 * mib);
  in_shell(here, "rm app.db");
  CHECK_THAT(here.memtally({"report", "app.db"}).err, contains("It was deleted"));
}

TEST_CASE("a missing rank is a gap until its file is given") {
  Workspace here;
  record_ranks(here, {0, 1, 2, 3}, {{"WORLD_SIZE", "4"}, {"LOCAL_WORLD_SIZE", "4"}});
  CHECK(here.sql("SELECT worldSize, localWorldSize FROM Process", "out/job.rank0.db") == Words{"4|4"});
  expect_whole(here, {"out"});
  in_shell(here, "mv out/job.rank2.db two.db");
  REQUIRE(here.memtally({"merge", "-o", "three.db", "out"}).status == 0);
  for (const Words& files : {Words{"out"}, rank_files({0, 1, 3}), {"three.db"}}) {
    expect_gap(here, files, "no recording of rank 2 of 4");
    expect_whole(here, files + Words{"two.db"});
  }
  REQUIRE(here.memtally({"merge", "-o", "all.db", "three.db", "two.db"}).status == 0);
  expect_whole(here, {"all.db"});
  CHECK(here.sql("SELECT * FROM Notice", "all.db").empty());

  expect_whole(here, {"two.db"});
  expect_whole(here, {"three.db", "--pid", here.report({"out"})["processes"][0]["pid"].dump()});
}

TEST_CASE("one node's files are a choice and a folder is the whole job") {
  Workspace here;
  record_ranks(here, {2, 3},
               {{"WORLD_SIZE", "4"},
                {"SLURM_STEP_NUM_TASKS", "4"},
                {"SLURM_NODEID", "1"},
                {"SLURM_STEP_TASKS_PER_NODE", "2(x2)"}});
  REQUIRE(here.memtally(Words{"merge", "-o", "node.db"} + rank_files({2, 3})).status == 0);
  expect_whole(here, {"node.db"});
  REQUIRE(here.memtally({"merge", "-o", "job.db", "out"}).status == 0);
  for (const char* file : {"out", "job.db"}) expect_gap(here, {file}, "ranks 0-1 of 4");
}

TEST_CASE("a hole among ranks is a gap where no world size was stored") {
  Workspace here;
  record_ranks(here, {0, 1, 3}, {});
  expect_gap(here, {"out"}, "no recording of rank 2.");
  expect_whole(here, rank_files({0, 1}));
}

TEST_CASE("a rank that succeeded without CUDA is not missing and one that failed is") {
  Workspace here;
  const Environment world{{"WORLD_SIZE", "3"}};
  record_ranks(here, {1, 2}, world);
  record_ranks(here, {0}, world, {"true"});
  REQUIRE(here.memtally({"merge", "-o", "all.db", "out"}).status == 0);
  for (const Words& files : {Words{"out"}, rank_files({1, 2}), {"all.db"}}) expect_whole(here, files);
  record_ranks(here, {0}, world, {"false"});
  expect_gap(here, {"out"}, "rank 0 of 3");
}

TEST_CASE("a recording that a folder holds in a form that is not read is a gap until it is given") {
  const auto [hiding, cause] = GENERATE(table<std::string, std::string>(
      {{"gzip b.db", "b.db is packed in out/b.db.gz"},
       {"gzip -c b.db >a.db.gz && rm b.db", "a.db is packed in out/a.db.gz"},
       {"mkdir node && gzip -c b.db >node/a.db.gz && rm b.db", "a.db is packed in out/node/a.db.gz"},
       {"mv b.db b.db.zst", "b.db is packed in out/b.db.zst"},
       {"mv b.db b.db.tar.xz", "b.db is packed in out/b.db.tar.xz"},
       {"tar czf node.tgz b.db && rm b.db", "b.db is packed in out/node.tgz"},
       {"ln -sf /gone/b.db b.db", "b.db is a link to /gone/b.db"},
       {"rm b.db && ln -s b.db b.db", "b.db is a link to b.db"},
       {"mkdir -p node/1 && mv b.db node/1/a.db", "a.db lies in a subfolder"}}));
  INFO(hiding);
  Workspace here;
  for (const char* name : {"out/a.db", "out/b.db"})
    here.record_cleanly(scenario({"hold", "1"}), Way::run, {{"MEMTALLY_OUTPUT", name}});
  in_shell(here, "cp out/b.db . && cd out && " + hiding);
  REQUIRE(here.memtally({"merge", "-o", "half.db", "out"}).status == 0);
  for (const char* file : {"out", "half.db"}) {
    expect_gap(here, {file}, cause);
    expect_whole(here, {file, "b.db"});
  }
  expect_whole(here, {"out/a.db"});
}

TEST_CASE("logs and notes and spare copies in a folder are harmless") {
  Workspace here;
  here.record_cleanly(scenario({"hold", "1"}));
  in_shell(here,
           "mkdir logs spare && echo text | tee notes.txt key-ring logs/other.db train.log >old.log && gzip "
           "old.log && "
           "tar czf logs.tar.gz train.log && ln -s gone latest.log && ln -s . loop && cp app.db spare && "
           "gzip -c app.db >app.db.gz && tar cf backup.tar app.db && gzip -c app.db >monday.db.gz && "
           "gzip -c notes.txt >mlflow.db.gz && tar czf data.tar.gz -C logs other.db");
  expect_whole(here, {"."});
  CHECK_THAT(here.memtally({"report", "app.db.gz"}).err, contains("it is compressed"));
}
