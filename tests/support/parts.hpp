// Reads footprints in a JSON report.
#pragma once

#include "tests/support/workspace.hpp"

/// The MiB of the parts of a kind, or of those among them whose name holds `name`.
double mib_of(const Json& parts, const std::string& kind, const std::string& name = "");
/// The first such part.
Json part_of(const Json& parts, const std::string& kind, const std::string& name = "");
/// Checks that the parts add up to the peak, largest first, and returns them.
Json checked_parts(const Json& device);
/// Checks the same, that the peak is NVML's, and that little is unexplained: within 1% or 16 MiB on a GPU,
/// and exactly on the fake.
Json parts_against_nvml(const Json& device, double nvml_mib);
/// Lets the fake's processes in a workspace see each other, as those on a GPU do.
Environment one_card(const Workspace& here, Environment variables = {});
