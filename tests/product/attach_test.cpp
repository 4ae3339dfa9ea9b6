// memtally attach, through a real debugger.
#include <csignal>
#include <list>
#include <random>
#include <thread>

#include "tests/support/parts.hpp"

namespace {

/// A program that was started without memtally, and is ready.
class Running {
 public:
  Running(Workspace& here, const Words& command, const Environment& variables = {})
      : here_(here), job_(here.start(command, variables)) {
    here.wait_for("ready");
  }

  [[nodiscard]] Words attach(const Words& options = {}, const std::string& output = "app.db") const {
    return Words{memtally_path(), "attach", "-q", "-o", output} + options + Words{std::to_string(job_.pid())};
  }
  [[nodiscard]] std::string proc_file(const std::string& name) const {
    return memtally::read_file("/proc/" + std::to_string(job_.pid()) + "/" + name, mib);
  }
  /// Waits until the library follows its calls.
  void wait_for_recording() const {
    Workspace::wait_until([&] {
      return here_.run({"sh", "-c", "cat /proc/" + std::to_string(job_.pid()) + "/task/*/comm"})
                 .out.find("memtally-poll") != std::string::npos;
    });
  }
  /// The program must have noticed nothing.
  Outcome stop() {
    here_.write("stop", "");
    Outcome outcome = job_.wait();
    CHECK(outcome.status == 0);
    CHECK(outcome.err.empty());
    return outcome;
  }

 private:
  Workspace& here_;
  Job job_;
};

void check_succeeds(const Outcome& outcome) {
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
}

void check_refused(const Outcome& outcome, const std::string& reason) {
  CHECK(outcome.status == 2);
  CHECK_THAT(outcome.err, contains(reason));
}

}  // namespace

TEST_CASE("an attach finds growth and refusals until Ctrl-C and earlier memory is one part", "[both]") {
  Workspace here;
  Running program(here, scenario({"leak_when_told"}));
  Job attach = here.start(program.attach());
  program.wait_for_recording();
  here.write("go", "");
  here.wait_for("done");
  check_refused(here.run(program.attach({}, "second.db")), "is being recorded already");
  kill(-attach.pid(), SIGINT);
  check_succeeds(attach.wait());
  here.write("detached", "");
  CHECK_THAT(program.proc_file("maps"), !contains("app.db"));
  check_refused(here.run(program.attach({}, "second.db")), "can record a process only once");
  const int line = program.stop().marked_line("leak");

  CHECK(here.files() == Words{"app.db", "detached", "done", "go", "ready", "stop"});
  const Json process = here.only_process();
  CHECK(process["attached"] == true);
  CHECK(process["ended"] == "detached");
  CHECK(process["invalid_frees"].empty());
  const Json& device = process["devices"][0];
  CHECK(device["allocated"]["peak_bytes"] == 204 * mib);
  CHECK(device["allocated"]["growing"].at(0)["stack"][0]["line"] == line);
  CHECK(device["failures"].at(0)["fatal"] == false);
  const Json parts = checked_parts(device);
  INFO(parts);
  CHECK(std::abs(mib_of(parts, "before_attach") - 718) <= (on_gpu() ? 16 : 0));
  CHECK(std::abs(mib_of(parts, "unexplained")) <= (on_gpu() ? 16 : 0));
  CHECK_THAT(here.text_report(), contains("was left running") && contains("MiB  before attach"));

  CHECK(here.memtally({"check", "--no-growth", "app.db"}).status == 1);
  CHECK_THAT(here.memtally({"check", "--max-peak", "1GiB", "app.db"}).out,
             contains("only from an attach on"));
}

TEST_CASE("attaching to a PyTorch job that leaks within its cache names the line", "[both][alone]") {
  Workspace here;
  Running program(here, script("warm_cache.py"), with_frameworks({{"RANK", "3"}, {"WORLD_SIZE", "8"}}));
  check_succeeds(here.run(program.attach({"--for", "1s"})));
  program.stop();
  CHECK(here.only_device()["allocated"]["count"] == 0);
  CHECK_THAT(here.text_report(), contains("warm_cache.py:23 keeps 2.0 MiB more in every step"));
}

