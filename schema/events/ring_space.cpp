#include "schema/events/ring_space.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "schema/events/ring_file.hpp"

namespace memtally {
namespace {

/// The caller's own events wait meanwhile, so a huge folder is not searched to its end.
constexpr Time longest_search = 100'000'000;

/// Returns false for a ring with holes, which has been released already, and for a symbolic link or another
/// user's file, which must be left alone.
bool is_fully_reserved(const Path& ring) {
  struct stat status {};
  return ::lstat(ring.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == ::geteuid() &&
         status.st_blocks * S_BLKSIZE >= status.st_size;
}

}  // namespace

void release_dead_rings(const Path& own_ring) noexcept {
  try {
    // On a network file system, thousands of ranks that start together would all ask the server for this.
    if (!has_reliable_locks(own_ring)) return;
    const Time deadline = now() + longest_search;
    for (const auto& entry : std::filesystem::directory_iterator(own_ring.parent_path())) {
      if (now() > deadline) return;
      // Closing a second descriptor of our own ring would drop the lock that shows us to be alive.
      const Path& ring = entry.path();
      if (ring.native().ends_with("-ring") && ring.filename() != own_ring.filename() &&
          is_fully_reserved(ring))
        RingFile::release_unused_space(ring);
    }
  } catch (const std::exception&) {
    // The space then comes back with the first report.
  }
}

}  // namespace memtally
