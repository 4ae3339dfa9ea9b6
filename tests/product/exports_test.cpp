// export, and the files of other tools.
#include <algorithm>
#include <protozero/pbf_reader.hpp>
#include <sstream>

#include "tests/support/workspace.hpp"

namespace {

const std::string hostile = "=cmd(),\"\x1b[2J;<img onerror=alert(1)>";

Words exported_lines(Workspace& here, const Words& arguments) {
  const Outcome outcome = here.memtally(Words{"export", "-o", "-"} + arguments);
  REQUIRE(outcome.status == 0);
  Words lines;
  std::istringstream text(outcome.out);
  for (std::string line; std::getline(text, line);) lines.push_back(line);
  return lines;
}

std::uint64_t folded_sum(Workspace& here, const Words& arguments) {
  std::uint64_t sum = 0;
  for (const std::string& line : exported_lines(here, Words{"--format", "folded"} + arguments))
    sum += std::stoull(line.substr(line.rfind(' ')));
  return sum;
}

/// By track name: the values of a counter in MiB, or the names of slices with "end" for each end.
/// A role's track is known by the role, and any other by the start of its name.
std::string short_track_name(const std::string& name) {
  const std::size_t colon = name.find(": ");
  return colon != std::string::npos ? name.substr(colon + 2) : name.substr(0, 9);
}

std::map<std::string, Json> tracks_in(const std::string& bytes) {
  std::map<std::uint64_t, std::string> names;
  std::map<std::string, Json> tracks;
  for (protozero::pbf_reader trace(bytes); trace.next(1);) {
    for (protozero::pbf_reader packet = trace.get_message(); packet.next();) {
      const bool is_descriptor = packet.tag() == 60;
      if (!is_descriptor && packet.tag() != 11) {
        packet.skip();
        continue;
      }
      std::uint64_t track = 0;
      Json value = "end";
      for (protozero::pbf_reader fields = packet.get_message(); fields.next();) {
        const unsigned tag = fields.tag();
        tag == (is_descriptor ? 1U : 11U)   ? void(track = fields.get_uint64())
        : tag == (is_descriptor ? 2U : 23U) ? void(value = fields.get_string())
        : tag == 30                         ? void(value = fields.get_uint64() / mib)
                                            : fields.skip();
      }
      is_descriptor ? void(names[track] = short_track_name(value)) : tracks[names.at(track)].push_back(value);
    }
  }
  return tracks;
}

void make_database(Workspace& here, const std::string& name, const std::string& script) {
  here.write(name, "");
  Browser(here.path(name)).query(script);
}

constexpr const char* nvprof_file = R"(
CREATE TABLE StringTable (_id_ INTEGER PRIMARY KEY, value TEXT);
CREATE TABLE CUPTI_ACTIVITY_KIND_MEMORY (_id_ INTEGER PRIMARY KEY, memoryKind, address, bytes, start, end, allocPC, freePC,
                                         processId, deviceId, contextId, name);
INSERT INTO StringTable VALUES (1, 'table');
INSERT INTO CUPTI_ACTIVITY_KIND_MEMORY VALUES
  (1, 3, 4096, 700, 1300, 1400, 20, 21, 77, 0, 1, 0), (2, 3, 4096, 1000, 1100, 1300, 10, 11, 77, 0, 1, 0),
  (3, 4, 64, 50, 1200, 0, 30, 0, 77, 0, 1, 0), (4, 2, 9000, 9, 1200, 1200, 40, 0, 77, 0, 1, 0),
  (5, 6, 128, 16, 1050, 0, 0, 0, 77, 0, 1, 1), (6, 3, 4096, 5, 1500, 0, 10, 0, 78, 1, 1, 0);)";

// As Nsight Systems 2025.3 exports them, less the columns that are not read.
constexpr const char* nsys_names =
    "CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value); INSERT INTO StringIds VALUES (1, 'fill');";
constexpr const char* nsys_tables = R"(
CREATE TABLE TARGET_INFO_SESSION_START_TIME AS SELECT 1700000000000000000 AS utcEpochNs;
CREATE TABLE TARGET_INFO_GPU AS SELECT 3 AS id, 'NVIDIA H200' AS name, 9000 AS totalMemory, '00000000-0000-0000-0000-000000000001' AS uuid;
CREATE TABLE TARGET_INFO_CUDA_DEVICE AS SELECT 3 AS gpuId, 0 AS cudaId, 1319 AS pid;
CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL AS SELECT 250 AS start, 281497105858560 AS globalPid, 0 AS deviceId, 1 AS contextId, 7 AS streamId, 1 AS shortName;
CREATE TABLE NVTX_EVENTS AS SELECT 390 AS start, 600 AS end, 59 AS eventType, 'graph' AS text, NULL AS textId, 281497105858561 AS globalTid;
CREATE TABLE CUDA_GPU_MEMORY_USAGE_EVENTS (start, address, bytes, memKind, memoryOperationType, name, pc DEFAULT 0,
                                           globalPid DEFAULT 281497105858560, deviceId DEFAULT 0, contextId DEFAULT 1);
