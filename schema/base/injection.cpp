#include "schema/base/injection.hpp"

#include <array>

#include "schema/base/process.hpp"

namespace memtally {
namespace {

/// Returns the folder of the files that are installed with the library.
Path companions_of(const Path& library) {
  std::error_code ignored;
  return std::filesystem::canonical(library, ignored).parent_path() / "memtally";
}

/// NVIDIA's tools that need CUPTI or the driver's injection, each with the library that it injects.
constexpr std::array<std::pair<const char*, const char*>, 3> rivals{
    {{"nsys", "libToolsInjection64.so"},
     {"ncu", "libcuda-injection.so"},
     {"compute-sanitizer", "libsanitizer-collection.so"}}};

}  // namespace

std::optional<std::string> python_path_with_hook(const Path& library) {
  const std::string folder = companions_of(library) / "python";
  const std::string others = environment("PYTHONPATH");
  if (!fits_python_path(folder) || (others + ":").starts_with(folder + ":") || !name_is_taken(folder))
    return std::nullopt;
  return others.empty() ? folder : folder + ":" + others;
}

std::map<std::string, std::string> kokkos_variables(const Path& library) {
  const std::string tool = companions_of(library) / "libmemtally_kokkos.so";
  const std::string older = environment("KOKKOS_PROFILE_LIBRARY");
  const std::string newer = environment("KOKKOS_TOOLS_LIBS");
  const std::string others = newer.empty() ? older : newer;
  if (!name_is_taken(tool) || tool.find(';') != std::string::npos ||
      others.find("/libmemtally_kokkos.so") != std::string::npos)
    return {};
  std::map<std::string, std::string> variables{
      {"KOKKOS_TOOLS_LIBS", others.empty() ? tool : tool + ";" + others}};
  // Kokkos warns if the older variable is set, and aborts if the two differ.
  if (older == others && !older.empty())
    variables["KOKKOS_PROFILE_LIBRARY"] = variables.at("KOKKOS_TOOLS_LIBS");
  return variables;
}

Path direct_capture_library(const Path& library) { return companions_of(library) / "libmemtally_direct.so"; }

std::optional<std::string> rival_tool(const Path& executable) {
  for (const auto& [tool, library] : rivals) {
    const bool lies_beside = executable.is_absolute() && name_is_taken(executable.parent_path() / library);
    if (executable.filename() == tool || lies_beside) return tool;
  }
  return std::nullopt;
}

std::optional<std::string> enclosing_rival() {
  // Only nsys sets the driver's variable. All three set NVTX's, but ncu does so only with --nvtx.
  if (!environment("NV_COMPUTE_PROFILER_PERFWORKS_DIR").empty()) return "ncu";
  const Path injected = environment("NVTX_INJECTION64_PATH");
  for (const auto& [tool, library] : rivals) {
    if (injected.filename() == library) return tool;
  }
  return std::nullopt;
}

std::string displaced_by(const std::string& tool) {
  return tool +
         " puts its own injection in memtally's place in the program that it starts. Use memtally run "
         "--capture direct";
}

}  // namespace memtally
