// What holds for the report on any window of time.
#include <algorithm>
#include <random>

#include "tests/support/workspace.hpp"

namespace {

std::int64_t total_bytes(const Json& parts) {
  std::int64_t total = 0;
  for (const Json& part : parts) total += part.at("bytes").get<std::int64_t>();
  return total;
}

void check_layers(const Json& device) {
  std::vector<std::int64_t> peaks;
  std::vector<std::int64_t> ends;
  for (const char* name : {"in_use", "allocated", "footprint"}) {
    const Json& layer = device.at(name);
    if (layer.is_null()) continue;
    peaks.push_back(layer.at("peak_bytes"));
    ends.push_back(layer.at("live_at_end_bytes"));
    for (const char* split : {"parts", "roles", "peak_sites"}) {
      CAPTURE(name, split);
      if (layer.value(split, Json()).is_array()) CHECK(total_bytes(layer.at(split)) == peaks.back());
    }
  }
  CHECK(peaks.size() >= 2);
  CHECK(std::ranges::is_sorted(peaks));
  CHECK(std::ranges::is_sorted(ends));
}

}  // namespace

TEST_CASE("in any window the layers nest and their parts add up") {
  const std::string example = GENERATE("train", "train_leak", "out_of_memory", "local_memory");
  const Words file{"--top", "10000", SOURCE_FOLDER "/examples/" + example + ".db"};
  Workspace here;
  const auto peak_time =
      here.report(file)["processes"][0]["devices"][0]["footprint"]["peak_time_ns"].get<std::int64_t>();
  constexpr std::int64_t second = 1'000'000'000;
  std::mt19937 random(21);  // NOLINT(bugprone-random-generator-seed): the windows must be repeatable.
  std::uniform_int_distribution<std::int64_t> start(std::max<std::int64_t>(0, peak_time - second), peak_time);
  for (const std::int64_t length : {std::int64_t{0}, second / 10'000, second / 100, second / 10, second}) {
    const std::int64_t from = start(random);
    const Words window{"--from", std::to_string(from) + "ns", "--to", std::to_string(from + length) + "ns"};
    CAPTURE(example, window);
    check_layers(here.report(window + file)["processes"][0]["devices"][0]);
  }
}