INSERT INTO CUDA_GPU_MEMORY_USAGE_EVENTS (start, address, bytes, memKind, memoryOperationType, name) VALUES
  (100, 65536, 1000, 2, 0, NULL), (150, 512, 16, 5, 0, 'table'), (200, 131072, 200, 2, 0, NULL), (300, 65536, 1000, 2, 1, NULL),
  (400, 0, 32, 2, 0, NULL), (410, 0, 32, 2, 0, NULL), (500, 0, 32, 2, 1, NULL), (550, 8192, 7, 1, 0, NULL);)";

}  // namespace

TEST_CASE("folded stacks add up to the figure that was chosen") {
  Workspace here;
  here.record_cleanly(scenario({"acts"}));
  CHECK(folded_sum(here, {"app.db"}) == 108 * mib);
  CHECK(folded_sum(here, {"--measure", "total", "app.db"}) == 198 * mib);
  CHECK(folded_sum(here, {"--measure", "live", "app.db"}) == 8 * mib);
  CHECK(folded_sum(here, {"--range", "second", "app.db"}) == 28 * mib);
  CHECK_THAT(exported_lines(here, {"--format", "folded", "app.db"}).at(0), contains(" in main;growth.cpp:"));
}

TEST_CASE("go tool pprof reads the profile", "[.pprof]") {
  Workspace here;
  here.record_cleanly(scenario({"acts"}));
  REQUIRE(here.memtally({"export", "--format", "pprof", "-o", "app.pb.gz", "app.db"}).status == 0);
  const auto top = [&](const Words& options) {
    return here
        .run(Words{"go", "tool", "pprof", "-top", "-lines"} + options + Words{"app.pb.gz"},
             {{"HOME", here.path()}})
        .out;
  };
  CHECK_THAT(top({}), contains("Type: peak_space") && contains("of 108MB total") && contains("allocate ") &&
                          contains("scenario.cpp:"));
  CHECK_THAT(top({"-sample_index=total_objects"}), contains("of 5 total"));
}

TEST_CASE("a trace has a counter for each layer and the ranges and refusals") {
  Workspace here;
  here.record_cleanly(scenario({"acts"}));
  REQUIRE(here.memtally({"export", "--format", "perfetto", "-o", "trace", "app.db"}).status == 0);
  auto tracks = tracks_in(here.read("trace"));
  CHECK(tracks["allocated"] == Json{8, 108, 8, 28, 8, 58, 8, 28, 8, 8});
  CHECK(tracks["ranges of"] == Json{"first", "end", "second", "end", "second", "end"});
  CHECK(*std::ranges::max_element(tracks["footprint"]) ==
        here.only_device()["footprint"]["peak_bytes"].get<std::uint64_t>() / mib);
  CHECK_THAT(tracks["refused r"].dump(), contains("1.0 TiB refused at growth.cpp:"));
}

TEST_CASE("a Perfetto trace has a counter for each role") {
  Workspace here;
  here.record_cleanly(script("models.py", {"nested"}), Way::run, with_frameworks());
  REQUIRE(here.memtally({"export", "--format", "perfetto", "-o", "trace", "app.db"}).status == 0);
  auto tracks = tracks_in(here.read("trace"));
  CHECK(*std::ranges::max_element(tracks["weights"]) == 42);
  CHECK(tracks["key-value cache"] == Json{18, 0});
  CHECK_FALSE(tracks.contains("gradients"));
}

TEST_CASE("CSV has a row for each block") {
  Workspace here;
  here.record_cleanly(script("tensors.py", {"steps"}), Way::run, with_frameworks());
  const Words lines = exported_lines(here, {"--format", "csv", "--layer", "in_use", "app.db"});
  REQUIRE(lines.size() == 8);
  CHECK(lines[0] == "pid,rank,device,layer,address,bytes,start_ns,end_ns,name,function,file,line,location");
  CHECK_THAT(lines[1], contains(",,0,in_use,0x") && contains(",67108864,") &&
                           contains(",PyTorch,tensor," + kit("scripts/tensors.py")));
  CHECK(exported_lines(here, {"--format", "csv", "app.db"}).size() == 12);
}

