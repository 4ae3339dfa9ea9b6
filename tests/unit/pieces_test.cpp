// Small pure functions.
#include <algorithm>

#include "inject/cuda/array_size.hpp"
#include "schema/base/error.hpp"
#include "schema/base/settings.hpp"
#include "schema/base/text.hpp"
#include "tests/support/catch.hpp"
#include "tools/analysis/function_name.hpp"
#include "tools/analysis/location.hpp"
#include "tools/analysis/thinning.hpp"
#include "tools/output/text/units.hpp"

using namespace memtally;
using Lines = std::vector<std::string>;

TEST_CASE("sizes are read as people type them") {
  CHECK(parse_size("512") == 512);
  CHECK(parse_size("8G") == 8ULL << 30U);
  CHECK(parse_size(" 512mib ") == 512ULL << 20U);
  CHECK(parse_size("1.5 GB") == 1'500'000'000);
  CHECK(parse_size("2Ki") == 2048);
  for (const char* bad : {"", "G", "-1", "1e3", "nan", "inf", "8 gigs", "1.2.3M", "9999999T"})
    CHECK_THROWS_AS(parse_size(bad), Error);
  CHECK_THROWS_WITH(parse_size("1,500M"), contains("ambiguous"));
}

TEST_CASE("figures are rounded for reading") {
  CHECK(human_bytes(1023) == "1023 B");
  CHECK(human_bytes(1024 * 1024 - 1) == "1.0 MiB");
  CHECK(human_bytes(UINT64_MAX) == "16.0 EiB");
  CHECK(counted(2480113, "kernel launch") == "2,480,113 kernel launches");
  CHECK(human_duration(312'400'000'000) == "312.4 s");
  CHECK(human_duration(7'500'000'000'000) == "2 h 5 min");
  CHECK(from_until(10'210'000'000, 12'000'000'000) == "from 10.2 s to 12.0 s");
  CHECK(from_until(10'210'000'000, 10'210'400'000) == "from 10.2100 s to 10.2104 s");
  CHECK(iso_8601(1'700'000'000'123'456'789) == "2023-11-14T22:13:20.123Z");
}

TEST_CASE("only harmless characters reach a terminal") {
  CHECK(printable("caf\xc3\xa9 \xe6\x97\xa5") == "caf\xc3\xa9 \xe6\x97\xa5");
  CHECK(printable("\x1b[2J\r\x7f") == "\\x1b[2J\\x0d\\x7f");
  CHECK(printable("\xc2\x9b|\xc0\x9b|\xe6\x97") == "\\xc2\\x9b|\\xc0\\x9b|\\xe6\\x97");
  CHECK(printable(std::string{'\xe2', '\x80', '\xae'}) == "\\xe2\\x80\\xae");
}

TEST_CASE("a command is quoted and named") {
  CHECK(shell_quoted({"./app", "", "it's", "-n=4"}) == "./app '' 'it'\\''s' -n=4");
  CHECK(program_name({"/opt/bin/app", "x.py"}) == "app");
  CHECK(program_name({"python3", "-u", "src/train.py", "eval.py"}) == "train.py");
  CHECK(program_name({"python", "-m", "vllm", "x.py"}) == "vllm");
  CHECK(program_name({"python", "-c", "import x.py"}) == "python");
}

TEST_CASE("array sizes follow format and layers and levels") {
  CHECK(array_bytes({100, 0, 0, CU_AD_FORMAT_FLOAT, 2, 0}, 1) == 800);
  CHECK(array_bytes({8, 8, 8, CU_AD_FORMAT_UNSIGNED_INT8, 1, 0}, 99) == 512 + 64 + 8 + 1);
  CHECK(array_bytes({8, 8, 6, CU_AD_FORMAT_UNSIGNED_INT8, 1, CUDA_ARRAY3D_CUBEMAP}, 2) == 6 * (64 + 16));
  CHECK(array_bytes({8, 8, 0, CU_AD_FORMAT_BC1_UNORM, 4, 0}, 3) == 32 + 8 + 8);
  CHECK(array_bytes({64, 64, 0, CU_AD_FORMAT_NV12, 3, 0}, 1) == 64 * 64 * 3 / 2);
  CHECK(array_bytes({10, 10, 0, CU_AD_FORMAT_SNORM_INT16X4, 4, 0}, 1) == 800);
  CHECK_FALSE(array_bytes({8, 8, 0, static_cast<CUarray_format>(0x7f), 1, 0}, 1));
}

TEST_CASE("function names lose their noise") {
  CHECK(readable_function_name("_ZN6solver9make_gridEm.cold") == "solver::make_grid");
  CHECK(readable_function_name("_ZN12_GLOBAL__N_14workEPFviE") == "work");
  CHECK(readable_function_name("_ZZ4mainENKUliE_clEi") == "main::{lambda(int)#1}::operator()");
  CHECK(readable_function_name("main") == "main");
  CHECK(short_function_name("std::vector<int> ns::make<std::pair<int, long> >") == "ns::make");
  CHECK(short_function_name("Grid<float>::operator<<") == "Grid::operator<<");
  CHECK(short_function_name("c10::cuda::CUDACachingAllocator::Native::DeviceCachingAllocator::malloc") ==
        "Native::DeviceCachingAllocator::malloc");
}

TEST_CASE("a user's own cudaSomething is not taken for the runtime") {
  CHECK(is_cuda_runtime({.function = "cudaMalloc"}));
  CHECK(is_cuda_runtime({.function = "cudaMalloc<float>", .file = "/usr/local/cuda/include/cuda_runtime.h"}));
  CHECK_FALSE(is_cuda_runtime({.function = "cudaHelper", .file = "/src/helper.c"}));
  CHECK_FALSE(is_cuda_runtime({.function = "cuda_setup"}));
}

static Location where(std::initializer_list<Frame> frames) { return locate({frames.begin(), frames.end()}); }

TEST_CASE("a script's site is shown by its own lines and a backward pass by its operator") {
  const Frame native{"at::empty", "", 0, "/env/lib/python3.12/site-packages/torch/lib/libtorch_cuda.so"};
  const Frame layer{"forward", "/env/lib/python3.12/site-packages/torch/nn/linear.py", 5, python_module};
  const Frame model{"attend", "/env/lib/python3.12/site-packages/zoo/gpt.py", 7, python_module};
  const Frame own{"train", "/src/train.py", 9, python_module};
  CHECK(where({native, layer, model, own}).lines == Lines{"train.py:9 in train, through gpt.py:7 in attend"});
  CHECK(where({native, layer, model}).lines == Lines{"gpt.py:7 in attend, through linear.py:5 in forward"});
  const Frame node{"torch::autograd::generated::MmBackward0::apply", "", 0, native.module};
  const Frame engine{"torch::autograd::Engine::evaluate_function", "", 0, native.module};
  CHECK(where({native, node, engine}).lines == Lines{"backward pass, in MmBackward0"});
}

TEST_CASE("a site is shown by the user's own lines") {
  const Frame library{"cublasCreate_v2", "", 0, "/opt/lib/libcublas.so.13", 16};
  const Frame container{"thrust::device_vector<int>::device_vector", "/opt/include/thrust/vector.h", 9,
                        "/src/app", 32};
  const Frame own{"main", "/src/main.cu", 12, "/src/app", 48};
  const Frame start{"__libc_start_main", "", 0, "/lib/libc.so.6", 64};
  CHECK(where({library, own, start}).lines == Lines{"main.cu:12 in main, through cublasCreate"});
  CHECK(where({{"", "", 0, "/opt/lib/libnccl.so.2", 16}, start}).lines == Lines{"NCCL's buffers"});
  CHECK(where({{"", "", 0, "/usr/lib/libother.so", 16}, own}).lines ==
        Lines{"main.cu:12 in main, through libother.so"});
  CHECK(where({container, own, start}).lines == Lines{"main.cu:12 in main"});
  CHECK(where({library, start}).lines == Lines{"cublasCreate"});

  const Location stripped = where({{"", "", 0, "/src/app", 0x1234, true}, start});
  CHECK(stripped.lines == Lines{"app+0x1234"});
  CHECK(stripped.advice.starts_with("app has no line numbers"));
}

TEST_CASE("resampling keeps a spike and carries a level on") {
  const std::vector<Bucket> windows = resample(std::vector<Bucket>{{0, 0, 5, 5}, {51, 5, 900, 7}}, 0, 99, 4);
  std::vector<std::uint64_t> highs(windows.size());
  std::ranges::transform(windows, highs.begin(), &Bucket::high);
  CHECK(highs == std::vector<std::uint64_t>{5, 5, 900, 7});
}
