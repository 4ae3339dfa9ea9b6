#include "inject/host/descriptors.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/select.h>
#include <unistd.h>

#include <algorithm>
#include <string>

#include "inject/host/threads.hpp"

namespace memtally {
namespace {

// Spelled out for the sake of old headers. The number is the same on every processor.
constexpr long close_range_call = 436;
constexpr unsigned close_range_unshare = 2;

/// For kernels before 5.9.
bool unshare_and_close_each() {
  const Path listing = "/proc/self/task/" + std::to_string(thread_id()) + "/fd";
  if (!name_is_taken(listing) || ::unshare(CLONE_FILES) != 0) return false;
  std::vector<int> copies;
  for (const auto& entry : std::filesystem::directory_iterator(listing)) {
    copies.push_back(std::stoi(entry.path().filename()));
  }
  for (const int fd : copies) ::close(fd);
  return true;
}

}  // namespace

bool use_private_descriptors() {
  if (::syscall(close_range_call, 0U, ~0U, close_range_unshare) != 0 && !unshare_and_close_each())
    return false;
  // Whatever the C library prints from this thread must not land in a recording.
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) ::open("/dev/null", O_RDWR);
  return true;
}

std::vector<Descriptor> occupy_low_descriptors() {
  // The host's other threads must still get numbers meanwhile, and ones that select() can take.
  const long first_free = std::min<long>(::sysconf(_SC_OPEN_MAX), FD_SETSIZE) / 2;
  std::vector<Descriptor> occupied;
  do {
    occupied.emplace_back("/", O_PATH);
  } while (occupied.back() && occupied.back().get() + 1 < first_free);
  return occupied;
}

}  // namespace memtally