TEST_CASE("hostile names stay text in every output") {
  Workspace here;
  here.record_cleanly(scenario({"leak", "0"}), Way::run, {{"MEMTALLY_OUTPUT", "other.db"}});
  here.record_cleanly({"sh", "-c", R"("$0" acts "$1"; "$0" leak 0)", kit("bin/scenarios"), hostile});
  for (const char* change : {"Symbol SET function = ?, file = ?", "Process SET program = ?, host = ?",
                             "Gpu SET name = ?", "Module SET path = ?"}) {
    std::string statement = change;
    for (std::size_t at = 0; (at = statement.find('?', at)) != std::string::npos;)
      statement.replace(at, 1, "'" + hostile + "'");
    CHECK(here.sql("UPDATE " + statement).empty());
  }
  for (const Words& command :
       {Words{"report"}, Words{"report", "--range", hostile}, Words{"leaks"}, Words{"leaks", "--json"},
        Words{"top"}, Words{"diff", "other.db"}, Words{"check", "--no-growth", "--max-peak", "1K"},
        Words{"export", "-o", "-", "--format", "folded"}, Words{"export", "-o", "-", "--format", "csv"}}) {
    INFO(command.front() << " " << command.back());
    const Outcome outcome = here.memtally(command + Words{"app.db"});
    CHECK_THAT(outcome.out + outcome.err, contains("cmd()") && !contains("\x1b"));
  }
  CHECK_THAT(exported_lines(here, {"--format", "csv", "app.db"}).at(1),
             contains(R"(,"'=cmd(),""\x1b[2J;<img)") && !contains(",=") && !contains(",\"="));
  CHECK_THAT(exported_lines(here, {"--format", "folded", "app.db"}).at(0), !contains(";<img"));
}

TEST_CASE("an export never replaces a recording and leaves nothing when it fails") {
  Workspace here;
  here.record_cleanly(scenario({"acts"}));
  CHECK(here.memtally({"export", "--format", "csv", "-o", "app.db", "app.db"}).status == 2);
  CHECK(here.memtally({"report", "--html", "app.db", "app.db"}).status == 2);
  CHECK(here.memtally({"export", "--format", "csv", "-o", "rows.csv", "absent.db"}).status == 2);
  CHECK(here.memtally({"export", "--format", "csv", "-o", "/dev/full", "app.db"}).status == 2);
  CHECK(here.files() == Words{"app.db"});
  CHECK(here.report()["complete"] == true);
}

TEST_CASE("an nvprof database with only two tables is read") {
  Workspace here;
  make_database(here, "any name", nvprof_file);
  const std::string before = here.read("any name");
  const Json job = here.report({"any name"});
  REQUIRE(job["processes"].size() == 2);
  const Json& device = job["processes"][0]["devices"][0];
  CHECK(job["processes"][0]["made_by"] == "nvprof");
  CHECK(figures_of(device["allocated"]) == Figures{1050, 1750, 3, 50});
  CHECK(figures_of(job["processes"][0]["pinned"]) == Figures{9, 9, 1, 0});
  CHECK(device["static"]["peak_bytes"] == 16);
  for (const Json& unknown :
       {device["footprint"], device["in_use"], device["capacity_bytes"], device["launches"]["kernels"]})
    CHECK(unknown.is_null());
  CHECK_THAT(here.memtally({"report", "any name"}).out,
             contains("cannot show stacks") && contains("kernel launches unknown"));
  CHECK(folded_sum(here, {"any name"}) == 1055);
  CHECK(here.read("any name") == before);
  CHECK(here.sql("UPDATE CUPTI_ACTIVITY_KIND_MEMORY SET bytes = -5", "any name").empty());
  CHECK_THAT(here.memtally({"report", "any name"}).err, contains("negative size"));
}

TEST_CASE("an export of Nsight Systems is read and can be compared") {
  Workspace here;
  make_database(here, "report.nvprof", std::string(nsys_names) + nsys_tables);
  const Json process = here.report({"report.nvprof"})["processes"][0];
  const Json& device = process["devices"][0];
  CHECK(process["pid"] == 1319);
  CHECK(figures_of(device["allocated"]) == Figures{1200, 1264, 4, 232});
  CHECK(device["allocated"]["peak_time_ns"] == 200);
  CHECK(device["static"]["count"] == 1);
  CHECK(process["pinned"]["peak_bytes"] == 7);
  CHECK(device["uuid"] == "GPU-00000000-0000-0000-0000-000000000001");
  CHECK(device["launches"]["kernels"] == 1);
  CHECK(device["ranges"][0]["allocated"] == Json{{"peak_bytes", 264}, {"net_bytes", 32}});

  here.record_cleanly(scenario({"acts"}));
  const Json layers = here.json({"diff", "report.nvprof", "app.db"})["layers"];
  CHECK(layers[0]["peak_bytes"]["before"].is_null());
  CHECK(layers[1]["peak_bytes"]["change"] == 108 * mib - 1200);
}

TEST_CASE("an export without a memory table is refused with the likely causes") {
  Workspace here;
  make_database(here, "killed.sqlite", nsys_names);
  const Outcome outcome = here.memtally({"report", "killed.sqlite"});
  CHECK(outcome.status == 2);
  CHECK(outcome.out.empty());
  CHECK_THAT(outcome.err,
             contains("no memory table") && contains("--cuda-memory-usage=true") && contains("died early"));
}

TEST_CASE("an export that was made without memory usage is told so") {
  Workspace here;
  make_database(
      here, "app.sqlite",
      std::string(nsys_names) + nsys_tables +
          "CREATE TABLE META_DATA_CAPTURE AS SELECT 'COLLECT_GPU_MEMORY_USAGE' AS name, 'false' AS value;");
  const Outcome outcome = here.memtally({"report", "app.sqlite"});
  CHECK(outcome.status == 2);
  CHECK_THAT(outcome.err, contains("which ran without --cuda-memory-usage=true"));
}

TEST_CASE("the refused requests in an export are reported once each") {
  const bool is_last = GENERATE(false, true);
  Workspace here;
  make_database(
      here, "app.sqlite",
      std::string(nsys_names) + nsys_tables + R"(
    INSERT INTO StringIds VALUES (2, 'cudaMalloc_v3020'), (3, 'cuMemAlloc_v2'), (4, 'cudaGetLastError_v3020');
    CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, nameId, returnValue, globalTid DEFAULT 281497105858561);
    INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME (start, end, nameId, returnValue) VALUES
      (90, 100, 2, 0), (310, 330, 2, 2), (315, 320, 3, 2), (340, 341, 4, 2);)" +
          (is_last ? "UPDATE CUPTI_ACTIVITY_KIND_RUNTIME SET start = start + 1000, end = end + 1000" : ""));
  const Json failures = here.report({"app.sqlite"})["processes"][0]["devices"][0]["failures"];
  REQUIRE(failures.size() == 1);
  CHECK(failures[0]["api"] == "cudaMalloc");
  CHECK(failures[0]["bytes"].is_null());
  CHECK(failures[0]["recovered"] == !is_last);
  CHECK(here.memtally({"check", "--max-peak", "1GiB", "app.sqlite"}).status == (is_last ? 1 : 0));
}

