// What becomes of files that are replaced, interrupted, held open, emptied or left behind.
#include <fcntl.h>
#include <sys/stat.h>

#include <csignal>

#include "tests/support/workspace.hpp"

namespace {

struct stat file_status(const Path& path) {
  struct stat status {};
  stat(path.c_str(), &status);
  return status;
}

mode_t mode_of(const Path& path) { return file_status(path).st_mode & ACCESSPERMS; }

Words forced_run(const Words& command) {
  return Words{"run", "-q", "--force", "-o", "app.db", "--"} + command;
}

/// Kills a forced run and its program, which holds 3 MiB, as a batch system's time limit does.
void leave_killed_run(Workspace& here, const Environment& variables = {}) {
  Job job =
      here.start(Words{memtally_path()} + forced_run(scenario({"hold", "3", "ready", "never"})), variables);
  here.wait_for("ready");
  kill(-job.pid(), SIGKILL);
  job.wait();
  std::filesystem::remove(here.path("ready"));
  // memtally top only glances, so the files stay as the kill left them.
  Workspace::wait_until([&] {
    return here.memtally({"top", "app.db"}).out.find("still running") == std::string::npos;
  });
}

std::uint64_t peak_in(Workspace& here, const std::string& file) {
  return here.report({file}).at("gpus").at(0).at("allocated_peak_bytes");
}

/// Has the kernel send a signal at the very instant when a file is next created in a folder.
memtally::Descriptor signal_on_creation(const Path& folder, pid_t process, int signal) {
  memtally::Descriptor handle(folder, O_RDONLY | O_DIRECTORY);
  REQUIRE(fcntl(handle.get(), F_SETOWN, process) == 0);
  REQUIRE(fcntl(handle.get(), F_SETSIG, signal) == 0);
  REQUIRE(fcntl(handle.get(), F_NOTIFY, DN_CREATE) == 0);
  return handle;
}

/// Runs a command that gets a signal as it creates its first file in `folder`, and returns its status.
int interrupted(Workspace& here, const Words& arguments, const std::string& folder, int signal) {
  Job job = here.start(
      Words{"sh", "-c", "until [ -e go ]; do sleep 0.01; done; exec \"$@\"", "sh", memtally_path()} +
          arguments,
      {{"TMPDIR", here.path("tmp")}});
  const memtally::Descriptor trigger = signal_on_creation(here.path(folder), job.pid(), signal);
  here.write("go", "");
  const int status = job.wait().status;
  std::filesystem::remove(here.path("go"));
  return status;
}

const std::string earlier_format = SOURCE_FOLDER "/tests/formats/1/job.db";
const std::vector<Words> commands_that_write{{"merge", "--force", earlier_format, "-o", "out/file"},
                                             {"export", "--format", "csv", earlier_format, "-o", "out/file"},
                                             {"report", earlier_format, "--html", "out/file"}};

std::vector<Path> rings_in(const Path& folder) {
  std::vector<Path> rings;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().native().ends_with("-ring")) rings.push_back(entry);
  }
  return rings;
}

}  // namespace

TEST_CASE("a killed run is kept through failed forced runs until there is a new one with figures") {
  Workspace here;
  leave_killed_run(here);
  for (int attempt = 0; attempt < 2; ++attempt) {
    CHECK_THAT(here.memtally(forced_run({"false"})).err, contains("kept as app.db.earlier.parts"));
    here.memtally(forced_run(scenario({"tiny"})), with_cupti_capture({{"MEMTALLY_CUPTI", "/gone"}}));
    leave_killed_run(here, with_cupti_capture({{"MEMTALLY_CUPTI", "/gone"}}));
  }
  CHECK(peak_in(here, "app.db.earlier") == 3 * mib);
  CHECK(here.report({"."})["gpus"].empty());
  here.memtally(forced_run(scenario({"hold", "2"})));
  CHECK(here.files() == Words{"app.db"});
}

TEST_CASE("a forced run that cannot start changes nothing") {
  Workspace here;
  here.record_cleanly(scenario({"hold", "1"}));
  leave_killed_run(here);
  std::filesystem::copy(kit("prefix"), here.path("broken"), std::filesystem::copy_options::recursive);
  std::filesystem::remove(here.path("broken/lib/libmemtally.so"));
  CHECK_THAT(here.run(Words{"broken/bin/memtally"} + forced_run({"true"})).err,
             contains("not fully installed"));
  CHECK(here.memtally(forced_run({"./missing"})).status == 127);
  CHECK(here.memtally(forced_run({"./broken"})).status == 126);
  CHECK(peak_in(here, "app.db") == 3 * mib);
  CHECK(peak_in(here, "app.db.earlier") == mib);

  // Only exec itself finds that a script's interpreter is missing.
  here.write("script", "#!/gone/python\n");
  chmod(here.path("script").c_str(), S_IRWXU);
  CHECK(here.memtally(forced_run({"./script"})).status == 127);
  CHECK(peak_in(here, "app.db") == 3 * mib);
}

