#include "schema/base/absence_socket.hpp"

#include <sys/socket.h>
#include <sys/un.h>

namespace memtally {
namespace {

Descriptor open_absence_socket() {
  return Descriptor(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

/// A name that starts with a zero byte is in Linux's abstract namespace, which has no permissions.
sockaddr_un absence_address(const Path& folder) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  const std::string name = "memtally-" + std::to_string(std::hash<std::string>()(folder.native()));
  name.copy(&address.sun_path[1], sizeof address.sun_path - 1);
  return address;
}

}  // namespace

void report_absence(const Path& folder, std::int64_t pid) {
  const sockaddr_un address = absence_address(folder);
  ::sendto(open_absence_socket().get(), &pid, sizeof pid, MSG_NOSIGNAL,
           reinterpret_cast<const sockaddr*>(&address), sizeof address);
}

AbsenceListener::AbsenceListener(const Path& folder) : socket_(open_absence_socket()) {
  const sockaddr_un address = absence_address(folder);
  // The job runs all the same if this fails, and such a process still prints its own warning.
  if (::bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) socket_ = {};
}

std::vector<std::string> AbsenceListener::take_gaps() const {
  std::vector<std::string> gaps;
  for (std::int64_t pid = 0; ::recv(socket_.get(), &pid, sizeof pid, 0) == sizeof pid;)
    gaps.push_back("a process is missing: pid " + std::to_string(pid) + " may not write in the job's folder");
  return gaps;
}

}  // namespace memtally