TEST_CASE("blocks that only replace earlier ones are not called a leak", "[both][alone]") {
  Workspace here;
  Running program(here, scenario({"long_queue"}));
  check_succeeds(here.run(program.attach({"--for", "1s"})));
  program.stop();
  CHECK(here.only_device()["allocated"]["growing"].empty());
  CHECK_THAT(here.text_report(), contains("may only be taking their place"));
  CHECK(here.memtally({"check", "--no-growth", "app.db"}).status == 3);
}

TEST_CASE("a leak beside such a queue is found where the footprint confirms it", "[both][alone]") {
  Workspace here;
  Running program(here, scenario({"long_queue", "and leak"}));
  check_succeeds(here.run(program.attach({"--for", "1s"})));
  program.stop();
  const Json growing = here.only_device()["allocated"]["growing"];
  REQUIRE(growing.size() == 1);
  CHECK(growing[0]["bytes"] == growing[0]["count"].get<std::uint64_t>() * 8 * mib);
}

TEST_CASE("a pool's first growth after the attach adds to the footprint", "[both][alone]") {
  Workspace here;
  Running program(here, scenario({"cold_pool"}));
  check_succeeds(here.run(program.attach({"--for", "0.3s"})));
  program.stop();
  const double peak = here.only_device()["footprint"]["peak_bytes"].get<double>() / mib;
  // The attach may come while the pool has its reserve, which is then seen to go.
  CHECK(std::abs(peak - (518 + 1000 + 512)) <= (on_gpu() ? 16 : 0));
}

TEST_CASE("what an attached recording cannot answer is unknown or refused") {
  Workspace here;
  Running program(here, scenario({"blocked_signals"}));
  check_succeeds(here.run(program.attach({"--for", "0.2s"})));
  program.stop();
  here.memtally(Words{"run", "-o", "whole.db", "--"} + scenario({"hold", "100"}));
  const std::string difference = here.memtally({"diff", "whole.db", "app.db"}).out;
  CHECK_THAT(difference, contains("unknown") && !contains("allocated fell") && !contains("(gone)"));
  check_refused(here.memtally({"report", "--to", "1ms", "app.db"}), "--to is before the attach");
  CHECK_THAT(here.memtally({"fit", "app.db"}).out,
             contains("before the attach are not known") && !contains("GiB"));
  CHECK(here.memtally({"check", "--fits", "80GiB", "app.db"}).status == 3);
}

TEST_CASE("the reserve of a pool from before the attach is not counted twice", "[both]") {
  Workspace here;
  Running program(here, scenario({"warm_pool"}));
  const std::string odd_name = "a \"caf\u00e9\" at 100%p\\\n.db";
  check_succeeds(here.run(program.attach({"--for", "0.5s"}, odd_name)));
  program.stop();
  std::filesystem::rename(here.path(odd_name), here.path("app.db"));
  const Json device = here.only_device();
  CHECK(std::abs(device["footprint"]["peak_bytes"].get<double>() / mib - (518 + 1024)) <=
        (on_gpu() ? 16 : 0));
  CHECK(mib_of(checked_parts(device), "pool_idle") == 0);
  CHECK(here.memtally({"check", "--no-growth", "app.db"}).status == 0);
}

TEST_CASE("a process that ends during an attach leaves a whole recording", "[both]") {
  Workspace here;
  Running program(here, scenario({"warm_pool"}));
  Job attach = here.start(program.attach());
  program.wait_for_recording();
  program.stop();
  check_succeeds(attach.wait());
  CHECK(here.only_process()["ended"] == "exit");
}

TEST_CASE("the recording ends by itself if the command is killed") {
  Workspace here;
  Running program(here, scenario({"warm_pool"}));
  Job attach = here.start(program.attach());
  program.wait_for_recording();
  kill(attach.pid(), SIGKILL);
  attach.wait();
  Workspace::wait_until([&] { return program.proc_file("maps").find("app.db") == std::string::npos; });
  program.stop();
  CHECK(here.report({"app.db.parts"})["processes"][0]["ended"] == "detached");
}

