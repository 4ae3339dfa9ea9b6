// The figures of every kind of memory, to the byte. [both] tests run on the fake driver and on a GPU.
#include <cuda.h>

#include "tests/support/workspace.hpp"

namespace {

struct Expected {
  Figures allocated{};
  Figures pinned{};
  Figures managed{};
  int kernels = 0;
  int graphs = 0;
};

void check_process(const Json& process, const Expected& expected) {
  const Json& device = process.at("devices").at(0);
  CHECK(figures_of(device.at("allocated")) == expected.allocated);
  CHECK(figures_of(process.at("pinned")) == expected.pinned);
  CHECK(figures_of(process.at("managed")) == expected.managed);
  CHECK(device.at("launches") == Json{{"kernels", expected.kernels}, {"graphs", expected.graphs}});

  std::uint64_t at_peak = 0;
  for (const Json& site : device.at("allocated").at("peak_sites"))
    at_peak += site.at("bytes").get<std::uint64_t>();
  CHECK(at_peak == expected.allocated.peak);
}

/// By all three ways of starting. The rows must tell the same as the summaries.
void check(const Words& command, const Expected& expected) {
  for (const Way way : every_way) {
    INFO(way);
    Workspace here;
    here.record_cleanly(command, way);
    CHECK(here.files() == Words{"app.db"});
    check_process(here.only_process(), expected);
    const Figures& figures = expected.allocated;
    CHECK(here.sql("SELECT count(*), coalesce(sum(bytes), 0), coalesce(sum(bytes * (end = 0)), 0) "
                   "FROM CUPTI_ACTIVITY_KIND_MEMORY WHERE memoryKind IN (3, 4)") ==
          Words{std::to_string(figures.count) + "|" + std::to_string(figures.total) + "|" +
                std::to_string(figures.live_at_end)});
  }
}

void check_both_stream_forms(const std::string& name, const Expected& expected) {
  check(scenario({name}), expected);
  check({kit("bin/scenarios_per_thread"), name}, expected);
}

}  // namespace

TEST_CASE("a program that takes no memory has figures of zero", "[both]") {
  check(scenario({"nothing"}), {});
}

TEST_CASE("plain blocks count as requested", "[both]") {
  check(scenario({"plain"}), {.allocated = {5 * mib + 33, 5 * mib + 1033, 3, 1000}});
}

TEST_CASE("a free that fails frees nothing", "[both]") {
  check(scenario({"failed_free"}), {.allocated = {6 * mib, 6 * mib, 2, 6 * mib}});
  check(scenario({"bad_frees_in_a_stream"}), {.allocated = {3 * mib, 3 * mib, 2, 3 * mib}});
}

TEST_CASE("a pitched block counts with its padding", "[both]") {
  check(scenario({"pitched"}), {.allocated = {1'024'000, 1'024'000, 1, 0}});
}

TEST_CASE("pinned and managed memory stay apart", "[both]") {
  check(scenario({"host_and_managed"}),
        {.pinned = {6 * mib, 7 * mib, 3, 2 * mib}, .managed = {2 * mib, 2 * mib + 100, 2, 100}});
}