TEST_CASE("a replaced page or export or merged file keeps its mode and so does its draft") {
  const mode_t mode = GENERATE(0600U, 0666U, 0440U);
  for (const Words& command : commands_that_write) {
    Workspace here;
    for (const char* folder : {"out", "tmp"}) std::filesystem::create_directory(here.path(folder));
    here.write("out/file", "");
    chmod(here.path("out/file").c_str(), mode);
    REQUIRE(here.memtally(command).status == 0);
    CHECK(mode_of(here.path("out/file")) == mode);

    REQUIRE(interrupted(here, command, "out", SIGKILL) == 128 + SIGKILL);
    REQUIRE(here.files("out").size() == 2);
    CHECK((mode_of(here.path("out") / here.files("out").front()) & ~(mode | S_IRWXU)) == 0);
  }
}

TEST_CASE("a forced run keeps the mode of the recording also after a failure or a kill") {
  Workspace here;
  here.record_cleanly(scenario({"hold", "1"}));
  chmod(here.path("app.db").c_str(), 0600);
  here.memtally(forced_run({"false"}));
  leave_killed_run(here);
  CHECK(mode_of(here.path("app.db.parts")) == 0700);
  here.memtally(forced_run({"false"}));
  here.memtally(forced_run(GENERATE(scenario({"tiny"}), scenario({"fork_before_cuda"}))));
  CHECK(mode_of(here.path("app.db")) == 0600);
}

TEST_CASE("an interrupted command dies of the signal and leaves no draft and no copy") {
  const int signal = GENERATE(SIGINT, SIGTERM, SIGHUP);
  Workspace here;
  for (const char* folder : {"out", "tmp"}) std::filesystem::create_directory(here.path(folder));
  for (const Words& command : commands_that_write) {
    for (const char* folder : {"out", "tmp"})
      CHECK(interrupted(here, command, folder, signal) == 128 + signal);
  }
  CHECK(interrupted(here, {"leaks", earlier_format}, "tmp", signal) == 128 + signal);
  CHECK(here.files("out").empty());
  CHECK(here.files("tmp").empty());
}

TEST_CASE("a run that is interrupted in its merge leaves its parts and no draft") {
  Workspace here;
  const std::string hold = kit("bin/scenarios") + " hold ";
  Job job = here.start_recording({"sh", "-c", hold + "1; " + hold + "2 ready go"}, Way::run,
                                 {{"MEMTALLY_OUTPUT", "out/app.db"}});
  here.wait_for("ready");
  const memtally::Descriptor trigger = signal_on_creation(here.path("out"), job.pid(), SIGTERM);
  here.write("go", "");
  CHECK(job.wait().status == 128 + SIGTERM);
  CHECK(here.files("out") == Words{"app.db.parts"});
  CHECK(here.report({"out/app.db"})["processes"].size() == 2);
}

TEST_CASE("secrets on the command line are neither stored nor passed on from an earlier recording") {
  Workspace here;
  here.record_cleanly(scenario({"tiny", "--token=hunter2", "--api-key", "hunter2", "--max-tokens", "512"}));
  CHECK(here.read("app.db").find("hunter2") == std::string::npos);
  CHECK_THAT(here.only_process()["command"].get<std::string>(),
             contains("tiny '--token=***' --api-key '***' --max-tokens 512"));

  CHECK(here.sql("UPDATE Process SET command = 'app --password hunter2'").empty());
  CHECK(here.only_process()["command"] == "app --password '***'");
  REQUIRE(here.memtally({"merge", "-o", "merged.db", "app.db"}).status == 0);
  CHECK(here.read("merged.db").find("hunter2") == std::string::npos);
}

TEST_CASE("a live ring refuses to be emptied and a waiting program survives if it is all the same") {
  Workspace here;
  Job job = here.start_recording(scenario({"allocate_around_pause"}), Way::injection);
  here.wait_for("ready");
  CHECK(here.run({"sh", "-c", ": >app.db-ring"}).status != 0);

  // The program must be at rest, and the writer too, or either could touch the ring first.
  Workspace::wait_until([&] { return here.sql("SELECT * FROM CUPTI_ACTIVITY_KIND_MEMORY").size() == 1; });
  chmod(here.path("app.db-ring").c_str(), 0600);
  std::filesystem::resize_file(here.path("app.db-ring"), 4096);
  Workspace::wait_until([&] { return !here.sql("SELECT * FROM Notice WHERE isGap").empty(); });
  here.write("go", "");
  const Outcome outcome = job.wait();
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.err, contains("ring file was emptied"));
  CHECK_THAT(here.text_report(), contains("INCOMPLETE") && contains("ring file was emptied"));
}

