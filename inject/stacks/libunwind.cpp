#include "inject/stacks/libunwind.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <climits>

#include "inject/host/machine.hpp"
#include "inject/host/modules.hpp"
#include "inject/host/redirect.hpp"

namespace memtally {
namespace {

// Why libunwind is patched: it tests whether an address can be read by writing from that address into a pipe,
// which it keeps open. If the program closed the pipe's descriptors and opened files of its own, libunwind
// would read from one of those files and write into the other. It has no setting that turns this off. So its
// imports are redirected: it is given a pipe that does not exist, and its test is answered here.
constexpr int no_pipe = INT_MAX;

int open_no_pipe(int* ends, int /*flags*/) {
  ends[0] = ends[1] = no_pipe;
  return 0;
}

ssize_t read_unless_pipe(int fd, void* buffer, std::size_t size) {
  return fd == no_pipe ? 1 : ::read(fd, buffer, size);
}

/// rt_sigprocmask reads the mask at the address before it checks the request. So with an invalid request it
/// changes nothing, and fails with EINVAL if it could read the address and with EFAULT if it could not.
bool is_readable(std::uintptr_t address) {
  constexpr int invalid_request = -1;
  constexpr std::uintptr_t mask_size = 8;
  const std::uintptr_t word = address / mask_size * mask_size;
  return word != 0 && ::syscall(SYS_rt_sigprocmask, invalid_request, word, nullptr, mask_size) != 0 &&
         errno == EINVAL;
}

long syscall_unless_pipe(long number, long a, long b, long c, long d, long e, long f) {
  if (number != SYS_write || static_cast<int>(a) != no_pipe) return ::syscall(number, a, b, c, d, e, f);
  if (is_readable(static_cast<std::uintptr_t>(b))) return c;
  errno = EFAULT;
  return -1;
}

/// If the program has loaded libunwind, that copy is used, since ours would bind to its symbols anyway. Ours
/// has a name of its own, so that a program that loads libunwind or liblzma later gets the one that it was
/// built for. It is loaded with RTLD_LOCAL, because it exports _Unwind_* and would otherwise take over the
/// program's exceptions.
void* open_libunwind() {
  constexpr int mode = RTLD_NOW | RTLD_LOCAL;
  if (void* library = dlopen("libunwind.so.8", mode | RTLD_NOLOAD)) return library;
  std::error_code ignored;
  const Path folder = std::filesystem::canonical(own_path(), ignored).parent_path();
  return dlopen((folder / "memtally/libunwind-memtally.so.8").c_str(), mode);
}

}  // namespace

Backtrace load_libunwind() {
  Backtrace backtrace = nullptr;
  void* library = libunwind_is_safe ? open_libunwind() : nullptr;
  if (library == nullptr || !bind_function(backtrace, library, "unw_backtrace")) return nullptr;

  // The patch assumes that the pipe comes from pipe2. A libunwind that gets it in another way is not used.
  const auto* inside = reinterpret_cast<const void*>(backtrace);
  if (!imports_symbol(inside, "pipe2") || imports_symbol(inside, "pipe")) return nullptr;
  const std::array<Redirection, 3> without_pipe{
      {{"pipe2", open_no_pipe}, {"read", read_unless_pipe}, {"syscall", syscall_unless_pipe}}};
  return redirect_imports_of(inside, without_pipe) ? backtrace : nullptr;
}

}  // namespace memtally
