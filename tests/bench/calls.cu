// Times CUDA calls through the runtime API, and prints the result as JSON.
//   calls ready               when the first CUDA call returned
//   calls speed PAIRS         nanoseconds for a launch, a graph's replay, and allocations with their frees
//   calls memory REPLAYS      what the GPU has in use before and after so many replays
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>

namespace {

constexpr long launches = 100'000;
constexpr long plain_pairs = 100'000;
constexpr long replays = 2'000;
constexpr int kernels_in_graph = 100;

__global__ void idle() {}

void check(cudaError_t result) {
  if (result == cudaSuccess) return;
  std::fprintf(stderr, "calls: %s\n", cudaGetErrorName(result));
  std::exit(1);
}

/// A tenth as many rounds come first, untimed.
template <class Work>
double nanoseconds_each(long rounds, cudaStream_t stream, Work work) {
  std::chrono::steady_clock::time_point start;
  for (const long count : {rounds / 10, rounds}) {
    start = std::chrono::steady_clock::now();
    for (long i = 0; i < count; ++i) work();
    check(cudaStreamSynchronize(stream));
  }
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() / rounds;
}

cudaGraphExec_t make_graph(cudaStream_t stream) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t exec = nullptr;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  for (int i = 0; i < kernels_in_graph; ++i) idle<<<1, 1, 0, stream>>>();
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiate(&exec, graph));
  return exec;
}

std::size_t used_bytes() {
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total));
  return total - free;
}

}  // namespace

int main(int count, char** words) {
  const std::string what = count > 1 ? words[1] : "";
  const long rounds = count > 2 ? std::atol(words[2]) : 0;
  check(cudaFree(nullptr));
  if (what == "ready") {
    std::printf("{\"ready\": %ld}\n",
                static_cast<long>(
                    std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count()));
    return 0;
  }
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  cudaGraphExec_t graph = make_graph(stream);
  const auto replay = [&] { check(cudaGraphLaunch(graph, stream)); };
  if (what == "memory") {
    nanoseconds_each(1000, stream, replay);
    const std::size_t before = used_bytes();
    nanoseconds_each(rounds, stream, replay);
    std::printf("{\"before\": %zu, \"after\": %zu, \"graphs\": %ld}\n", before, used_bytes(),
                (rounds + 1000) / 10 * 11);
    return 0;
  }

  const double launch = nanoseconds_each(launches, stream, [&] { idle<<<1, 1, 0, stream>>>(); });
  const double graph_time = nanoseconds_each(replays, stream, replay);
  // This keeps a page in use, so that the driver does not map and unmap one for each of the small blocks.
  void* kept = nullptr;
  check(cudaMalloc(&kept, 4096));
  const double plain = nanoseconds_each(plain_pairs, stream, [&] {
    void* block = nullptr;
    check(cudaMalloc(&block, 4096));
    check(cudaFree(block));
  });
  const double pair = nanoseconds_each(rounds, stream, [&] {
    void* block = nullptr;
    check(cudaMallocAsync(&block, 4096, stream));
    check(cudaFreeAsync(block, stream));
  });
  std::printf(
      "{\"launch\": %f, \"graph\": %f, \"pair\": %f, \"plain\": %f, \"kernels\": %ld, \"graphs\": %ld, "
      "\"blocks\": %ld}\n",
      launch, graph_time, pair, plain, launches / 10 * 11, replays / 10 * 11,
      rounds / 10 * 11 + plain_pairs / 10 * 11 + 1);
}
