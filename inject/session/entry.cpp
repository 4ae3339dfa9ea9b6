// The ways into the library: the loader, the driver's injection, NVTX's, and the process's exit.
#include <unistd.h>

#include <atomic>
#include <cstdlib>

#include "inject/allocators/nvtx/heaps.hpp"
#include "inject/allocators/nvtx/ranges.hpp"
#include "inject/host/log.hpp"
#include "inject/host/modules.hpp"
#include "inject/host/threads.hpp"
#include "inject/session/session.hpp"
#include "schema/base/injection.hpp"
#include "schema/base/settings.hpp"

namespace memtally {
namespace {

constexpr const char* injection_variable = "CUDA_INJECTION64_PATH";

std::atomic<bool> injected{false};
Session* session = nullptr;
// The program's working directory when this library was loaded. It is a plain pointer, because it must
// outlive static destructors.
const char* first_folder = nullptr;

/// Runs `work` on one of the program's threads. An exception becomes a warning that starts with
/// `consequence`.
template <class Work>
void shielded(const char* consequence, Work work) noexcept {
  const ProgramThreadGuard guard;
  try {
    work();
  } catch (const std::exception& error) {
    log::warn(std::string(consequence) + ": " + error.what());
  }
}

bool is_preloaded() { return names_memtally(environment("LD_PRELOAD")); }

Session& start_session() {
  session = new Session(first_folder != nullptr ? first_folder : "/");
  return *session;
}

/// Leaves an incomplete recording if memtally was preloaded and CUDA was used, but the driver injected
/// another tool.
void note_displacement() {
  const std::string rival = environment(injection_variable);
  if (rival.empty() || names_memtally(rival) || !is_preloaded()) return;
  if (dlopen(rival.c_str(), RTLD_LAZY | RTLD_NOLOAD) == nullptr &&
      dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD) == nullptr)
    return;
  start_session().give_up(
      std::string(injection_variable) + " names " + rival +
      ", and the driver injects one tool only. Run without that tool, or unset the variable");
}

void at_very_end(int status, void* /*unused*/) {
  shielded("the recording is unfinished", [&] {
    if (!injected) note_displacement();
    if (session != nullptr) session->finish(status & 0xFF);
  });
}

__attribute__((constructor)) void at_load() {
  shielded("nothing is recorded", [] {
    first_folder = ::getcwd(nullptr, 0);
    if (!is_preloaded()) return;
    // The driver and NVTX read these when they start. If another tool has set one, it is left alone.
    const Path self = own_path();
    for (const char* name : {injection_variable, "NVTX_INJECTION64_PATH"}) {
      if (environment(name).empty()) ::setenv(name, self.c_str(), 1);
    }
    if (const auto path = python_path_with_hook(self)) ::setenv("PYTHONPATH", path->c_str(), 1);
    for (const auto& [name, value] : kokkos_variables(self)) ::setenv(name.c_str(), value.c_str(), 1);
    // Children that start in another folder should record beside their parent.
    const Path output = environment("MEMTALLY_OUTPUT");
    if (!output.empty() && output.is_relative() && first_folder != nullptr) {
      ::setenv("MEMTALLY_OUTPUT", (escape_output_pattern(first_folder) / output).c_str(), 1);
    }
  });
}

// A handler that is registered this late runs after the destructors of every other library too.
__attribute__((destructor)) void at_unload() { ::on_exit(at_very_end, nullptr); }

}  // namespace
}  // namespace memtally

/// The driver calls this from cuInit. It always reports success, because the program must run even if
/// memtally cannot.
// NOLINTNEXTLINE(readability-identifier-naming): the driver's name.
extern "C" __attribute__((visibility("default"))) int InitializeInjection() {
  using namespace memtally;
  if (injected.exchange(true)) return 1;
  shielded("nothing is recorded", [] {
    watch_for_forks();
    start_session().attach();
    // Exit handlers run in reverse order, so registering this after CUPTI's makes it run before them.
    std::atexit([] { shielded("CUPTI's last records are missing", [] { session->begin_exit(); }); });
  });
  return 1;
}

/// NVTX calls this once for each library that uses it.
// NOLINTNEXTLINE(readability-identifier-naming): NVTX's name.
extern "C" __attribute__((visibility("default"))) int InitializeInjectionNvtx2(
    memtally::nvtx::ExportTableGetter get_table) {
  using memtally::nvtx::CallbackTables;
  const auto* tables = static_cast<const CallbackTables*>(get_table(CallbackTables::id));
  if (tables == nullptr) return 0;
  memtally::follow_ranges(*tables);
  return 1;
}

// NOLINTNEXTLINE(readability-identifier-naming): NVTX's name.
extern "C" __attribute__((visibility("default"))) int InitializeInjectionNvtxExtension(
    const memtally::nvtx::Extension* extension) {
  return extension != nullptr && memtally::follow_heaps(*extension) ? 1 : 0;
}