TEST_CASE("the kernels of both of nvprof's tables count even if they were not timed") {
  Workspace here;
  make_database(here, "app.nvprof", std::string(nvprof_file) + R"(
    CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL AS SELECT column1 AS start, 0 AS deviceId, 1 AS contextId, 7 AS streamId, 1 AS name
      FROM (VALUES (0), (0), (1250));
    CREATE TABLE CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL AS SELECT * FROM CUPTI_ACTIVITY_KIND_KERNEL LIMIT 2 OFFSET 1;)");
  CHECK(here.report({"app.nvprof"})["processes"][0]["devices"][0]["launches"]["kernels"] == 5);
}

TEST_CASE("a cache that fills in an export is no growth and a leak in each step is") {
  const bool leaks = GENERATE(false, true);
  Workspace here;
  // Each of 300 steps launches ten kernels in 10 ms. Forty blocks are taken, within the first two steps or
  // throughout.
  make_database(here, "app.sqlite",
                std::string(nsys_names) + nsys_tables + R"(
    CREATE TEMP TABLE number AS WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000) SELECT i FROM n;
    INSERT INTO StringIds SELECT 100 + i, 'kernel ' || i FROM number WHERE i <= 10;
    INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL SELECT i * 1000000, 281497105858560, 0, 1, 7, 101 + i % 10 FROM number;
    INSERT INTO CUDA_GPU_MEMORY_USAGE_EVENTS (start, address, bytes, memKind, memoryOperationType)
      SELECT 5 + i * )" +
                    (leaks ? "74000000" : "500000") + ", i << 22, 1 << 21, 2, 0 FROM number WHERE i <= 40;");
  CHECK(here.json({"leaks", "app.sqlite"})["growing"].size() == (leaks ? 1 : 0));
}
