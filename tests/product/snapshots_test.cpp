// Reading and writing the snapshots of PyTorch. Those in tests/snapshots were made by
// tests/gpu/snapshot_torch.py.
#include <fstream>

#include "tests/support/workspace.hpp"

namespace {

std::string real_snapshot(const std::string& name) { return SOURCE_FOLDER "/tests/snapshots/" + name; }

void check_against_pytorch(const Json& device, const Json& own) {
  CHECK(device["in_use"]["peak_bytes"] == own["allocated_bytes.all.peak"]);
  CHECK(device["in_use"]["live_at_end_bytes"] == own["allocated_bytes.all.current"]);
  CHECK(device["allocated"]["peak_bytes"] == own["reserved_bytes.all.peak"]);
  CHECK(device["allocated"]["live_at_end_bytes"] == own["reserved_bytes.all.current"]);
}

/// Has Python pickle the value of an expression into app.pickle.
void make_pickle(Workspace& here, const std::string& expression, int protocol = 4) {
  const std::string code = "import functools, os, pickle; real = pickle.load(open('" +
                           real_snapshot("python.pickle") +
                           "', 'rb'))\n"
                           "class Harm:\n  def __reduce__(self): return os.system, ('touch harmed',)\n"
                           "pickle.dump(" +
                           expression + ", open('app.pickle', 'wb'), " + std::to_string(protocol) + ")";
  REQUIRE(here.run({"python3", "-c", code}).status == 0);
}

void check_refused(Workspace& here, const std::string& cause) {
  const Outcome outcome = here.memtally({"report", "app.pickle"});
  CHECK(outcome.status == 2);
  CHECK(outcome.error_lines() == 1);
  CHECK_THAT(outcome.err, contains(cause));
}

}  // namespace

TEST_CASE("a snapshot gives the figures that PyTorch printed") {
  const std::string name = GENERATE("python", "all", "short", "refused", "expandable");
  Workspace here;
  const Json job = here.report({real_snapshot(name + ".pickle")});
  CHECK(job["complete"] == true);
  const Json& device = job["processes"][0]["devices"][0];
  check_against_pytorch(device, Json::parse(std::ifstream(real_snapshot(name + ".json"))));
  if (name == "short") {
    CHECK_THAT(job["warnings"].dump(), contains("an earlier peak may be missing"));
    return;
  }
  CHECK(device["steps"]["count"] == 30);
  CHECK(device["in_use"]["growing"].at(0)["bytes_per_step"] == 4 * mib);
  CHECK(device["in_use"]["growing"].at(0)["location"] == "snapshot_torch.py:20 in <module>");
  CHECK(device["failures"].size() == (name == "refused" ? 1 : 0));
}

TEST_CASE("a snapshot from this GPU gives the figures of PyTorch", "[.gpu]") {
  Workspace here;
  const Json own = Json::parse(here.run(script("snapshot_torch.py", {"app.pickle"})).out);
  check_against_pytorch(here.report({"app.pickle"})["processes"][0]["devices"][0], own);
}

TEST_CASE("a snapshot without a history says so and shows no growth") {
  Workspace here;
  const std::string report = here.memtally({"report", real_snapshot("state.pickle")}).out;
  CHECK_THAT(report, contains("has no history") && contains("Whether anything grows is unknown") &&
                         contains("Peak of 124.0 MiB in use"));
  CHECK(here.memtally({"check", "--max-in-use", "130MiB", real_snapshot("state.pickle")}).status == 3);
  CHECK_THAT(here.memtally({"leaks", real_snapshot("state.pickle")}).out, !contains("not growing"));
  CHECK_THAT(here.memtally({"top", real_snapshot("state.pickle")}).err, contains("cannot be watched"));
}

