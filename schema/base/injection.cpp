#include "schema/base/injection.hpp"

#include <array>

#include "schema/base/process.hpp"

namespace memtally {

std::optional<std::string> python_path_with_hook(const Path& library) {
  std::error_code ignored;
  const std::string folder = std::filesystem::canonical(library, ignored).parent_path() / "memtally/python";
  const std::string others = environment("PYTHONPATH");
  if (!fits_python_path(folder) || (others + ":").starts_with(folder + ":") || !name_is_taken(folder))
    return std::nullopt;
  return others.empty() ? folder : folder + ":" + others;
}

std::optional<std::string> rival_tool(const Path& executable) {
  constexpr std::array<std::pair<const char*, const char*>, 3> rivals{
      {{"nsys", "libToolsInjection64.so"},
       {"ncu", "libcuda-injection.so"},
       {"compute-sanitizer", "libsanitizer-collection.so"}}};
  for (const auto& [tool, library] : rivals) {
    const bool lies_beside = executable.is_absolute() && name_is_taken(executable.parent_path() / library);
    if (executable.filename() == tool || lies_beside) return tool;
  }
  return std::nullopt;
}

std::string displaced_by(const std::string& tool) {
  return tool +
         " puts its own injection in memtally's place in the program that it starts. Use one tool at a time";
}

}  // namespace memtally
