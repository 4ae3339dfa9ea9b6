// Unmodified Python programs on a real GPU, against their frameworks' own figures.
#include <algorithm>
#include <iostream>

#include "tests/support/parts.hpp"

namespace {

/// A column of `sites`, summed over the allocations that were made through a library.
Words sum_through(const Workspace& here, const std::string& library, const std::string& column) {
  return here.sql("SELECT sum(" + column +
                  ") FROM sites s JOIN frames f ON f.stack = s.stack AND f.depth = 0 "
                  "WHERE layer = 'allocated' AND f.module LIKE '%" +
                  library + "%'");
}

Words peak_through(const Workspace& here, const std::string& library) {
  return sum_through(here, library, "bytes_at_peak");
}

void check_against(const std::string& name, const Environment& variables, const std::string& library,
                   const char* figure) {
  for (const Way way : every_way) {
    INFO(way);
    Workspace here;
    const Json own = Json::parse(here.record_cleanly(script(name), way, variables).out);
    const Json device = here.only_device();
    CHECK(peak_through(here, library) == Words{own.at(figure).dump()});
    if (own.contains("allocated")) CHECK(device["in_use"]["peak_bytes"] == own["allocated"]);
    CHECK(device["launches"]["kernels"] > 0);
    CHECK_THAT(here.memtally({"report", "app.db"}).out, contains(name) && contains("Peak of"));
  }
}

void check_profiler(const Words& command, const Environment& variables, const std::string& library) {
  Workspace here;
  const Json alone = Json::parse(here.run(command, variables).out);
  CHECK(alone.at("events").at(1) >= 50);
  CHECK(Json::parse(here.record_cleanly(command, Way::run, variables).out) == alone);
  CHECK(here.only_device()["launches"]["kernels"] > 0);
  CHECK(peak_through(here, library) == Words{alone.at("reserved").dump()});
}

Json check_training(const Words& arguments, const Environment& variables) {
  Workspace here;
  const std::string out =
      here.record_cleanly(script("train_transformers.py") + arguments, Way::run, variables).out;
  const Json own = Json::parse(out.substr(out.find("{\"nvml\"")));
  INFO(here.memtally({"report", "--top", "20", "app.db"}).out);
  const Json device = here.only_device();
  CHECK(device["in_use"]["peak_bytes"] == own.at("allocated"));
  std::cout << "measured: in use " << device["in_use"]["peak_bytes"] << ", PyTorch " << own["allocated"]
            << "\n";
  CHECK_THAT(here.memtally({"report", "--top", "100", "app.db"}).out,
             contains("train_transformers.py:") && contains("backward pass, in "));
  Json parts = parts_against_nvml(device, own.at("nvml").get<double>() / mib);
  CHECK(mib_of(parts, "allocated", "PyTorch's allocator") == own.at("reserved").get<double>() / mib);
  CHECK(mib_of(parts, "allocated", "cuBLAS") > 0);
  CHECK(mib_of(parts, "code", "libtorch_cuda.so") > 0);
  return parts;
}

Json check_unharmed(const std::string& mode) {
  Workspace here;
  const Words command = script("compile_torch.py", {mode});
  const Json own = Json::parse(
      here.record_cleanly(command, Way::run, {{"TORCHINDUCTOR_CACHE_DIR", here.path("cache")}}).out);
  CHECK(own.at("error") < 1e-3);
  const Json job = here.report();
  INFO(job["warnings"]);
  CHECK(job["complete"] == true);
  Json device = job["processes"][0]["devices"][0];
  CHECK(device["in_use"]["peak_bytes"] == own.at("allocated"));
  return device;
}

}  // namespace

TEST_CASE("PyTorch's default allocator", "[.gpu]") {
  check_against("train_torch.py", {}, "libc10_cuda", "reserved");
}

TEST_CASE("the totals and counts of tensors and segments are PyTorch's own", "[.gpu]") {
  Workspace here;
  const Json own = Json::parse(here.record_cleanly(script("train_torch.py")).out);
  const Json in_use = here.only_device()["in_use"];
  CHECK(in_use["count"] == own.at("tensors").at("count"));
  CHECK(in_use["total_bytes"] == own.at("tensors").at("bytes"));
  CHECK(sum_through(here, "libc10_cuda", "count") == Words{own.at("segments").at("count").dump()});
  CHECK(sum_through(here, "libc10_cuda", "total_bytes") == Words{own.at("segments").at("bytes").dump()});
  std::cout << "measured: tensors " << own["tensors"] << ", segments " << own["segments"] << "\n";
}

