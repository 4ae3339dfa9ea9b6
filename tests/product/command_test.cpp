// The command line, as a user or a script meets it.
#include <unistd.h>

#include <csignal>
#include <thread>

#include "tests/support/workspace.hpp"

namespace {

Words run_shell(const std::string& script) { return {"run", "--", "sh", "-c", script}; }

void check_refusal(const Outcome& outcome, const std::string& cause) {
  CHECK(outcome.status == 2);
  CHECK(outcome.out.empty());
  CHECK(outcome.error_lines() == 1);
  CHECK_THAT(outcome.err, contains(cause));
}

}  // namespace

TEST_CASE("help and version are given") {
  Workspace here;
  CHECK(here.memtally({"--version"}).out == "memtally " MEMTALLY_VERSION "\n");
  CHECK_THAT(here.memtally({"--help"}).out, contains("report") && contains("Examples"));
  CHECK_THAT(here.memtally({"run", "--help"}).out, contains("--kernel-times"));
  CHECK(here.memtally({}).status == 2);
}

TEST_CASE("bad usage gets one line and exit 2") {
  Workspace here;
  here.record_cleanly(scenario({"tiny"}));
  check_refusal(here.memtally({"frobnicate"}), "'frobnicate' is not a command");
  check_refusal(here.memtally({"run", "-o", "", "--", "true"}), "the name is empty");
  check_refusal(here.memtally({"report"}), "FILE");
  check_refusal(here.memtally({"report", "--top", "-1", "app.db"}), "--top");
  check_refusal(here.memtally({"report", "--pid", "1", "app.db"}), "pid 1");
  check_refusal(here.memtally({"report", "--device", "7", "app.db"}), "GPU '7'");
  check_refusal(here.memtally({"run"}), "name a program");
  check_refusal(here.memtally({"run", "--max-size", "lots", "--", "true"}),
                "--max-size: 'lots' is not a size");
  check_refusal(here.memtally({"run", "-o", "/dev/null", "--force", "--", "true"}), "not a file");
  check_refusal(here.memtally({"run", "-o", "/proc/app.db", "--", "true"}), "cannot write in /proc");
  CHECK(here.files() == Words{"app.db"});
}

TEST_CASE("run passes on arguments and streams and the exit status") {
  Workspace here;
  const Words odd{"[a,b]", "--", "++", "", "-o", "two words", "--help"};
  CHECK(here.memtally(Words{"run", "--", "printf", "<%s>"} + odd).out ==
        "<[a,b]><--><++><><-o><two words><--help>");
  CHECK(here.memtally(Words{"run", "--quiet", "printf", "<%s>"} + odd).out ==
        "<[a,b]><--><++><><-o><two words><--help>");
  CHECK(here.run({"sh", "-c", "echo in | " + memtally_path() + " run -- cat"}).out == "in\n");
  CHECK(here.memtally(run_shell("exit 42")).status == 42);
  CHECK(here.memtally(run_shell("kill -TERM $$")).status == 128 + SIGTERM);
  CHECK(here.memtally({"run", "--", "./missing"}).status == 127);
  here.write("text", "");
  CHECK(here.memtally({"run", "--", "./text"}).status == 126);
}

TEST_CASE("run passes on a signal and still saves the recording", "[both]") {
  const int signal = GENERATE(SIGTERM, SIGINT, SIGHUP, SIGUSR1);
  Workspace here;
  Job job = here.start_recording(scenario({"hold", "3", "ready", "never"}), Way::run);
  here.wait_for("ready");
  kill(job.pid(), signal);
  CHECK(job.wait().status == 128 + signal);
  const Json process = here.only_process();
  CHECK(process["signal"] == signal);
  CHECK(process["devices"][0]["allocated"]["peak_bytes"] == 3 * mib);
}