TEST_CASE("attaches at random moments harm no process", "[both][alone]") {
  const std::string wanted = memtally::environment("MEMTALLY_TEST_ATTACHES");
  const int side_by_side = on_gpu() ? 10 : 1;
  std::mt19937 random(19);  // NOLINT(bugprone-random-generator-seed): the moments must be repeatable.
  for (int left = !wanted.empty() ? std::stoi(wanted) : on_gpu() ? 50 : 10; left > 0; left -= side_by_side) {
    std::list<Workspace> places(static_cast<std::size_t>(side_by_side));
    std::list<Running> programs;
    std::list<Job> attaches;
    for (Workspace& here : places) {
      const Running& program = programs.emplace_back(here, scenario({"never_idle"}));
      std::this_thread::sleep_for(std::chrono::microseconds(random() % 50'000));
      attaches.push_back(here.start(program.attach({"--for", std::to_string(20 + random() % 100) + "ms"})));
    }
    for (Job& attach : attaches) check_succeeds(attach.wait());
    for (Running& program : programs) program.stop();
    for (Workspace& here : places) CHECK(here.only_process()["attached"] == true);
  }
}

TEST_CASE("what keeps an attach from working is named and the process runs on") {
  Workspace here;
  check_refused(here.memtally({"attach", "4194305"}), "there is no process 4194305");
  const Job sleeper = here.start({"sh", "-c", "touch asleep; exec sleep 100"});
  here.wait_for("asleep");
  check_refused(here.memtally({"attach", std::to_string(sleeper.pid())}), "does not use CUDA");

  Running program(here, scenario({"before_cuda"}));
  check_refused(here.run(program.attach()), "has not started CUDA yet");
  here.write("go", "");
  here.wait_for("done");
  check_refused(here.run(program.attach(), {{"PATH", "/nowhere"}}), "needs a debugger");
  check_refused(here.run(Words{kit("bin/restricted"), "ptrace"} + program.attach()),
                "no permission to attach");
  check_refused(here.run(program.attach({}, "asleep/app.db")), "cannot write");
  check_refused(here.run(program.attach({}, "asleep")), "asleep exists. Choose another name with -o\n");
  check_refused(here.run(program.attach(), {{"MEMTALLY_CUPTI", "/gone"}}), "/gone, which does not exist");
  check_refused(here.run(program.attach(), {{"MEMTALLY_RING_SIZE", "much"}}), "MEMTALLY_RING_SIZE");
  check_refused(here.run(program.attach(), {{"MEMTALLY_CUPTI", "/bin/sh"}}),
                "MEMTALLY_CUPTI cannot be loaded");
  program.stop();
  CHECK(here.files() == Words{"asleep", "done", "go", "ready", "stop"});
}

TEST_CASE("a process that run records or that forbids debuggers is not attached to") {
  Workspace here;
  Running recorded(here, scenario({"warm_pool"}),
                   {{"CUDA_INJECTION64_PATH", library_path()}, {"MEMTALLY_OUTPUT", "own.db"}});
  check_refused(here.run(recorded.attach()), "is being recorded already");
  recorded.stop();

  Workspace there;
  Running forbidding(there, scenario({"forbid_debuggers"}));
  check_refused(there.run(Words{kit("bin/restricted"), "ptrace"} + forbidding.attach()), "no permission");
  forbidding.stop();
}

TEST_CASE("the debugger is not shown the driver, whose symbols would make cuda-gdb take over the GPU") {
  Workspace here;
  // This stands in for cuda-gdb, which reads those symbols whatever its settings are.
  here.write("gdb",
             "#!/bin/sh\nsed -u 's/^attach.*/&\\nsharedlibrary libcuda/' | PATH=${PATH#*:} gdb \"$@\" 2>&1 | "
             "tee log\n");
  std::filesystem::permissions(here.path("gdb"), std::filesystem::perms::owner_all);
  Running program(here, scenario({"warm_pool"}));
  const std::string folders = here.path().string() + ":" + memtally::environment("PATH");
  check_succeeds(here.run(program.attach({"--for", "50ms"}), {{"PATH", folders}}));
  program.stop();
  CHECK_THAT(here.read("log"),
             contains("Attaching to") && !Catch::Matchers::Matches("[^]*symbols from \\S*libcuda[^]*"));
}

TEST_CASE("a process whose C library has been replaced is left alone", "[uninstrumented]") {
  Workspace here;
  const std::string copy = "cp $(ldd /bin/sh | grep -o '/.*/libc.so.6') .";
  REQUIRE(here.run({"sh", "-c", copy}).status == 0);
  Running program(here, scenario({"warm_pool"}), {{"LD_PRELOAD", here.path("libc.so.6")}});
  REQUIRE(here.run({"sh", "-c", "rm libc.so.6 && " + copy}).status == 0);
  check_refused(here.run(program.attach()), "C library on disk has been replaced");
  program.stop();
}