TEST_CASE("PyTorch with expandable segments", "[.gpu]") {
  check_against("train_torch.py", {{"PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True"}}, "libc10_cuda",
                "reserved");
}

TEST_CASE("PyTorch on cudaMallocAsync", "[.gpu]") {
  check_against("train_torch.py", {{"PYTORCH_CUDA_ALLOC_CONF", "backend:cudaMallocAsync"}}, "libc10_cuda",
                "allocated");
}

TEST_CASE("JAX with its preallocated arena", "[.gpu][alone]") {
  check_against("multiply_jax.py", {}, "xla_cuda", "reserved");
}

TEST_CASE("XLA's arena is called a preallocation only when it is one", "[.gpu][alone]") {
  const bool preallocates = GENERATE(true, false);
  Workspace here;
  here.record_cleanly(script("multiply_jax.py"), Way::run,
                      {{"XLA_PYTHON_CLIENT_PREALLOCATE", preallocates ? "true" : "false"}});
  const Json device = here.only_device();
  CHECK(mib_of(checked_parts(device), "allocated", "XLA's arena") > 0);
  CHECK((device["advice"].dump().find("XLA_PYTHON_CLIENT_PREALLOCATE=false") != std::string::npos) ==
        preallocates);
}

TEST_CASE("the footprint of training a transformers model", "[.gpu]") { check_training({}, {}); }

TEST_CASE("the footprint of training with expandable segments", "[.gpu]") {
  check_training({}, {{"PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True"}});
}

TEST_CASE("the footprint of training with NCCL and eager loading", "[.gpu][cupti]") {
  const Json parts =
      check_training({"nccl"}, {{"CUDA_MODULE_LOADING", "EAGER"}, {"NCCL_SOCKET_IFNAME", "lo"}});
  CHECK(mib_of(parts, "allocated", "NCCL") > 0);
  CHECK(part_of(parts, "code", "libcublasLt")["loading"] == "eager");
}

TEST_CASE("CuPy's pool", "[.gpu]") {
  const Way way = GENERATE(Way::run, Way::injection);
  Workspace here;
  const Json own = Json::parse(here.record_cleanly(script("arrays_cupy.py"), way).out);
  const Json job = here.report();
  const Json& in_use = job["processes"][0]["devices"][0]["in_use"];
  CHECK(peak_through(here, "cupy") == Words{own.at("reserved").dump()});
  if (way == Way::run || captures_directly()) {
    CHECK(in_use["peak_bytes"] == own.at("used"));
  } else {
    CHECK(in_use.is_null());
    CHECK_THAT(job["warnings"].dump(), contains("cannot see inside CuPy"));
  }
}

TEST_CASE("CuPy keeps a Ctrl-C and exits in silence", "[.gpu]") {
  CHECK(Workspace().record_cleanly(script("exit_cupy.py")).out == "interrupted\n");
}

TEST_CASE("a model under torch.compile runs unharmed", "[.gpu]") { check_unharmed("default"); }

TEST_CASE("a model that torch.compile turns into graphs runs unharmed", "[.gpu]") {
  CHECK(check_unharmed("reduce-overhead")["launches"]["graphs"] > 0);
}

TEST_CASE("a graph's tensors count at its capture and not at a replay", "[.gpu]") {
  const Json device = check_unharmed("graph");
  CHECK(device["launches"]["graphs"] == 6);
  const auto replays =
      std::ranges::find(device["ranges"], "step", [](const Json& range) { return range["name"]; });
  REQUIRE(replays != device["ranges"].end());
  CHECK((*replays)["count"] == 6);
  CHECK((*replays)["in_use"]["net_bytes"] == 0);
}

TEST_CASE("torch.profiler works as it does alone", "[.gpu]") {
  check_profiler(script("profile_torch.py") + GENERATE(Words{}, Words{"cold"}), {}, "libc10_cuda");
}

TEST_CASE("jax.profiler works as it does alone", "[.gpu]") {
  check_profiler(script("profile_jax.py"), {{"XLA_PYTHON_CLIENT_PREALLOCATE", "false"}}, "xla_cuda");
}