TEST_CASE("a signal reaches the program once whether it was sent to memtally or to the group") {
  Workspace here;
  Job job = here.start_recording(scenario({"count_signals"}), Way::run);
  here.wait_for("ready");
  // Each pause only gives a mistake the time to show.
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  kill(GENERATE(1, -1) * job.pid(), SIGUSR1);
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
  here.write("go", "");
  CHECK(job.wait().out == "1\n");
}

TEST_CASE("run says so when no process used CUDA") {
  Workspace here;
  const Outcome outcome = here.memtally({"run", "-o", "app.db", "--", "true"});
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.err, contains("no process used CUDA") && contains("Likely reasons"));
  CHECK(here.files().empty());
}

TEST_CASE("run prints its summary on stderr and keeps stdout for the program") {
  Workspace here;
  const Outcome outcome = here.memtally(Words{"run", "-o", "50% done.db", "--"} + scenario({"tiny"}));
  CHECK(outcome.out == here.run(scenario({"tiny"})).out);
  CHECK_THAT(outcome.err,
             contains(here.memtally({"report", "50% done.db"}).out) && contains("saved as 50% done.db"));
}

TEST_CASE("run replaces a recording only when forced") {
  Workspace here;
  here.record_cleanly(scenario({"hold", "1"}));
  const std::string first = here.read("app.db");
  check_refusal(here.record(scenario({"hold", "2"})), "--force");
  CHECK(here.memtally({"run", "--force", "-o", "app.db", "--", "./missing"}).status == 127);
  CHECK(here.read("app.db") == first);

  CHECK(here.memtally(Words{"run", "--force", "-o", "app.db", "--"} + scenario({"hold", "2"})).status == 0);
  CHECK(here.only_device()["allocated"]["peak_bytes"] == 2 * mib);
  CHECK(here.files() == Words{"app.db"});
}

TEST_CASE("a forced run that records nothing keeps the earlier recording apart") {
  Workspace here;
  here.record_cleanly(scenario({"hold", "1"}));
  const std::string first = here.read("app.db");
  CHECK_THAT(here.memtally({"run", "--force", "-o", "app.db", "--", "false"}).err,
             contains("kept as app.db.earlier"));
  CHECK(here.files() == Words{"app.db.earlier"});
  CHECK(here.read("app.db.earlier") == first);
  check_refusal(here.memtally({"report", "."}), "holds no recording");
}

TEST_CASE("forced runs that cannot record keep the last good recording") {
  Workspace here;
  here.record_cleanly(scenario({"hold", "1"}));
  const std::string good = here.read("app.db");
  const Words again = Words{"run", "--force", "-o", "app.db", "--"} + scenario({"tiny"});
  for (int attempt = 0; attempt < 2; ++attempt) {
    CHECK_THAT(here.memtally(again, with_cupti_capture({{"MEMTALLY_CUPTI", "/gone"}})).err,
               contains("kept as app.db.earlier"));
    CHECK(here.report()["complete"] == false);
    CHECK(here.read("app.db.earlier") == good);
  }
  CHECK_THAT(here.memtally(again).err, !contains("earlier"));
  CHECK(here.files() == Words{"app.db"});
}

TEST_CASE("a reader that leaves early ends a command in silence and no file stays") {
  Workspace here;
  const std::string old_format = SOURCE_FOLDER "/tests/formats/1/job.db";
  const Words command =
      GENERATE_REF(Words{"doctor"}, Words{"export", "--format", "csv", "-o", "-", old_format});
  // Once the loop has ended, the pipe is surely closed.
  const char* script = R"((while (echo) 2>/dev/null; do :; done; "$@"; echo $? >status) | true)";
  const Outcome outcome = here.run(Words{"sh", "-c", script, "sh", kit("prefix/bin/memtally")} + command,
                                   {{"TMPDIR", here.path()}});
  CHECK_THAT(outcome.err, !contains("cannot write"));
  CHECK(here.read("status") == std::to_string(128 + SIGPIPE) + "\n");
  CHECK(here.files() == Words{"status"});
}

