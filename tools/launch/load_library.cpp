#include "tools/launch/load_library.hpp"

#include <dlfcn.h>
#include <fmt/ranges.h>

#include <map>
#include <regex>
#include <thread>

#include "schema/base/error.hpp"
#include "schema/base/text.hpp"
#include "tools/launch/c_library.hpp"
#include "tools/launch/debugger.hpp"

namespace memtally {
namespace {

// With a sysroot that does not exist, gdb finds none of the process's libraries. That has three purposes:
// - cuda-gdb takes over the GPU as soon as it sees libcuda's symbols, which it reads despite auto-solib-add.
// - Reading the symbols of a framework's libraries would keep the process stopped for many seconds.
// - gdb would keep a breakpoint in the loader, and a thread that met it with SIGTRAP blocked would lose the
//   program's handler for that signal.
// Every signal goes to the program, as it would without gdb.
constexpr std::array debugger_settings{"set confirm off",
                                       "set pagination off",
                                       "set width 0",
                                       "set language c",
                                       "set sysroot /proc/self/none",
                                       "set auto-load python-scripts off",
                                       "set auto-load libthread-db off",
                                       "set print thread-events off",
                                       "set print inferior-events off",
                                       "handle all nostop noprint pass",
                                       "handle SIGINT nostop noprint pass"};

void stop_process(Debugger& gdb, const Target& target) {
  const std::string answer = gdb.run(fmt::format("attach {}", target.pid()));
  if (!target.is_running()) throw Error("it has ended");
  if (answer.find("ptrace: ") == std::string::npos) return;
  constexpr std::size_t longest_setting = 8;
  const std::string scope(trimmed(read_file("/proc/sys/kernel/yama/ptrace_scope", longest_setting)));
  throw Error(fmt::format(
      "you have no permission to attach to {}: {}. memtally changes no such setting; start the program with "
      "memtally run instead",
      target.title(),
      scope.empty() || scope == "0" ? "ptrace is refused, as in a container without the capability SYS_PTRACE"
                                    : "kernel.yama.ptrace_scope is " + scope));
}

/// Stops the process, again and again if need be, until one of its threads is at a safe point.
void borrow_thread(Debugger& gdb, const Target& target) {
  constexpr int most_tries = 100;
  constexpr std::chrono::milliseconds pause{10};
  for (int tries = 0; tries < most_tries; ++tries, std::this_thread::sleep_for(pause)) {
    stop_process(gdb, target);
    const auto thread = target.safe_thread();
    const std::string found =
        thread ? gdb.run(fmt::format("thread find \\(LWP\\|process\\) {}\\b", *thread)) : "";
    if (std::smatch number; std::regex_search(found, number, std::regex(R"(Thread (\d+) has target id)"))) {
      gdb.run("thread " + number.str(1));
      return;
    }
    gdb.run("detach");
  }
  throw Error("no thread of " + target.title() +
              " came to a point at which a library can be loaded safely, as happens if all its threads block "
              "the signals that it handles");
}

/// gdb before 14 cannot write the vector registers of a processor with AMX. It would find that out only after
/// a call, when it has to restore them, and the process would crash. So a flag in them is flipped and flipped
/// back.
void check_can_restore_registers(Debugger& gdb) {
  for (int flips = 0; flips < 2; ++flips) {
    if (gdb.run("set var $mxcsr ^= 1").find("Couldn't write") != std::string::npos)
      throw Error("this debugger cannot restore the registers of this processor. Install gdb 14 or later");
  }
}

/// Calls functions on the thread that borrow_thread() has chosen.
class BorrowedThread {
 public:
  BorrowedThread(Debugger& gdb, std::map<std::string, long> functions)
      : gdb_(gdb), functions_(std::move(functions)) {
    errno_address_ = call("__errno_location");
    errno_before_ = gdb.evaluate(fmt::format("*(int*) {}", errno_address_));
  }

  long call(long function, long first = 0, long second = 0) {
    return gdb_.evaluate(fmt::format("((long (*)(long, long)) {})({}, {})", function, first, second));
  }
  long call(const std::string& name, long first = 0, long second = 0) {
    return call(functions_.at(name), first, second);
  }

  /// Returns the address of a copy in the process, which is never freed.
  long copy(const std::string& text) {
    const long address = call("malloc", static_cast<long>(text.size() + 1));
    if (address == 0) throw Error("the process is out of memory");
    const std::vector<int> bytes(text.c_str(), text.c_str() + text.size() + 1);
    gdb_.evaluate(fmt::format("*(char (*)[{}]) {} = {{(char) {}}}, 0", bytes.size(), address,
                              fmt::join(bytes, ", (char) ")));
    return address;
  }
  std::string text_at(long address) { return gdb_.run(fmt::format(R"(printf "%s", (char*) {})", address)); }
  void restore_errno() { gdb_.run(fmt::format("set var *(int*) {} = {}", errno_address_, errno_before_)); }

 private:
  Debugger& gdb_;
  std::map<std::string, long> functions_;
  long errno_address_ = 0;
  long errno_before_ = 0;
};

AttachAnswer call_into(const Target& target, const Path& debugger, const Path& library, const Path& lease) {
  Debugger gdb(debugger);
  for (const char* setting : debugger_settings) gdb.run(setting);
  gdb.run(fmt::format("file /proc/{}/exe", target.pid()));
  borrow_thread(gdb, target);
  check_can_restore_registers(gdb);

  BorrowedThread thread(
      gdb, c_library_functions(target, {"__errno_location", "malloc", "dlopen", "dlsym", "dlerror"}));
  const long handle = thread.call("dlopen", thread.copy(library), RTLD_NOW);
  const long entry = handle != 0 ? thread.call("dlsym", handle, thread.copy("memtally_attach")) : 0;
  const std::string reason = entry == 0 ? thread.text_at(thread.call("dlerror")) : "";
  const long answer = entry != 0 ? thread.call(entry, thread.copy(lease)) : 0;
  thread.restore_errno();
  if (entry == 0) throw Error(target.title() + " cannot load memtally's library: " + reason);
  return static_cast<AttachAnswer>(static_cast<int>(answer));
}

}  // namespace

AttachAnswer load_library(const Target& target, const Path& debugger, const Path& library,
                          const Path& lease) {
  try {
    return call_into(target, debugger, library, lease);
  } catch (const Error&) {
    // Whatever the debugger made of that is of no use.
    if (!target.is_running()) throw Error(target.title() + " has ended meanwhile");
    throw;
  }
}

}  // namespace memtally
