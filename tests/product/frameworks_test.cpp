// Unmodified Python programs on a real GPU, against their frameworks' own figures.
#include "tests/support/parts.hpp"

namespace {

Words python(const std::string& script) { return {"python3", kit("scripts/" + script)}; }

/// The bytes at the peak that were taken through a library.
std::uint64_t peak_through(const Json& device, const std::string& library) {
  std::uint64_t bytes = 0;
  for (const Json& site : device.at("allocated").at("peak_sites")) {
    const std::string innermost = site.at("stack").at(0).at("module");
    if (innermost.find(library) != std::string::npos) bytes += site["bytes"].get<std::uint64_t>();
  }
  return bytes;
}

void check_against(const std::string& script, const Environment& variables, const std::string& library,
                   const char* figure) {
  for (const Way way : every_way) {
    INFO(way);
    Workspace here;
    const Json own = Json::parse(here.record_cleanly(python(script), way, variables).out);
    const Json device = here.only_device();
    CHECK(peak_through(device, library) == own.at(figure));
    CHECK(device["launches"]["kernels"] > 0);
    CHECK_THAT(here.memtally({"report", "app.db"}).out, contains(script) && contains("Peak of"));
  }
}

void check_profiler(const Words& command, const Environment& variables, const std::string& library) {
  Workspace here;
  const Json alone = Json::parse(here.run(command, variables).out);
  CHECK(alone.at("events").at(1) >= 50);
  CHECK(Json::parse(here.record_cleanly(command, Way::run, variables).out) == alone);
  CHECK(peak_through(here.only_device(), library) == alone.at("reserved"));
}

Json check_training(const Words& arguments, const Environment& variables) {
  Workspace here;
  const std::string out =
      here.record_cleanly(python("train_transformers.py") + arguments, Way::run, variables).out;
  const Json own = Json::parse(out.substr(out.find("{\"nvml\"")));
  INFO(here.memtally({"report", "--top", "20", "app.db"}).out);
  Json parts = parts_against_nvml(here.only_device(), own.at("nvml").get<double>() / mib);
  CHECK(mib_of(parts, "allocated", "PyTorch's allocator") == own.at("reserved").get<double>() / mib);
  CHECK(mib_of(parts, "allocated", "cuBLAS") > 0);
  CHECK(mib_of(parts, "code", "libtorch_cuda.so") > 0);
  return parts;
}

}  // namespace

TEST_CASE("PyTorch's default allocator", "[.gpu]") {
  check_against("train_torch.py", {}, "libc10_cuda", "reserved");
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
  here.record_cleanly(python("multiply_jax.py"), Way::run,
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

TEST_CASE("the footprint of training with NCCL and eager loading", "[.gpu]") {
  const Json parts =
      check_training({"nccl"}, {{"CUDA_MODULE_LOADING", "EAGER"}, {"NCCL_SOCKET_IFNAME", "lo"}});
  CHECK(mib_of(parts, "allocated", "NCCL") > 0);
  CHECK(part_of(parts, "code", "libcublasLt")["loading"] == "eager");
}

TEST_CASE("CuPy's pool", "[.gpu]") { check_against("arrays_cupy.py", {}, "cupy", "reserved"); }

TEST_CASE("torch.profiler works as it does alone", "[.gpu]") {
  check_profiler(python("profile_torch.py") + GENERATE(Words{}, Words{"cold"}), {}, "libc10_cuda");
}

TEST_CASE("jax.profiler works as it does alone", "[.gpu]") {
  check_profiler(python("profile_jax.py"), {{"XLA_PYTHON_CLIENT_PREALLOCATE", "false"}}, "xla_cuda");
}