TEST_CASE("a browser left in a transaction costs a bounded log and no event") {
  Workspace here;
  Job job = here.start_recording({"sh", "-c", "exec " + kit("bin/scenarios") + " churn_until_go 2>log"},
                                 Way::injection);
  here.wait_for("ready");
  {
    Browser browser(here.path("app.db"));
    const Words seen = browser.query("BEGIN; SELECT count(*) FROM CUPTI_ACTIVITY_KIND_MEMORY");
    const ino_t first_file = file_status(here.path("app.db")).st_ino;
    off_t largest_log = 0;
    Workspace::wait_until([&] {
      largest_log = std::max(largest_log, file_status(here.path("app.db-wal")).st_size);
      return file_status(here.path("app.db")).st_ino != first_file || largest_log > off_t{256 * mib};
    });
    CHECK(largest_log <= off_t{256 * mib});
    CHECK(browser.query("SELECT count(*) FROM CUPTI_ACTIVITY_KIND_MEMORY") == seen);
    Workspace::wait_until([&] { return file_status(here.path("app.db-wal")).st_size < off_t{64 * mib}; });
    Workspace::wait_until(
        [&] { return !here.sql("SELECT * FROM Notice WHERE message LIKE '%browser%'").empty(); });
  }
  Workspace::wait_until(
      [&] { return here.read("log").find("held a transaction open") != std::string::npos; });
  // The browser has closed the old files. The kill shows that it did not take the new log with them.
  here.write("go", "");
  const Outcome outcome = job.wait();
  const auto blocks = static_cast<std::uint64_t>(outcome.marked_line("blocks"));
  CHECK(figures_of(here.only_device()["allocated"]) == Figures{kib, blocks * kib, blocks, 0});
  CHECK(here.sql("PRAGMA integrity_check") == Words{"ok"});
  CHECK(here.files() == Words{"app.db", "go", "log", "ready"});
}

TEST_CASE("run folds the rings of dead workers while the job goes on") {
  Workspace here;
  Job job = here.start_recording(
      {"sh", "-c",
       kit("bin/scenarios") + " worker_pool 8; touch ready; until [ -e go ]; do sleep 0.01; done"},
      Way::run);
  here.wait_for("ready");
  Workspace::wait_until([&] { return rings_in(here.path("app.db.parts")).empty(); });
  here.write("go", "");
  CHECK(job.wait().err.empty());
  const Json report = here.report();
  CHECK(report["complete"] == true);
  REQUIRE(report["processes"].size() == 8);
  for (const Json& process : report["processes"])
    CHECK(process["devices"][0]["allocated"]["peak_bytes"] == mib);
}

TEST_CASE("without run a new process gives back the unused ring space of dead ones") {
  Workspace here;
  const Environment output{{"MEMTALLY_OUTPUT", "out/%p.db"}};
  here.record_cleanly(scenario({"worker_pool", "8"}), Way::injection, output);
  // Each new process spends only a moment on this, which on a busy machine may be enough for one ring.
  for (int i = 0; i < 8; ++i) here.record_cleanly(scenario({"hold", "1"}), Way::injection, output);
  const std::vector<Path> rings = rings_in(here.path("out"));
  CHECK(rings.size() == 8);
  for (const Path& ring : rings) CHECK(file_status(ring).st_blocks * S_BLKSIZE < off_t{mib});
  const Json report = here.report({"out"});
  CHECK(report["complete"] == true);
  for (const Json& process : report["processes"])
    CHECK(process["devices"][0]["allocated"]["peak_bytes"] == mib);
}

TEST_CASE("a forced run that fails with nothing but a context leaves the earlier recording") {
  Workspace here;
  here.memtally(forced_run(scenario({"hold", "5"})));
  const std::string only_context = kit("bin/scenarios") + " ending_with_a_context";
  for (const std::string& command : {only_context, only_context, std::string("false")}) {
    CHECK(here.memtally(forced_run({"sh", "-c", command})).status == 1);
    CHECK(peak_in(here, "app.db.earlier") == 5 * mib);
  }
}

TEST_CASE("a process that may not write in the job's folder makes the job incomplete") {
  const std::string hold = kit("bin/scenarios") + " hold ";
  const std::string shut_out = "chmod a-w app.db.parts; " + hold + "2; chmod u+w app.db.parts";
  Workspace here;
  CHECK(here.record({"sh", "-c", hold + "1; " + shut_out}).status == 0);
  CHECK_THAT(here.text_report(), contains("INCOMPLETE") && contains("may not write"));
  CHECK(here.memtally({"check", "--max-peak", "1G", "app.db"}).status == 3);
  CHECK_THAT(Workspace().record({"sh", "-c", shut_out}).err,
             contains("may not write") && !contains("no process used CUDA"));
}