TEST_CASE("force replaces neither another kind of file nor a recording in progress") {
  Workspace here;
  here.write("train.py", "print(1)\n");
  Job job = here.start_recording(scenario({"hold", "3", "ready", "go"}), Way::injection);
  here.wait_for("ready");
  for (const auto& [output, cause] :
       Environment{{"train.py", "is not a recording"}, {"app.db", "is recording into"}}) {
    check_refusal(here.memtally({"run", "--force", "-o", output, "--", "true"}), cause);
    check_refusal(here.memtally({"merge", "--force", "-o", output, "app.db"}), cause);
  }
  here.write("go", "");
  CHECK(job.wait().err.empty());
  CHECK(here.read("train.py") == "print(1)\n");
  CHECK(here.only_device()["allocated"]["peak_bytes"] == 3 * mib);
}

TEST_CASE("a program that has gone is not said to lack line numbers") {
  Workspace here;
  std::filesystem::copy(kit("bin/scenarios"), here.path("app"));
  here.record_cleanly({"./app", "tiny"}, Way::injection);
  std::filesystem::remove(here.path("app"));
  CHECK_THAT(here.memtally({"report", "app.db"}).out, contains("app is missing here") && !contains("-g"));
}

TEST_CASE("a file that cannot be read gets one line with its name and the cause") {
  Workspace here;
  here.record_cleanly(scenario({"threads", "plain", "100"}));
  const std::string whole = here.read("app.db");
  here.write("empty.db", "");
  here.write("cut.db", whole.substr(0, whole.size() / 2));
  here.write("stub.db", whole.substr(0, 40));
  here.write("text.db", "peak,total\n1,2\n");
  here.write("foreign.db", "");
  CHECK(here.sql("CREATE TABLE t (x)", "foreign.db").empty());
  here.write("newer.db", whole);
  CHECK(here.sql("PRAGMA user_version = 99", "newer.db").empty());
  here.write("scrambled.db", whole.substr(0, 4096) + std::string(whole.size() - 4096, 'x'));
  here.write("secret.db", whole);
  std::filesystem::permissions(here.path("secret.db"), std::filesystem::perms::none);
  std::filesystem::create_directory(here.path("folder"));
  const Words before = here.files();

  const std::map<std::string, std::string> causes{{"missing.db", "no such file"},
                                                  {"empty.db", "the file is empty"},
                                                  {"cut.db", "the file is cut short"},
                                                  {"stub.db", "the file is cut short"},
                                                  {"text.db", "it is not a memtally recording"},
                                                  {"foreign.db", "it is a SQLite database, but not"},
                                                  {"newer.db", "it was made by a newer memtally"},
                                                  {"scrambled.db", "it is damaged"},
                                                  {"secret.db", "Permission denied"},
                                                  {"folder", "the folder holds no recording"},
                                                  {"/dev/null", "it is not a regular file"}};
  for (const auto& [file, cause] : causes) {
    const std::string message = std::string(file).append(": ").append(cause);
    check_refusal(here.memtally({"report", file}), message);
    check_refusal(here.memtally({"merge", "-o", "out.db", "app.db", file}), message);
  }
  CHECK(here.files() == before);
}

TEST_CASE("colour appears on a terminal only and NO_COLOR turns it off") {
  Workspace here;
  here.record_cleanly(scenario({"tiny"}));
  const Words on_terminal{"script", "-qec", memtally_path() + " report app.db", "/dev/null"};
  CHECK_THAT(here.run(on_terminal, {{"TERM", "xterm"}}).out, contains("\x1b["));
  CHECK_THAT(here.run(on_terminal, {{"TERM", "xterm"}, {"NO_COLOR", "1"}}).out,
             contains("peak") && !contains("\x1b"));
  CHECK_THAT(here.memtally({"report", "app.db"}, {{"TERM", "xterm"}}).out,
             contains("peak") && !contains("\x1b"));
}

