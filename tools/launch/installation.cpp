#include "tools/launch/installation.hpp"

#include <unistd.h>

#include "schema/base/injection.hpp"
#include "schema/base/process.hpp"

namespace memtally {

Path library_path() {
  const Path command = own_executable();
  if (command.empty()) throw Error("memtally cannot find its library, since /proc is not mounted");
  Path path = command.parent_path().parent_path() / MEMTALLY_LIBRARY_FOLDER "/libmemtally.so";
  // The driver would pass over a missing file in silence.
  if (::access(path.c_str(), R_OK) != 0) throw_errno("memtally is not fully installed: " + path.string());
  return path;
}

Variables injection_variables(const Path& output_pattern) {
  const std::string library = library_path();
  Variables variables{{"CUDA_INJECTION64_PATH", library}, {"MEMTALLY_OUTPUT", output_pattern}};
  if (!environment(only_pid_variable).empty()) variables[only_pid_variable] = "";
  variables["NVTX_INJECTION64_PATH"] = library;
  if (const auto path = python_path_with_hook(library)) variables["PYTHONPATH"] = *path;
  for (const auto& [name, value] : kokkos_variables(library)) variables[name] = value;
  // The program may change its directory before CUDA starts.
  for (const char* name : {"MEMTALLY_LOG", "MEMTALLY_CUPTI"}) {
    const std::string value = environment(name);
    if (!value.empty() && value != "stderr") variables[name] = std::filesystem::absolute(value);
  }
  return variables;
}

}  // namespace memtally
