#include "schema/base/permissions.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace memtally {

std::optional<Permissions> permissions_of(const Path& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return std::nullopt;
  return Permissions{status.st_mode & ACCESSPERMS, status.st_gid};
}

void set_permissions(const Path& path, Permissions permissions) {
  constexpr auto same_owner = static_cast<uid_t>(-1);
  const auto present = permissions_of(path);
  if (present && present->group != permissions.group &&
      ::chown(path.c_str(), same_owner, permissions.group) != 0) {
    // The file's own group then gets what all other users get.
    constexpr unsigned others_to_group = 3;
    permissions.mode = (permissions.mode & ~mode_t{S_IRWXG}) | (permissions.mode & S_IRWXO)
                                                                   << others_to_group;
  }
  ::chmod(path.c_str(), permissions.mode);
}

Descriptor create_file(const Path& path, const std::optional<Permissions>& permissions) {
  constexpr int flags = O_WRONLY | O_CREAT | O_EXCL;
  if (!permissions) return {path, flags};
  constexpr mode_t owner_only = S_IRUSR | S_IWUSR;
  Descriptor file(path, flags, owner_only);
  if (file) set_permissions(path, {permissions->mode | owner_only, permissions->group});
  return file;
}

}  // namespace memtally