TEST_CASE("text from the program stays text") {
  const std::string name = "x'); DROP TABLE Launch; --\x1b[2J\n\xff\xc3\xa9" + std::string(100, '%');
  Workspace here;
  std::filesystem::copy(kit("bin/scenarios"), here.path(name));
  here.record_cleanly({"./" + name, "many_launches", "1", name});
  CHECK(here.sql("SELECT name FROM launches") == Words{name});
  CHECK_THAT(here.memtally({"report", "app.db"}).out,
             contains("--\\x1b[2J\\x0a\\xff\xc3\xa9%") && !contains("\x1b"));
  CHECK_THAT(here.only_process()["command"].get<std::string>(), contains("DROP TABLE"));
}

TEST_CASE("top limits the sites and the rest are summed") {
  Workspace here;
  here.record_cleanly(scenario({"sites"}));
  CHECK(
      here.report({"--top", "1", "app.db"})["processes"][0]["devices"][0]["allocated"]["peak_sites"].size() ==
      1);
  CHECK_THAT(here.memtally({"report", "--top", "1", "app.db"}).out,
             contains("3.0 MiB in 3 blocks       1 other site"));
}

TEST_CASE("diagnostics are quiet unless MEMTALLY_LOG asks") {
  Workspace here;
  here.record_cleanly(scenario({"tiny"}), Way::injection, {{"MEMTALLY_LOG", "log.txt"}});
  CHECK_THAT(here.read("log.txt"), contains("recording to") && contains("libcupti"));
  CHECK_THAT(here.record(scenario({"tiny"}), Way::injection, {{"MEMTALLY_LOG", "stderr"}}).err,
             contains("libcupti"));
  CHECK_THAT(here.record(scenario({"tiny"}), Way::injection, {{"MEMTALLY_LOG", "gone/log.txt"}}).err,
             contains("MEMTALLY_LOG: cannot write gone/log.txt"));
}

TEST_CASE("doctor ends with a real test recording", "[both]") {
  Workspace here;
  const Outcome outcome = here.memtally({"doctor"});
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.out,
             contains("32 bytes was recorded") && contains("memtally is ready") && !contains("PROBLEM"));
  CHECK(here.files().empty());
}

TEST_CASE("doctor names each problem and its fix") {
  Workspace here;
  const auto doctor = [&](const std::string& name, const std::string& value) {
    std::string out = here.memtally({"doctor"}, {{name, value}}).out;
    CHECK_THAT(out, contains("PROBLEM") && !contains("ready"));
    return out;
  };
  CHECK_THAT(doctor("CUDA_INJECTION64_PATH", "/gone/libmemtally.so"),
             contains("names no file") && contains("unset CUDA_INJECTION64_PATH"));
  CHECK_THAT(doctor("CUDA_INJECTION64_PATH", "/bin/sh"), contains("another tool's"));
  CHECK_THAT(doctor("LD_PRELOAD", "/gone/libmemtally.so"), contains("Take it out of LD_PRELOAD"));
  CHECK_THAT(doctor("CUDA_PROFILE", "1"), contains("unset CUDA_PROFILE"));
  CHECK_THAT(doctor("COMPUTE_PROFILE", "1"), contains("unset COMPUTE_PROFILE"));
  CHECK_THAT(doctor("MEMTALLY_OUTPUT", "/proc/app.db"), contains("cannot write in /proc"));
  CHECK_THAT(doctor("MEMTALLY_CUPTI", "/gone/libcupti.so"),
             contains("MEMTALLY_CUPTI cannot be loaded") && contains("\n1 problem found"));
  CHECK_THAT(doctor("CUDA_VISIBLE_DEVICES", ""),
             contains("CUDA_VISIBLE_DEVICES is ''") && contains("skipped"));
  CHECK_THAT(doctor("FAKE_CUDA_VERSION", "11080"), contains("Update the driver"));
}

