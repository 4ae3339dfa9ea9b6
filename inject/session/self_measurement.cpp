// The functions by which the Python module measures its own process. python/memtally/_library.py calls them.
#include <fmt/ranges.h>

#include "inject/allocators/adapter.hpp"
#include "inject/session/current_session.hpp"
#include "schema/ledger/spelling.hpp"

namespace memtally {
namespace {

/// Whether the recording, once there is one, exists only for measurements.
std::atomic<bool> is_for_measurements{false};
std::atomic<std::uint64_t> last_measurement{0};

/// Runs `work` for a caller in C, and hands its text or its error to `receive`. Returns whether it succeeded.
template <class Work>
bool answer_with(void (*receive)(const char*), Work work) noexcept {
  const ProgramThreadGuard guard;
  try {
    receive(work().c_str());
    return true;
  } catch (const std::exception& error) {
    receive(error.what());
    return false;
  }
}

std::string layer_json(std::string_view layer, DeviceId device, const LayerChange& change) {
  std::vector<std::string> sites;
  for (const auto& [stack, site] : change.sites()) {
    const NetAmount at_peak = change.at_peak(site);
    if (stack != 0 && (at_peak.bytes != 0 || site.net.bytes != 0))
      sites.push_back(fmt::format("[{},{},{},{},{}]", stack, at_peak.bytes, at_peak.count, site.net.bytes,
                                  site.net.count));
  }
  std::vector<std::string> highs;
  for (const LayerChange::High& high : change.highs())
    highs.push_back(fmt::format("[{},{}]", high.stack, high.bytes));
  return fmt::format(R"({{"layer":"{}","device":{},"peak":{},"net":{},"stacks":[{}],"highs":[{}]}})", layer,
                     device != no_device ? std::to_string(device) : "null", change.peak_increase(),
                     change.net_bytes(), fmt::join(sites, ","), fmt::join(highs, ","));
}

std::string measurement_json(Measurement measurement) {
  for (const Layer layer : {Layer::allocated, Layer::pinned, Layer::managed})
    measurement.layers.try_emplace({layer, no_device});
  if (AllocatorAdapter::is_any_hooked) measurement.layers.try_emplace({Layer::in_use, no_device});
  std::vector<std::string> layers;
  layers.reserve(measurement.layers.size());
  for (const auto& [key, change] : measurement.layers)
    layers.push_back(layer_json(name_of(key.first), key.second, change));
  measurement.own.try_emplace(no_device);
  for (const auto& [device, change] : measurement.own) layers.push_back(layer_json("own", device, change));
  return fmt::format("[{}]", fmt::join(layers, ","));
}

}  // namespace
}  // namespace memtally

#pragma GCC visibility push(default)

/// Says where to record if nobody else records this process. It starts nothing.
extern "C" void memtally_prepare_measurements(const char* output) {
  using namespace memtally;
  shielded("nothing is measured", [&] {
    if (is_recording_claimed()) return;
    const std::string log = environment("MEMTALLY_LOG");
    // Measurements need no rows, so the size limit is reached from the start.
    override_environment({{"MEMTALLY_OUTPUT", escape_output_pattern(output)},
                          {"MEMTALLY_MAX_SIZE", "1KiB"},
                          {"MEMTALLY_LOG", log.empty() ? "/dev/null" : log},
                          {"MEMTALLY_CAPTURE", "cupti"},
                          {"MEMTALLY_USES", ""},
                          {"MEMTALLY_KERNEL_TIMES", ""},
                          {"MEMTALLY_MIGRATIONS", ""}});
    is_for_measurements = true;
  });
}

/// Returns the new measurement's id.
extern "C" std::uint64_t memtally_begin_measurement() {
  using namespace memtally;
  const std::uint64_t id = ++last_measurement;
  shielded("nothing is measured", [&] {
    if (is_for_measurements && !is_recording_claimed() && has_cuda_started() && claim_recording())
      start_recording(CaptureWay::cupti, true);
    begin_measurement(id);
  });
  return id;
}

/// Gives the figures as JSON, or else the reason why there are none.
extern "C" bool memtally_end_measurement(std::uint64_t id, void (*receive)(const char*)) {
  using namespace memtally;
  return answer_with(receive, [&] { return measurement_json(end_measurement(id)); });
}

/// Gives the path of the recording in which the stacks of measurements are, or an empty one.
extern "C" bool memtally_recording_path(void (*receive)(const char*)) {
  using namespace memtally;
  return answer_with(receive,
                     [] { return current_session() != nullptr ? current_session()->path().string() : ""; });
}

/// Finishes a recording that exists only for measurements, so that its folder can be removed.
extern "C" void memtally_finish_measurements() {
  using namespace memtally;
  shielded("the recording is unfinished", [] {
    Session* session = is_for_measurements && !is_forked_child() ? current_session() : nullptr;
    if (session == nullptr) return;
    session->detach();
    session->wait_for_files();
  });
}

/// Gives the bytes of a size as the command reads it, or else why it is none.
extern "C" bool memtally_parse_size(const char* text, void (*receive)(const char*)) {
  using namespace memtally;
  return answer_with(receive, [&] { return std::to_string(parse_size(text)); });
}

#pragma GCC visibility pop
