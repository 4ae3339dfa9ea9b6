#include "inject/stacks/unwinder.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

#include <array>
#include <climits>

#include "inject/host/machine.hpp"
#include "inject/host/modules.hpp"
#include "inject/host/redirect.hpp"
#include "inject/host/log.hpp"

namespace memtally {
namespace {

// libunwind tests whether an address can be read by writing from it into a pipe that it keeps open. If the
// host closed that pipe and opened files of its own, libunwind would read from one and write into the other.
// So it gets a pipe that does not exist, and we answer the question.
constexpr int no_pipe = INT_MAX;

int open_no_pipe(int* ends, int /*flags*/) {
  ends[0] = ends[1] = no_pipe;
  return 0;
}

ssize_t read_unless_pipe(int fd, void* buffer, std::size_t size) {
  return fd == no_pipe ? 1 : ::read(fd, buffer, size);
}

/// The kernel copies the mask in before it finds the request invalid, so errno tells whether it could.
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

/// The host's copy if it has one, since ours would bind to its symbols. Otherwise ours, which has a name of
/// its own so that a host that asks for libunwind or liblzma later gets the one that it was built for. Always
/// local: libunwind exports _Unwind_*, and would otherwise take over the host's exceptions.
void* load_libunwind() {
  constexpr int mode = RTLD_NOW | RTLD_LOCAL;
  if (void* library = dlopen("libunwind.so.8", mode | RTLD_NOLOAD)) return library;
  std::error_code ignored;
  const Path folder = std::filesystem::canonical(own_path(), ignored).parent_path();
  return dlopen((folder / "memtally/libunwind-memtally.so.8").c_str(), mode);
}

std::span<void*> walk_slowly(std::span<void*> buffer) {
  std::span<void*> rest = buffer;
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* data) {
        auto& room = *static_cast<std::span<void*>*>(data);
        if (room.empty() || _Unwind_GetIP(context) == 0) return _URC_END_OF_STACK;
        room.front() = at_address<void>(_Unwind_GetIP(context));
        room = room.subspan(1);
        return _URC_NO_REASON;
      },
      &rest);
  return buffer.first(buffer.size() - rest.size());
}

}  // namespace

Unwinder::Unwinder() {
  if (!libunwind_is_safe) return;
  void* library = load_libunwind();
  const std::array<Redirection, 3> without_pipe{
      {{"pipe2", open_no_pipe}, {"read", read_unless_pipe}, {"syscall", syscall_unless_pipe}}};
  if (library == nullptr || !bind_function(backtrace_, library, "unw_backtrace") ||
      !redirect_imports_of(reinterpret_cast<void*>(backtrace_), without_pipe)) {
    backtrace_ = nullptr;
    log::detail("libunwind cannot be loaded, so taking stacks will be slow");
  }
}

std::span<void*> Unwinder::walk(std::span<void*> buffer) const {
  if (backtrace_ == nullptr || is_cache_stale_.load(std::memory_order_relaxed)) return walk_slowly(buffer);
  const int count = backtrace_(buffer.data(), static_cast<int>(buffer.size()));
  return buffer.first(count > 0 ? static_cast<std::size_t>(count) : 0);
}

}  // namespace memtally