TEST_CASE("the library exports only its entry points and needs only the C library") {
  Workspace here;
  CHECK(here.run({"nm", "-D", "--defined-only", "--format=just-symbols", library_path()}).out ==
        "InitializeInjection\nInitializeInjectionNvtx2\nInitializeInjectionNvtxExtension\n"
        "memtally_attach\nmemtally_begin_measurement\n"
        "memtally_cupy_block\nmemtally_cupy_block_on_stream\nmemtally_cupy_free_hook\n"
        "memtally_end_measurement\nmemtally_finish_measurements\nmemtally_lacks_cupti\nmemtally_parse_size\n"
        "memtally_prepare_measurements\nmemtally_recording_path\nmemtally_self_test\n"
        "memtally_view_returned\nmemtally_view_taken\nmemtally_wrap_driver\n");
  const Outcome needed = here.run({"sh", "-c", "objdump -p " + library_path() + " | grep NEEDED"});
  CHECK_THAT(needed.out, contains("libc.so") && !contains("stdc++") && !contains("libcu") &&
                             !contains("sqlite") && !contains("unwind"));
}

TEST_CASE("the prefix can be moved and holds no fake") {
  Workspace here;
  std::filesystem::copy(kit("prefix"), here.path("moved here"), std::filesystem::copy_options::recursive);
  CHECK(here.files("moved here/lib") == Words{"libmemtally.so", "memtally"});
  const std::string command = here.path("moved here/bin/memtally");
  CHECK_THAT(here.run(Words{command, "run", "--"} + scenario({"tiny"})).err, contains("32 B in 1 block"));
  CHECK_THAT(here.run({"ldd", command}).out,
             contains("moved here/bin/../lib/memtally/libdw") && contains("memtally/libelf"));
}

TEST_CASE("a prefix with a colon records and says what it cannot see") {
  Workspace here;
  std::filesystem::copy(kit("prefix"), here.path("a:b"), std::filesystem::copy_options::recursive);
  CHECK_THAT(here.run(Words{"a:b/bin/memtally", "run", "--"} + scenario({"tiny"})).err,
             contains("32 B in 1 block") && contains("CuPy's arrays will not be seen"));
}

TEST_CASE("a name that looks like a list is one name in every argument and option") {
  const std::string name = GENERATE("[a,b]", "[]", "[[a]]", "++");
  Workspace here;
  REQUIRE(here.memtally(Words{"run", "-q", "-o", name, "--"} + scenario({"tiny"})).status == 0);
  CHECK(here.report({name})["processes"].size() == 1);
  CHECK(here.memtally({"diff", name, name}).status == 0);
  CHECK(here.memtally({"merge", name, "-o", "[c,d]"}).status == 0);
  CHECK(here.memtally({"report", "--html=[e,f]", "[c,d]", name}).status == 0);
  CHECK_THAT(here.memtally({"report", "--range", name, name}).err, contains("no range named '" + name + "'"));
  for (const std::string& file : {name, std::string("[c,d]"), std::string("[e,f]")})
    CHECK(!here.read(file).empty());
}

TEST_CASE("a small size without a unit means bytes and says so once") {
  Workspace here;
  const Outcome outcome =
      here.memtally(Words{"run", "-q", "-o", "app.db", "--max-size", "500", "--"} + scenario({"tiny"}));
  CHECK(outcome.error_lines() == 1);
  CHECK_THAT(outcome.err, contains("--max-size: '500' has no unit, so it means bytes"));
  CHECK(here.sql("SELECT maxSize FROM Process") == Words{"500"});
  for (const std::string variable : {"MEMTALLY_MAX_SIZE", "MEMTALLY_RING_SIZE"}) {
    CHECK_THAT(Workspace().record(scenario({"tiny"}), Way::injection, {{variable, "64"}}).err,
               contains(variable + ": '64' has no unit"));
  }
}

TEST_CASE("a range past the limit on names is not said not to exist") {
  Workspace here;
  here.record_cleanly(scenario({"many_ranges"}));
  check_refusal(here.memtally({"report", "--range", "step 10020", "app.db"}),
                "more range names than memtally keeps");
  CHECK(here.memtally({"report", "--range", "(further names)", "app.db"}).status == 0);
}
