// The functions that judge a job, on summaries that are written by hand. None of them needs a file.
#include "tests/support/catch.hpp"
#include "tools/analysis/advice.hpp"
#include "tools/analysis/budget.hpp"
#include "tools/analysis/combined_peak.hpp"
#include "tools/analysis/difference.hpp"
#include "tools/analysis/failures.hpp"
#include "tools/output/text/growth_words.hpp"

using namespace memtally;

namespace {

constexpr std::uint64_t gibibyte = std::uint64_t{1} << 30U;

Site site_in(const std::string& function, std::uint64_t bytes, const std::string& module = "/home/me/app") {
  Site site;
  site.add({SharedFrame({.function = function, .file = "app.cpp", .line = 1, .module = module})}, {bytes, 1});
  return site;
}

/// Makes a process that exited normally, after a peak of so many bytes on a GPU of 16 GiB.
ProcessSummary process_with_peak(std::uint64_t bytes) {
  ProcessSummary process{};
  process.record.ended = Ended::exit;
  process.record.end = 1000;
  DeviceSummary& device = process.devices.emplace_back();
  device.record.id = 0;
  device.record.uuid = "GPU-1";
  device.record.capacity = 16 * gibibyte;
  device.allocated.peak_bytes = bytes;
  return process;
}

JobSummary job_with(const ProcessSummary& process) { return {{process}, {}, {}}; }

Failure refusal_of(std::uint64_t bytes, std::uint64_t free_bytes) {
  Failure failure{};
  failure.record.bytes = bytes;
  failure.record.device_free_bytes = free_bytes;
  failure.record.error = "CUDA_ERROR_OUT_OF_MEMORY";
  return failure;
}

}  // namespace

TEST_CASE("the cause of a refusal follows from what was free and what was cached") {
  const DeviceSummary device = process_with_peak(0).devices.front();
  CHECK(cause_of(refusal_of(17 * gibibyte, gibibyte), &device) == Cause::too_large);
  CHECK(cause_of(refusal_of(2 * gibibyte, gibibyte), &device) == Cause::device_full);
  CHECK(cause_of(refusal_of(gibibyte, 8 * gibibyte), &device) == Cause::unknown);

  Failure cached = refusal_of(2 * gibibyte, gibibyte);
  cached.cache = CacheLayout{.idle_bytes = 3 * gibibyte};
  CHECK(cause_of(cached, &device) == Cause::fragmentation);
  cached.cache->idle_bytes = gibibyte;
  CHECK(cause_of(cached, &device) == Cause::limit);
  cached.asked_driver = true;
  CHECK(cause_of(cached, &device) == Cause::device_full);
}

TEST_CASE("advice on a fragmented cache names the setting in its allocator's row") {
  for (const AllocatorTraits& allocator : known_allocators()) {
    Failure failure = refusal_of(2 * gibibyte, gibibyte);
    failure.record.name = allocator.pool_name;
    failure.cache = CacheLayout{.idle_bytes = 3 * gibibyte};
    failure.cause = Cause::fragmentation;
    std::vector processes{process_with_peak(gibibyte)};
    processes[0].devices[0].failures = {failure};
    add_advice(processes);

    const std::vector<Advice>& advice = processes[0].devices[0].failures[0].advice;
    // An arena has no setting against fragmentation, but a larger one has more room.
    const std::string_view setting =
        allocator.cache_kind == CacheKind::arena ? allocator.limit_setting : allocator.fragmentation_setting;
    REQUIRE(advice.size() == (setting.empty() ? 0 : 1));
    if (!advice.empty()) CHECK(advice[0].setting == setting);
  }
}

TEST_CASE("a budget fails above its limit and cannot be judged without its layer") {
  const JobSummary job = job_with(process_with_peak(gibibyte));
  CHECK_FALSE(judge(job, {.limits = {{Layer::allocated, gibibyte}}}).failed());
  CHECK(judge(job, {.limits = {{Layer::allocated, gibibyte - 1}}}).failed());
  CHECK(judge(job, {.limits = {{Layer::in_use, gibibyte}}}).doubts.size() == 1);
}

