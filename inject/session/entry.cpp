// The ways into the library: the loader, the driver's injection, NVTX's, direct capture, and the process's
// exit.
#include <unistd.h>

#include <cstdlib>

#include "inject/allocators/nvtx/heaps.hpp"
#include "inject/allocators/nvtx/ranges.hpp"
#include "inject/host/log.hpp"
#include "inject/host/machine.hpp"
#include "inject/host/redirect.hpp"
#include "inject/host/threads.hpp"
#include "inject/session/current_session.hpp"
#include "schema/base/injection.hpp"
#include "schema/base/settings.hpp"

namespace memtally {
namespace {

constexpr const char* injection_variable = "CUDA_INJECTION64_PATH";

bool is_preloaded() { return environment("LD_PRELOAD").find("libmemtally.so") != std::string::npos; }

bool wants_direct_capture() {
  bool is_wanted = false;
  static std::once_flag warned;
  try {
    is_wanted = chosen_capture() == CaptureWay::direct;
  } catch (const Error& error) {
    std::call_once(warned, [&] { log::warn(std::string(error.what()) + "; it is ignored"); });
  }
  return is_wanted;
}

/// This follows a wrapped cuInit, during which the driver may have injected memtally already.
void follow_wrapped_driver() {
  // Such a tool starts CUDA only to look at the GPUs, and then runs the program that is meant.
  if (is_recording_claimed() || !is_in_wrapped_call() || rival_tool(own_executable())) return;
  if (!wants_direct_capture())
    log::warn("capturing directly, since another tool has taken memtally's place in the driver");
  if (claim_recording()) shielded("nothing is recorded", [] { start_recording(CaptureWay::direct, false); });
}

/// Gives libmemtally_direct.so the place that it would have had as a preloaded library.
void load_direct_capture() {
  // This is looked up first, so that it is the C library's.
  void* original = ::dlvsym(RTLD_DEFAULT, "dlsym", dlsym_version);
  const Path path = direct_capture_library(own_path());
  if (dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD) != nullptr) return;
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL);
  if (library == nullptr) throw Error(dlerror());
  const std::array<Redirection, 1> in_front{{{"dlsym", dlsym(library, "dlsym"), address_of(original)}}};
  if (!redirect_exports_of(original, in_front)) throw Error("dlsym cannot be wrapped in this process");
}

/// Leaves an incomplete recording if memtally was preloaded and CUDA was used, but the driver injected
/// another tool.
void note_displacement() {
  const std::string rival = environment(injection_variable);
  if (rival.empty() || names_memtally(rival) || !is_preloaded() || wants_direct_capture()) return;
  if (dlopen(rival.c_str(), RTLD_LAZY | RTLD_NOLOAD) == nullptr &&
      dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD) == nullptr)
    return;
  start_session(false).give_up(
      std::string(injection_variable) + " names " + rival +
      ", and the driver injects one tool only. Run without that tool, or set MEMTALLY_CAPTURE=direct");
}

void at_very_end(int status, void* /*unused*/) {
  shielded("the recording is unfinished", [&] {
    if (!is_recording_claimed()) note_displacement();
    if (Session* started = current_session()) started->finish(status & 0xFF);
  });
}

__attribute__((constructor)) void at_load() {
  shielded("nothing is recorded", [] {
    const char* first_folder = note_first_folder();
    if (!is_preloaded()) return;
    // The driver and NVTX read these when they start. If another tool has set one, it is left alone.
    const Path self = own_path();
    const bool leaves_injection = wants_direct_capture() && enclosing_rival();
    for (const char* name : {injection_variable, "NVTX_INJECTION64_PATH"}) {
      if (environment(name).empty() && !leaves_injection) ::setenv(name, self.c_str(), 1);
    }
    if (const auto path = python_path_with_hook(self)) ::setenv("PYTHONPATH", path->c_str(), 1);
    for (const auto& [name, value] : kokkos_variables(self)) ::setenv(name.c_str(), value.c_str(), 1);
    // Children that start in another folder should record beside their parent.
    const Path output = environment("MEMTALLY_OUTPUT");
    if (!output.empty() && output.is_relative() && first_folder != nullptr) {
      ::setenv("MEMTALLY_OUTPUT", (escape_output_pattern(first_folder) / output).c_str(), 1);
    }
    if (wants_direct_capture()) load_direct_capture();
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
  shielded("nothing is recorded", [] {
    const std::string only_pid = environment(only_pid_variable);
    if (!only_pid.empty() && only_pid != std::to_string(::getpid())) return;
    const bool is_direct = wants_direct_capture();
    if (is_direct && is_in_wrapped_call()) return;
    if (!claim_recording()) return;
    start_recording(CaptureWay::cupti, false);
    // This is not printed, because it also happens to launchers that only look at the GPUs, such as mpirun.
    if (is_direct)
      current_session()->add_notice(
          "the process came to the driver without passing memtally's preloaded library, so CUPTI is used in "
          "place of direct capture");
  });
  return 1;
}

/// libmemtally_direct.so calls this when the program first reaches for the driver.
extern "C" __attribute__((visibility("default"))) void memtally_wrap_driver() {
  using namespace memtally;
  shielded("calls cannot be captured directly",
           [] { wrap_driver(environment_flag("MEMTALLY_USES"), follow_wrapped_driver); });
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
