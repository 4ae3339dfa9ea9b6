// Unmodified Python programs on a real GPU, against their frameworks' own figures.
#include "tests/support/workspace.hpp"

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

TEST_CASE("CuPy's pool", "[.gpu]") { check_against("arrays_cupy.py", {}, "cupy", "reserved"); }

TEST_CASE("torch.profiler works as it does alone", "[.gpu]") {
  check_profiler(python("profile_torch.py") + GENERATE(Words{}, Words{"cold"}), {}, "libc10_cuda");
}

TEST_CASE("jax.profiler works as it does alone", "[.gpu]") {
  check_profiler(python("profile_jax.py"), {{"XLA_PYTHON_CLIENT_PREALLOCATE", "false"}}, "xla_cuda");
}