TEST_CASE("a suppression takes its stacks out of a line's growth") {
  std::vector processes{process_with_peak(4 * gibibyte)};
  Growth growth{.site = site_in("step", 4 * gibibyte), .bytes_per_second = 1 << 30, .device = 0};
  growth.members = {{site_in("encoder", 0).stack, {3 * gibibyte, 0}, 0.75},
                    {site_in("decoder", 0).stack, {gibibyte, 1}, 0.25}};
  processes[0].devices[0].allocated.growing = {growth};
  add_forecasts(processes);
  CHECK(processes[0].devices[0].seconds_until_full == 12);

  const JobSummary job = job_with(processes[0]);
  const Leaks rest = find_leaks(job, {{.pattern = "encoder"}});
  REQUIRE(rest.growing.size() == 1);
  CHECK(rest.growing[0].amount.bytes == gibibyte);
  CHECK(rest.growing[0].growth->bytes_per_second == 1 << 28);
  CHECK(find_leaks(job, {{.pattern = "coder"}}).growing.empty());
}

TEST_CASE("a leak that is larger than the idle pieces is not blamed on fragmentation") {
  const DeviceSummary device = process_with_peak(0).devices.front();
  Failure failure = refusal_of(gibibyte / 8, 0);
  failure.record.device = 0;
  failure.cache = CacheLayout{.idle_bytes = gibibyte};
  failure.asked_driver = true;
  REQUIRE(cause_of(failure, &device) == Cause::fragmentation);
  failure.at_refusal = {.growing = {{.site = site_in("validate", 12 * gibibyte), .device = 0}}};
  CHECK(cause_of(failure, &device) == Cause::device_full);
}

TEST_CASE("a difference keeps apart the same function and line in two files") {
  const auto job_where_decoder_takes = [](std::uint64_t bytes) {
    ProcessSummary process = process_with_peak(bytes + 1000);
    for (const auto& [file, size] : {std::pair("encoder.py", std::uint64_t{1000}), {"decoder.py", bytes}}) {
      Site site;
      site.add({SharedFrame({.function = "forward", .file = file, .line = 7, .module = python_module})},
               {size, 1});
      process.devices[0].allocated.sites.push_back({site, {size, 1}});
    }
    return job_with(process);
  };
  const JobSummary before = job_where_decoder_takes(10);
  const JobSummary after = job_where_decoder_takes(500);
  const Difference difference = compare(before, after);
  REQUIRE(difference.sites.size() == 1);
  CHECK(difference.sites[0].stack->front()->file == "decoder.py");
  CHECK(difference.sites[0].at_peak.before == 10);
}

TEST_CASE("a difference lists the sites that changed and no others") {
  const auto job_where_grid_takes = [](std::uint64_t bytes) {
    ProcessSummary process = process_with_peak(bytes + 100);
    process.devices[0].allocated.sites = {{site_in("grid", bytes), {bytes, 1}},
                                          {site_in("table", 100), {100, 1}}};
    return job_with(process);
  };
  const JobSummary before = job_where_grid_takes(1000);
  const JobSummary after = job_where_grid_takes(1500);
  const Difference difference = compare(before, after);
  REQUIRE(difference.sites.size() == 1);
  CHECK(difference.sites[0].stack->front()->function == "grid");
  CHECK(difference.sites[0].at_peak.difference() == 500);
}

TEST_CASE("a GPU that one process had to itself needs no block for its peak") {
  const auto gpus = combine_by_gpu({process_with_peak(gibibyte)},
                                   [](const RecordingSource&, const BlockVisitor&) { FAIL(); });
  CHECK(gpus.at(0).peak_bytes == gibibyte);
}

TEST_CASE("a pace of less than a byte a step is given for many steps") {
  Growth growth;
  growth.site = site_in("train", 512);
  growth.bytes_per_second = 1;
  growth.since_step = 1;
  growth.bytes_per_step = 0.25;
  CHECK(growth_claim(growth) == "app.cpp:1 keeps 250 B more in 1,000 steps on average, since step 1");
  growth.bytes_per_step = 0.0005;
  CHECK(growth_in_steps(growth) == "500 B in 1,000,000 steps, since step 1");
  growth.bytes_per_step = 2;
  CHECK(growth_in_steps(growth) == "2 B a step, since step 1");
}
