#include "tests/support/parts.hpp"

#include <algorithm>
#include <cmath>
#include <iostream>

namespace {

bool matches(const Json& part, const std::string& kind, const std::string& name) {
  return part.at("kind") == kind && part.at("name").get<std::string>().find(name) != std::string::npos;
}

}  // namespace

double mib_of(const Json& parts, const std::string& kind, const std::string& name) {
  double bytes = 0;
  for (const Json& part : parts) bytes += matches(part, kind, name) ? part.at("bytes").get<double>() : 0;
  return bytes / mib;
}

Json part_of(const Json& parts, const std::string& kind, const std::string& name) {
  for (const Json& part : parts) {
    if (matches(part, kind, name)) return part;
  }
  FAIL("no part " << kind << " " << name << " in " << parts);
  return {};
}

Json checked_parts(const Json& device) {
  const Json& parts = device.at("footprint").at("parts");
  std::int64_t sum = 0;
  std::int64_t last = INT64_MAX;
  for (const Json& part : parts) {
    CHECK(part.at("bytes") <= last);
    sum += last = part.at("bytes");
  }
  CHECK(sum == device["footprint"]["peak_bytes"]);
  return parts;
}

Json parts_against_nvml(const Json& device, double nvml_mib) {
  Json parts = checked_parts(device);
  const double peak = device["footprint"]["peak_bytes"].get<double>() / mib;
  const double tolerance = on_gpu() ? std::max(16.0, nvml_mib / 100) : 0;
  if (on_gpu()) {
    std::cout << "measured: NVML " << nvml_mib << " MiB, footprint " << peak << " MiB, unexplained "
              << mib_of(parts, "unexplained") << " MiB\n";
  }
  CHECK(device["footprint"]["estimated"] == false);
  CHECK(std::abs(peak - nvml_mib) <= tolerance);
  CHECK(std::abs(mib_of(parts, "unexplained")) <= tolerance);
  return parts;
}

Environment one_card(const Workspace& here, Environment variables) {
  std::filesystem::create_directory(here.path("../card"));
  variables["FAKE_CUDA_SHARED"] = here.path("../card");
  return variables;
}