TEST_CASE("every command that reads a recording reads a snapshot") {
  Workspace here;
  const std::string file = real_snapshot("python.pickle");
  for (const Words& command :
       {Words{"leaks"}, Words{"diff", file}, Words{"check", "--max-in-use", "1GiB"},
        Words{"report", "--html", "app.html"}, Words{"report", "--from", "0.1s"},
        Words{"export", "--format", "perfetto", "-o", "app.trace"}, Words{"merge", "-o", "app.db"}}) {
    INFO(command.front());
    CHECK(here.memtally(command + Words{file}).status == 0);
  }
  CHECK(here.memtally({"check", "--no-growth", file}).status == 1);
  CHECK(here.sql("SELECT location FROM sites WHERE layer = 'in_use' ORDER BY bytes_at_peak DESC LIMIT 1") ==
        Words{"snapshot_torch.py:20 in <module>"});
}

TEST_CASE("a snapshot is read in every protocol and as a bare list of segments") {
  Workspace here;
  const int protocol = GENERATE(2, 3, 5);
  make_pickle(here, protocol == 5 ? "real['segments']" : "real", protocol);
  CHECK(here.report({"app.pickle"})["processes"][0]["devices"][0]["in_use"]["live_at_end_bytes"] ==
        124 * mib);
}

TEST_CASE("a pickle that is foreign or cut or too deep gets one line and is never run") {
  Workspace here;
  make_pickle(here, "{'segments': [Harm()]}");
  check_refused(here, "holds Python objects");
  CHECK(here.files() == Words{"app.pickle"});
  make_pickle(here, "{'weights': [1.5, None]}");
  check_refused(here, "no list of segments");
  make_pickle(here, "functools.reduce(lambda inner, _: [inner], range(100), [])");
  check_refused(here, "nests deeper than 64");
  make_pickle(here, "{'segments': [{'address': -1, 'total_size': 5}]}");
  check_refused(here, "no valid 'address'");
  make_pickle(
      here,
      "{'segments': [dict(real['segments'][0], total_size=1 << 40, blocks=[{'size': 1}] * 9000)] * 9000}");
  check_refused(here, "far more than a file of its size");
  make_pickle(here, "real");
  const std::string whole = here.read("app.pickle");
  for (const std::size_t length : {std::size_t{2}, whole.size() / 2, whole.size() - 1}) {
    here.write("app.pickle", whole.substr(0, length));
    check_refused(here, "cut short");
  }
}

TEST_CASE("an exported snapshot loads in Python and reads back with the same figures") {
  const std::string example = GENERATE("train_leak", "out_of_memory", "spike");
  const std::string recording = SOURCE_FOLDER "/examples/" + example + ".db";
  Workspace here;
  REQUIRE(here.memtally({"export", "--format", "snapshot", "-o", "app.pickle", recording}).status == 0);
  const Json original = here.report({recording})["processes"][0]["devices"][0];
  const Json& blocks = original[example == "spike" ? "allocated" : "in_use"];
  const Json copy = here.report({"app.pickle"})["processes"][0]["devices"][0];
  CHECK(copy["in_use"]["peak_bytes"] == blocks["peak_bytes"]);
  CHECK(copy["in_use"]["count"] == blocks["count"]);
  CHECK(copy["failures"].size() == original["failures"].size());
  CHECK(here.run({"python3", "-c",
                  "import pickle; snapshot = pickle.load(open('app.pickle', 'rb'))\n"
                  "assert all(sum(block['size'] for block in each['blocks']) == each['total_size'] for each "
                  "in snapshot['segments'])\n"
                  "print(sum(each['action'] == 'alloc' for each in snapshot['device_traces'][0]))"})
            .out == blocks["count"].dump() + "\n");
}

TEST_CASE("the snapshot of a native program keeps its lines") {
  Workspace here;
  const std::string recording = SOURCE_FOLDER "/examples/leak.db";
  REQUIRE(here.memtally({"export", "--format", "snapshot", "-o", "app.pickle", recording}).status == 0);
  CHECK_THAT(here.memtally({"leaks", "app.pickle"}).out, contains("Memory keeps growing: leak.cpp:21"));
}
