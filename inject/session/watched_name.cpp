#include "inject/session/watched_name.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>

namespace memtally {

// Closing an O_PATH descriptor, unlike any other, leaves our locks on the file in place.
WatchedName::WatchedName(const Path& path)
    : name_(path.filename()), folder_(path.parent_path(), O_PATH | O_DIRECTORY), file_(path, O_PATH) {}

bool WatchedName::is_lost() const {
  if (!folder_) return false;
  struct stat named {};
  if (::fstatat(folder_.get(), name_.c_str(), &named, 0) != 0) return errno == ENOENT || errno == ESTALE;
  const auto ours = file_identity(file_.get());
  return ours && *ours != FileIdentity{named.st_dev, named.st_ino};
}

}  // namespace memtally
