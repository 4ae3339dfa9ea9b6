#include "tools/launch/capture_choice.hpp"

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "schema/base/injection.hpp"
#include "schema/base/self_test.hpp"
#include "tools/launch/installation.hpp"
#include "tools/open/terminal.hpp"

namespace memtally {
namespace {

constexpr const char* cuda_variable = "CUDA_INJECTION64_PATH";
constexpr const char* nvtx_variable = "NVTX_INJECTION64_PATH";

bool is_set_by_rival(const char* variable) {
  const std::string value = environment(variable);
  return !value.empty() && !names_memtally(value);
}

/// Returns the tool that is sure to have CUPTI in the job.
std::optional<std::string> rival_for(const std::vector<std::string>& command) {
  if (is_set_by_rival(cuda_variable)) return environment(cuda_variable);
  if (auto tool = enclosing_rival()) return tool;
  return rival_tool(command.front());
}

/// Such a word may be a tool that a launcher starts, or only one of the program's arguments.
bool mentions_rival(const std::vector<std::string>& command) {
  return std::ranges::any_of(command, [](const std::string& word) { return rival_tool(word).has_value(); });
}

/// The library is asked in a child process, so that this one never loads the driver.
bool lacks_cupti() {
  constexpr unsigned timeout_seconds = 10;
  const std::string path = library_path();
  const pid_t child = ::fork();
  if (child == 0) {
    ::alarm(timeout_seconds);
    ::unsetenv("MEMTALLY_LOG");
    void* library = ::dlopen(path.c_str(), RTLD_NOW);
    void* query = library != nullptr ? ::dlsym(library, "memtally_lacks_cupti") : nullptr;
    ::_exit(query != nullptr && reinterpret_cast<decltype(&memtally_lacks_cupti)>(query)() ? 1 : 0);
  }
  int status = 0;
  return child > 0 && ::waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 1;
}

/// LD_PRELOAD has no escape for the two characters that separate its entries.
bool can_preload(const std::string& path) { return path.find_first_of(" :") == std::string::npos; }

void put_first(Variables& variables, const char* name, const std::string& entry) {
  const std::string others = environment(name);
  variables[name] = others.empty() ? entry : entry + ":" + others;
}

void preload(Variables& variables, const std::string& library) {
  if (::access(library.c_str(), R_OK) != 0)
    throw_errno("memtally is not fully installed: its library for direct capture cannot be read");
  if (!can_preload(library))
    throw Error("direct capture needs LD_PRELOAD, which cannot name " + library +
                ". Install memtally in a folder whose path has no space or colon");
  put_first(variables, "LD_PRELOAD", library);
  // A program that was built with AddressSanitizer would otherwise refuse to start.
  put_first(variables, "ASAN_OPTIONS", "verify_asan_link_order=0");
}

}  // namespace

Variables recording_variables(std::optional<CaptureWay> chosen, const std::vector<std::string>& command,
                              const Path& output_pattern) {
  Variables variables = injection_variables(output_pattern);
  const std::string direct_library = direct_capture_library(library_path());
  const bool may_fall_back = !chosen && can_preload(direct_library);
  if (const auto rival = may_fall_back ? rival_for(command) : std::nullopt) {
    tell("capturing directly, since CUPTI is left to " + *rival);
    chosen = CaptureWay::direct;
  }
  if (chosen) variables["MEMTALLY_CAPTURE"] = chosen == CaptureWay::direct ? "direct" : "cupti";

  if (chosen == CaptureWay::direct) {
    preload(variables, direct_library);
    for (const char* name : {cuda_variable, nvtx_variable}) {
      // Nsight Compute ends a program that has the driver's variable, although it does not set that itself.
      if (is_set_by_rival(name) || enclosing_rival()) variables.erase(name);
    }
    return variables;
  }
  // CUPTI may be free after all, or the program may bring its own. So each process decides, and says so if it
  // does without.
  if (may_fall_back && (mentions_rival(command) || lacks_cupti())) preload(variables, direct_library);
  for (const char* name : {cuda_variable, nvtx_variable}) {
    if (is_set_by_rival(name))
      tell(std::string(name) + " names " + environment(name) +
           "; memtally takes its place for this run, so that tool will see nothing");
  }
  return variables;
}

}  // namespace memtally
