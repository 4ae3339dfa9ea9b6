// The ways into the library: the loader, the driver's injection, NVTX's, direct capture, a debugger, and the
// process's exit.
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <thread>

#include "inject/allocators/nvtx/heaps.hpp"
#include "inject/allocators/nvtx/ranges.hpp"
#include "inject/host/log.hpp"
#include "inject/host/machine.hpp"
#include "inject/host/redirect.hpp"
#include "inject/host/threads.hpp"
#include "inject/session/lease.hpp"
#include "inject/session/session.hpp"
#include "schema/base/attach.hpp"
#include "schema/base/injection.hpp"
#include "schema/base/settings.hpp"

namespace memtally {
namespace {

constexpr const char* injection_variable = "CUDA_INJECTION64_PATH";

std::atomic<bool> has_started{false};
std::atomic<bool> was_attached{false};
std::atomic<bool> is_attaching{false};
std::atomic<Session*> session{nullptr};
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

Session& start_session() {
  session = new Session(first_folder != nullptr ? first_folder : "/", was_attached);
  return *session;
}

void start_recording(CaptureWay way) {
  watch_for_forks();
  start_session().follow_cuda(way);
  // Exit handlers run in reverse order, so this one runs before CUPTI's and the driver's.
  std::atexit([] { shielded("the last records are missing", [] { session.load()->begin_exit(); }); });
}

/// Starts the recording, unless that has been done.
void follow_cuda(CaptureWay way) {
  if (!has_started.exchange(true)) shielded("nothing is recorded", [&] { start_recording(way); });
}

constexpr std::chrono::milliseconds look_interval{20};

/// Holds the exit up for a while, so that the driver is not shut down under a CUPTI that is just starting.
void wait_for_attach() {
  const auto deadline = std::chrono::steady_clock::now() + lease_timeout;
  while (is_attaching && !is_forked_child() && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(look_interval);
}

void record_for_lease(Lease lease) {
  shielded("nothing is recorded", [] { start_recording(CaptureWay::cupti); });
  is_attaching = false;
  if (session == nullptr) return;
  while (!lease.has_ended() && session.load()->is_recording()) std::this_thread::sleep_for(look_interval);
  session.load()->detach();
}

bool has_cuda_started() {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  decltype(&cuCtxGetCurrent) current_context = nullptr;
  CUcontext context = nullptr;
  if (driver == nullptr || !bind_function(current_context, driver, "cuCtxGetCurrent")) return false;
  const CUresult result = current_context(&context);
  return result != CUDA_ERROR_NOT_INITIALIZED && result != CUDA_ERROR_DEINITIALIZED &&
         result != CUDA_ERROR_STUB_LIBRARY;
}

/// This runs on a thread that a debugger has borrowed, and so leaves all that it can to one of its own.
AttachAnswer attach(const Path& lease_path) {
  if (was_attached) return AttachAnswer::was_attached;
  if (!has_cuda_started()) return AttachAnswer::no_cuda;
  const Lease lease(lease_path);
  auto variables = lease.variables();
  if (has_started.exchange(true)) return AttachAnswer::is_recorded;
  was_attached = is_attaching = true;
  watch_for_forks();
  std::atexit(wait_for_attach);
  override_environment(std::move(variables));
  start_thread("memtally-attach",
               [lease] { shielded("the recording is unfinished", [&] { record_for_lease(lease); }); });
  return AttachAnswer::started;
}

/// This follows a wrapped cuInit, during which the driver may have injected memtally already.
void follow_wrapped_driver() {
  // Such a tool starts CUDA only to look at the GPUs, and then runs the program that is meant.
  if (has_started || !is_in_wrapped_call() || rival_tool(own_executable())) return;
  if (!wants_direct_capture())
    log::warn("capturing directly, since another tool has taken memtally's place in the driver");
  follow_cuda(CaptureWay::direct);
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
  start_session().give_up(
      std::string(injection_variable) + " names " + rival +
      ", and the driver injects one tool only. Run without that tool, or set MEMTALLY_CAPTURE=direct");
}

void at_very_end(int status, void* /*unused*/) {
  shielded("the recording is unfinished", [&] {
    if (!has_started) note_displacement();
    if (Session* started = session) started->finish(status & 0xFF);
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
    const bool is_direct = wants_direct_capture();
    if (is_direct && is_in_wrapped_call()) return;
    if (is_direct)
      log::warn(
          "this process came to the driver without passing memtally's preloaded library, so CUPTI is used in "
          "place of direct capture");
    follow_cuda(CaptureWay::cupti);
  });
  return 1;
}

/// libmemtally_direct.so calls this when the program first reaches for the driver.
extern "C" __attribute__((visibility("default"))) void memtally_wrap_driver() {
  using namespace memtally;
  shielded("calls cannot be captured directly",
           [] { wrap_driver(environment_flag("MEMTALLY_USES"), follow_wrapped_driver); });
}

extern "C" __attribute__((visibility("default"))) int memtally_attach(const char* lease_path) {
  using namespace memtally;
  const ProgramThreadGuard guard;
  try {
    return static_cast<int>(attach(lease_path));
  } catch (const std::exception&) {
    // The command says so. The program's stderr is not ours to write to.
    return static_cast<int>(AttachAnswer::failed);
  }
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
