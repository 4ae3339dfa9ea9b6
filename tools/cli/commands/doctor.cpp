#include <dlfcn.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <sstream>

#include "schema/base/injection.hpp"
#include "schema/base/self_test.hpp"
#include "schema/base/settings.hpp"
#include "schema/base/text.hpp"
#include "tools/cli/commands/commands.hpp"
#include "tools/launch/installation.hpp"
#include "tools/open/terminal.hpp"
#include "tools/output/text/units.hpp"

namespace memtally {
namespace {

constexpr unsigned timeout_seconds = 120;
constexpr const char* see_the_log = "Run a program with MEMTALLY_LOG=stderr to see why.";

/// Returns the count of problems, which lies in memory that is shared with the child that tries CUDA.
int& problems() {
  static void* const page =
      ::mmap(nullptr, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) throw std::bad_alloc();
  return *static_cast<int*>(page);
}

void say(const std::string& subject, Health health, const std::string& text, const std::string& fix = "") {
  const Style style(STDOUT_FILENO);
  if (health == Health::problem) ++problems();
  const std::string mark = health == Health::fine   ? style.good("ok     ")
                           : health == Health::note ? style.warning("note   ")
                                                    : style.bad("PROBLEM");
  std::string lines = fmt::format("{}  {:<10} {}\n", mark, subject, printable(text));
  if (!fix.empty()) lines += fmt::format("{:20}{}\n", "", printable(fix));
  write_all(STDOUT_FILENO, lines);
}

/// Returns false if the variable is not set.
bool check_injection(const char* name) {
  const std::string value = environment(name);
  if (value.empty()) return false;
  const std::string setting = fmt::format("{}={}", name, value);
  const std::string unset = fmt::format("unset {}", name);
  std::error_code ignored;
  if (Path(value).has_parent_path() && !std::filesystem::exists(value, ignored)) {
    say("settings", Health::problem, setting + " names no file, which is ignored in silence",
        "Run: " + unset);
  } else if (!names_memtally(value)) {
    say("settings", Health::problem, setting + " is another tool's, and only one can be injected",
        "Run: " + unset);
  } else {
    say("settings", Health::note, setting + " makes every CUDA program from this shell record",
        "When you are done, run: " + unset);
  }
  return true;
}

bool check_preloads() {
  std::string list = environment("LD_PRELOAD");
  std::replace(list.begin(), list.end(), ':', ' ');
  std::istringstream entries(list);
  bool found = false;
  for (std::string entry; entries >> entry; found = true) {
    const auto mentions = [&](const char* word) { return entry.find(word) != std::string::npos; };
    if (mentions("/") && !name_is_taken(entry)) {
      say("settings", Health::problem, "LD_PRELOAD names " + entry + ", which does not exist",
          "Take it out of LD_PRELOAD.");
    } else if (mentions("Injection") || mentions("sanitizer") || mentions("libInterceptor")) {
      say("settings", Health::problem, "LD_PRELOAD names " + entry + ", another CUDA tool",
          "Take it out of LD_PRELOAD.");
    } else if (names_memtally(entry)) {
      say("settings", Health::note, "LD_PRELOAD makes every CUDA program from this shell record",
          "When you are done, take " + entry + " out of it.");
    } else {
      say("settings", Health::fine, "LD_PRELOAD names " + entry + ", which is no known rival");
    }
  }
  return found;
}

void check_settings() {
  bool found = check_injection("CUDA_INJECTION64_PATH");
  found |= check_injection("NVTX_INJECTION64_PATH");
  found |= check_preloads();
  for (const char* name : {"CUDA_PROFILE", "COMPUTE_PROFILE"}) {
    if (!environment_flag(name)) continue;
    say("settings", Health::problem,
        fmt::format("{} is set for CUDA's old profiler, which cannot run beside CUPTI", name),
        fmt::format("Run: unset {}", name));
    found = true;
  }
  try {
    chosen_capture();
  } catch (const Error& error) {
    say("settings", Health::problem, error.what(), "Run: unset MEMTALLY_CAPTURE");
    found = true;
  }
  if (!found) say("settings", Health::fine, "no stale or rival variable is set");
}

/// Returns the folder in which recordings would be made, or the nearest one above it that exists.
Path output_folder() {
  Path folder = std::filesystem::absolute(
      environment("MEMTALLY_OUTPUT").empty() ? "." : environment("MEMTALLY_OUTPUT"));
  std::error_code ignored;
  while (folder.has_relative_path() && !std::filesystem::is_directory(folder, ignored))
    folder = folder.parent_path();
  return std::filesystem::canonical(folder);
}

/// Reports on the output folder, and returns a temporary folder for the test recording, within it if
/// possible.
std::unique_ptr<ScratchFolder> check_output_folder() {
  const Path folder = output_folder();
  const char* fix = "Record elsewhere, with -o or MEMTALLY_OUTPUT.";
  try {
    auto scratch = std::make_unique<ScratchFolder>(folder);
    const std::uint64_t free = std::filesystem::space(folder).available;
    const std::string text =
        fmt::format("{} can be written, with {} free", folder.string(), human_bytes(free));
    if (free < 2 * default_ring_size) {
      say("output", Health::problem, text, fix);
    } else if (!has_reliable_locks(folder / "file")) {
      say("output", Health::note, text + ", on a network file system",
          "Do not open a recording there in a browser while it is being written.");
    } else {
      say("output", Health::fine, text);
    }
    return scratch;
  } catch (const Error& error) {
    say("output", Health::problem, error.what(), fix);
    return std::make_unique<ScratchFolder>();
  }
}

[[noreturn]] void try_cuda(const Variables& variables, ReportFinding report) {
  ::alarm(timeout_seconds);
  for (const auto& [name, value] : variables) ::setenv(name.c_str(), value.c_str(), 1);
  void* library = ::dlopen(library_path().c_str(), RTLD_NOW);
  auto* self_test =
      library != nullptr
          ? reinterpret_cast<decltype(&memtally_self_test)>(::dlsym(library, "memtally_self_test"))
          : nullptr;
  if (self_test == nullptr) report("memtally", Health::problem, ::dlerror(), "Install memtally again.");
  std::exit(self_test != nullptr && self_test(report) ? 0 : 1);
}

/// Tries CUDA in a child process, so that a driver that crashes or hangs can be reported too. Returns true if
/// the test block was allocated.
bool check_cuda(CaptureWay way, const Path& recording) {
  Variables variables = injection_variables(escape_output_pattern(recording.string()));
  variables["MEMTALLY_LOG"] = with_suffix(recording, ".log");
  variables["MEMTALLY_CAPTURE"] = "cupti";
  ReportFinding report = [](const char* subject, Health health, const char* text, const char* fix) {
    say(subject, health, text, fix);
  };
  if (way == CaptureWay::direct) {
    // With these, the library acts as if it had been preloaded. The first try has told all that it could
    // find.
    variables["MEMTALLY_CAPTURE"] = "direct";
    variables["LD_PRELOAD"] = library_path();
    report = [](const char*, Health, const char*, const char*) {};
  }
  problems();
  const pid_t child = ::fork();
  if (child < 0) throw_errno("cannot start a process");
  if (child == 0) try_cuda(variables, report);
  int status = 0;
  ::waitpid(child, &status, 0);
  if (WIFSIGNALED(status)) {
    say("driver", Health::problem,
        WTERMSIG(status) == SIGALRM ? "CUDA did not answer in time"
                                    : fmt::format("trying CUDA ended in: {}", ::strsignal(WTERMSIG(status))),
        "See whether nvidia-smi works, and whether CUPTI matches the driver.");
  }
  if (status != 0 && problems() == 0)
    say("recording", Health::problem, "the test program failed without giving a reason", see_the_log);
  return status == 0;
}

/// Returns what is wrong with a test recording, or nothing.
std::optional<std::string> fault_of(const Path& recording, CaptureWay way) {
  if (!name_is_taken(recording)) return "the test program left no recording";
  const JobSummary job = summarise(open_inputs({recording}), {});
  const ProcessSummary& process = job.processes.front();
  if (!process.complete()) return process.warnings.back().message;
  if (way == CaptureWay::direct && !process.record.is_direct)
    return "the driver's functions could not be wrapped";
  if (process.highest_peak() != self_test_bytes || process.devices.front().allocated.live_at_end.bytes != 0)
    return fmt::format("a test block of {} bytes was not recorded as it should be", self_test_bytes);
  return std::nullopt;
}

/// Returns whether that way works.
bool check_capture(CaptureWay way, const Path& folder) {
  const std::string how = way == CaptureWay::cupti ? "through CUPTI" : "by direct capture";
  const Path recording = folder / (way == CaptureWay::cupti ? "cupti.db" : "direct.db");
  if (!check_cuda(way, recording)) {
    say("recording", Health::note,
        fmt::format("{}, the test recording was skipped, for want of {}", how,
                    way == CaptureWay::cupti ? "a GPU and a CUPTI that work" : "a GPU that works"));
    return false;
  }
  const auto fault = fault_of(recording, way);
  if (fault) {
    say("recording", Health::problem, how + ": " + *fault, see_the_log);
  } else {
    say("recording", Health::fine,
        fmt::format("{}, a test block of {} bytes was recorded and read back", how, self_test_bytes));
  }
  return !fault;
}

}  // namespace

int doctor_command(bool is_strict) {
  check_settings();
  const auto scratch = check_output_folder();
  const bool cupti_works = check_capture(CaptureWay::cupti, scratch->path());
  const bool direct_works = check_capture(CaptureWay::direct, scratch->path());
  std::string verdict = problems() == 0
                            ? "memtally is ready."
                            : counted(static_cast<std::uint64_t>(problems()), "problem") + " found.";
  if (direct_works && !cupti_works) verdict += " memtally run --capture direct works all the same.";
  print_result("\n" + verdict + "\n");
  return is_strict && problems() != 0 ? exit_problem_found : 0;
}

}  // namespace memtally
