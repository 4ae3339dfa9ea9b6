#include "tools/launch/target.hpp"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <fstream>
#include <sstream>

#include "schema/base/error.hpp"
#include "schema/base/process.hpp"

namespace memtally {
namespace {

/// Returns the first word after "name:" in the status file of a process or a thread, or an empty string.
std::string status_of(const Path& task, const std::string& name) {
  std::ifstream status(task / "status");
  for (std::string line; std::getline(status, line);) {
    std::string word;
    if (line.starts_with(name + ":") && std::istringstream(line.substr(name.size() + 1)) >> word) return word;
  }
  return "";
}

/// A debugger's call ends in SIGSEGV or SIGTRAP. If the thread blocks that signal, the kernel drops the
/// program's own handler for it.
bool would_lose_handler(const Path& thread) {
  const auto signals = [&](const char* name) {
    return std::strtoull(status_of(thread, name).c_str(), nullptr, 16);
  };
  return (signals("SigBlk") & signals("SigCgt") & (1U << (SIGSEGV - 1) | 1U << (SIGTRAP - 1))) != 0;
}

/// A thread that waits in one of these holds no lock of the allocator's or the loader's.
bool is_plain_wait(long call) {
  constexpr auto waits = std::to_array<long>({
#ifdef SYS_poll
      SYS_poll, SYS_select, SYS_epoll_wait, SYS_pause,
#endif
      SYS_ppoll, SYS_pselect6, SYS_epoll_pwait, SYS_nanosleep, SYS_clock_nanosleep, SYS_accept, SYS_accept4,
      SYS_wait4, SYS_waitid, SYS_recvfrom, SYS_recvmsg, SYS_rt_sigtimedwait, SYS_rt_sigsuspend,
      SYS_restart_syscall});
  return std::ranges::count(waits, call) != 0;
}

/// Locks wait with FUTEX_WAIT. Condition variables, semaphores and joins use FUTEX_WAIT_BITSET.
bool is_wait_for_event(long call, std::uint64_t operation) {
  constexpr std::uint64_t command_bits = 0x7F;
  constexpr std::uint64_t wait_bitset = 9;
  return call == SYS_futex && (operation & command_bits) == wait_bitset;
}

/// The loader reads only files, so this is a wait for a pipe, a socket or a terminal.
bool is_wait_for_input(long call, const Path& descriptor) {
  struct stat status {};
  return call == SYS_read && ::stat(descriptor.c_str(), &status) == 0 && !S_ISREG(status.st_mode);
}

bool is_c_library(const std::string& name) {
  return name.starts_with("libc.") || name.starts_with("libc-") || name.starts_with("libdl.") ||
         name.starts_with("libdl-");
}

/// Code in these may be in the middle of a malloc or a dlopen.
bool may_hold_lock(const Path& file) {
  const std::string name = file.filename();
  return is_c_library(name) || name.starts_with("ld-") || name.starts_with("libpthread") ||
         name.find("malloc") != std::string::npos;
}

}  // namespace

Target::Target(pid_t pid, const Path& library)
    : pid_(pid), folder_("/proc/" + std::to_string(pid)), start_ticks_(process_start_ticks(pid)) {
  if (!is_running() && threads().size() > 1)
    throw Error("the main thread of " + title() + " has ended, and a debugger cannot attach without it");
  if (!is_running()) throw Error("there is no " + title());
  if (const std::string leader = status_of(folder_, "Tgid"); leader != std::to_string(pid))
    throw Error(std::to_string(pid) + " is a thread of process " + leader + ". Give that pid");
  if (status_of(folder_, "Uid") != std::to_string(::getuid()))
    throw Error(title() + " belongs to another user. Attach to it as that user");
  if (!std::ifstream(folder_ / "maps"))
    throw Error("you have no permission to look into " + title() +
                ", which is privileged or has forbidden it");

  const std::vector<Mapping> mapped = mappings();
  const auto is_named = [](const char* name) {
    return [name](const Mapping& each) { return each.file.filename().string().starts_with(name); };
  };
  if (std::ranges::none_of(mapped, is_named("libcuda.so")))
    throw Error(
        title() +
        " does not use CUDA. If it is a launcher, attach to one of its children; nvidia-smi lists them");
  if (is_recorded()) throw Error(title() + " is being recorded already");
  std::error_code gone;
  const auto ours = std::ranges::find_if(mapped, is_named("libmemtally.so"));
  if (ours != mapped.end() && !std::filesystem::equivalent(ours->file, library, gone))
    throw Error(title() + " has loaded another copy of memtally, " + ours->file.string());
  if (const std::string tracer = status_of(folder_, "TracerPid"); tracer != "0")
    throw Error(title() + " is under a debugger already (pid " + tracer + ")");
  if (status_of(folder_, "State") == "T") throw Error(title() + " is stopped. Let it go on first");
  check_sees(library);
}

bool Target::is_running() const {
  const std::string state = status_of(folder_, "State");
  return !state.empty() && state != "Z" && process_start_ticks(pid_) == start_ticks_;
}

bool Target::is_recorded() const {
  return std::ranges::any_of(threads(), [](const Path& thread) {
    const std::string name = status_of(thread, "Name");
    return name == "memtally-write" || name == "memtally-attach";
  });
}

void Target::check_sees(const Path& file) const {
  std::error_code missing;
  const Path path = std::filesystem::canonical(file);
  if (!std::filesystem::equivalent(path, folder_ / "root" / path.relative_path(), missing))
    throw Error(title() + " cannot see " + path.string() +
                ". If it is in a container, run memtally attach in there too");
}

std::optional<pid_t> Target::safe_thread() const {
  const std::vector<Mapping> mapped = mappings();
  std::optional<pid_t> busy_thread;
  for (const Path& thread : threads()) {
    // The file has the number and the arguments of a system call, or else -1, and then the stack pointer and
    // the program counter.
    std::ifstream file(thread / "syscall");
    long call = 0;
    std::uint64_t first = 0;
    std::uint64_t second = 0;
    if (!(file >> call >> std::hex >> first >> second) || would_lose_handler(thread)) continue;
    const pid_t id = std::stoi(thread.filename());
    if (is_plain_wait(call) || is_wait_for_event(call, second) ||
        is_wait_for_input(call, thread / "fd" / std::to_string(first)))
      return id;
    const auto code = std::ranges::find_if(
        mapped, [&](const Mapping& each) { return each.begin <= second && second < each.end; });
    if (call == -1 && code != mapped.end() && !may_hold_lock(code->file)) busy_thread = id;
  }
  return busy_thread;
}

std::vector<Target::Mapping> Target::c_libraries() const {
  std::vector<Mapping> libraries;
  for (Mapping mapping : mappings()) {
    if (!is_c_library(mapping.file.filename())) continue;
    if (mapping.file.string().ends_with(" (deleted)"))
      throw Error("the C library on disk has been replaced since " + title() +
                  " started, so its functions cannot be found");
    mapping.file = folder_ / "root" / mapping.file.relative_path();
    if (libraries.empty() || libraries.back().file != mapping.file) libraries.push_back(mapping);
    libraries.back().end = mapping.end;
  }
  return libraries;
}

std::vector<Target::Mapping> Target::mappings() const {
  std::vector<Mapping> all;
  std::ifstream maps(folder_ / "maps");
  for (std::string line; std::getline(maps, line);) {
    Mapping mapping;
    char dash = 0;
    std::istringstream(line) >> std::hex >> mapping.begin >> dash >> mapping.end;
    if (line.find('/') == std::string::npos) continue;
    mapping.file = line.substr(line.find('/'));
    all.push_back(std::move(mapping));
  }
  return all;
}

std::vector<Path> Target::threads() const {
  std::error_code gone;
  return {std::filesystem::directory_iterator(folder_ / "task", gone), {}};
}

}  // namespace memtally
