// restricted WHAT COMMAND...: runs a command on a kernel that seems to lack something.
//   locks         as on NFS or Lustre mounted without them
//   descriptors   as in a container on an old kernel, where a thread cannot have a table of its own
//   ptrace        as in a container that allows no debugger
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <string_view>
#include <vector>

namespace {

constexpr unsigned close_range_call = 436;

std::vector<sock_filter> filter;

void load(std::size_t field) {
  filter.push_back(BPF_STMT(BPF_LD | BPF_W | BPF_ABS, static_cast<unsigned>(field)));
}

void fail_if(unsigned value, unsigned error) {
  filter.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1));
  filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error));
}

void allow() { filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)); }

}  // namespace

int main(int count, char** words) {
  if (count < 3) return 2;
  load(offsetof(seccomp_data, nr));
  if (std::string_view(words[1]) == "locks") {
    fail_if(SYS_flock, ENOLCK);
    filter.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fcntl, 1, 0));
    allow();
    load(offsetof(seccomp_data, args[1]));
    for (const int command : {F_GETLK, F_SETLK, F_SETLKW}) fail_if(static_cast<unsigned>(command), ENOLCK);
  } else if (std::string_view(words[1]) == "ptrace") {
    fail_if(SYS_ptrace, EPERM);
  } else {
    fail_if(close_range_call, ENOSYS);
    fail_if(SYS_unshare, EPERM);
  }
  allow();
  const sock_fprog program{static_cast<unsigned short>(filter.size()), filter.data()};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0) {
    execvp(words[2], words + 2);
  }
  std::perror("restricted");
  return 127;
}
