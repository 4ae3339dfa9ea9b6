// Lets a new file be as private as the one that it replaces.
#pragma once

#include <optional>

#include "schema/base/file.hpp"

namespace memtally {

struct Permissions {
  mode_t mode = 0;
  gid_t group = 0;
};

/// Follows symbolic links, and returns nothing if the file or folder does not exist.
std::optional<Permissions> permissions_of(const Path& path);
/// Applies them as far as the file system allows. If the group cannot be set, the group that the file keeps
/// does not get the other group's rights.
void set_permissions(const Path& path, Permissions permissions);
/// Creates a file that its owner can write, and that is at no instant open to more users than `permissions`
/// allow. Without them the umask decides. On failure, as when the name is taken, errno says why.
Descriptor create_file(const Path& path, const std::optional<Permissions>& permissions);

}  // namespace memtally