TEST_CASE("arrays count by their elements over all levels", "[both]") {
  constexpr std::uint64_t pyramid = 512 * kib + 128 * kib + 32 * kib;
  check(scenario({"arrays"}), {.allocated = {8'400'000, 8'400'000 + pyramid, 3, 400'000}});
}

TEST_CASE("stream-ordered blocks count from request to free", "[both]") {
  check_both_stream_forms("pools", {.allocated = {10 * mib + 1001, 13 * mib + 1001, 3, 1001}});
}

TEST_CASE("a block belongs to the pool that is current at its call", "[both]") {
  Workspace here;
  here.record_cleanly(scenario({"current_pool_changes"}));
  CHECK(here.sql("SELECT poolId FROM CUPTI_ACTIVITY_KIND_MEMORY ORDER BY _id_") == Words{"1", "1", "2", "2"});
}

TEST_CASE("plain memory may be freed in a stream", "[both]") {
  check(scenario({"plain_memory_freed_in_a_stream"}), {.allocated = {3 * mib, 3 * mib, 1, 0}, .kernels = 1});
}

#if CUDA_VERSION >= 13000
TEST_CASE("pools and handles on the host or managed are classed as such", "[both]") {
  check(scenario({"host_and_managed_pools"}),
        {.pinned = {4 * mib, 8 * mib, 3, 0}, .managed = {2 * mib, 3 * mib, 2, 0}});
}

TEST_CASE("the blocks of a child graph count", "[both]") {
  check(scenario({"graph_in_a_graph"}), {.allocated = {8 * mib, 16 * mib, 2, 0}, .graphs = 2});
}
#endif

TEST_CASE("cuMemCreate memory counts once and lives on any reference or mapping", "[both]") {
  check(scenario({"handles"}), {.allocated = {28 * mib, 52 * mib, 3, 24 * mib}});
}

TEST_CASE("a reset frees what the context owns and no more", "[both]") {
  check(scenario({"reset"}), {.allocated = {71 * mib + 1, 136 * mib + 1, 5, 65 * mib + 1},
                              .pinned = {2 * mib, 2 * mib, 2, 0},
                              .managed = {mib, mib, 1, 0},
                              .kernels = 1});
}

TEST_CASE("destroying one context leaves the other's blocks", "[both]") {
  check(scenario({"two_contexts"}), {.allocated = {9 * mib, 11 * mib, 3, 3 * mib}});
}

TEST_CASE("refused requests are not counted", "[both]") {
  check(scenario({"refused"}), {.allocated = {mib, mib, 1, mib}});
}

TEST_CASE("a launch that is captured or refused is no execution", "[both]") {
  check_both_stream_forms("launches", {.kernels = 3, .graphs = 2});
}

TEST_CASE("capturing a graph takes no memory", "[both]") {
  check_both_stream_forms("graph_never_launched", {});
}

TEST_CASE("a graph's blocks count at each launch", "[both]") {
  check_both_stream_forms("graph", {.allocated = {50 * mib, 240 * mib, 6, 0}, .graphs = 3});
}

TEST_CASE("a graph's block lives until a call or another graph frees it", "[both]") {
  check(scenario({"graph_blocks_outlive_the_launch"}),
        {.allocated = {7 * mib, 13 * mib, 3, mib}, .graphs = 3});
}

TEST_CASE("a graph that frees on launch holds one copy", "[both]") {
  check(scenario({"graph_frees_on_launch"}), {.allocated = {6 * mib, 18 * mib, 3, 6 * mib}, .graphs = 3});
}

TEST_CASE("blocks on parallel branches of a graph are held together", "[both]") {
  check(scenario({"graph_branches"}), {.allocated = {12 * mib, 12 * mib, 2, 0}, .graphs = 1});
}

TEST_CASE("an updated graph takes its new sizes", "[both]") {
  check(scenario({"graph_updated"}), {.allocated = {16 * mib, 24 * mib, 2, 0}, .graphs = 2});
}

TEST_CASE("eight threads that reuse each other's addresses do not bend the peak", "[both]") {
  constexpr std::uint64_t count = 8 * std::uint64_t{5000};
  for (const char* kind : {"plain", "pooled"}) {
    check(scenario({"threads", kind, "5000"}), {.allocated = {32 * kib, count * 4 * kib, count, 0}});
  }
}

TEST_CASE("imported memory is listed and charged to its owner", "[both]") {
  constexpr std::uint64_t shared = 13 * mib + 5;
  for (const Way way : every_way) {
    INFO(way);
    Workspace here;
    here.record_cleanly(scenario({"exporter"}), way, {{"MEMTALLY_OUTPUT", "job/%p.db"}});
    const Json job = here.report({"job"});
    CHECK(job.at("complete") == true);
    REQUIRE(job.at("processes").size() == 2);
    check_process(job["processes"][0], {.allocated = {shared, shared, 3, shared}});
    check_process(job["processes"][1], {.allocated = {mib, mib, 1, mib}});
    CHECK(figures_of(job["processes"][1]["devices"][0]["imported"]) == Figures{shared, shared, 3, 0});
    CHECK(job["gpus"][0]["allocated_peak_bytes"] == shared + mib);
  }
}

TEST_CASE("a stream's block is charged to the stream's GPU") {
  Workspace here;
  here.record_cleanly(scenario({"two_gpus"}));
  const Json devices = here.only_process().at("devices");
  REQUIRE(devices.size() == 2);
  CHECK(figures_of(devices[0]["allocated"]) == Figures{mib, mib, 1, mib});
  CHECK(figures_of(devices[1]["allocated"]) == Figures{7 * mib, 7 * mib, 2, 7 * mib});
  CHECK(devices[1]["uuid"] == "GPU-bbbbbbbb-bbbb-bbbb-bbbb-bbbbbbbbbbbb");

  const Json chosen = here.report({"--device", GENERATE("1", "GPU-bbb"), "app.db"});
  CHECK(chosen["processes"][0]["devices"] == Json::array({devices[1]}));
}

TEST_CASE("the runtime API is seen with a static and a shared runtime", "[.gpu]") {
  constexpr std::uint64_t peak = 1'024'000 + 8'000'000 + 10 * mib;
  for (const char* program : {"bin/runtime_static", "bin/runtime_shared"}) {
    check({kit(program)}, {.allocated = {peak, peak + 96, 5, 64},
                           .pinned = {mib, mib, 1, 0},
                           .managed = {2 * mib, 2 * mib, 1, 0},
                           .kernels = 1});
  }
}
