// Lets a new file be as private as the one that it replaces.
#pragma once

#include <optional>

#include "schema/base/file.hpp"

namespace memtally {

struct Permissions {
  mode_t mode = 0;
  gid_t group = 0;
};

/// Those of a file or folder, after links; nothing if it does not exist.
std::optional<Permissions> permissions_of(const Path& path);
/// Applies them as far as the file system lets it. A group that cannot be kept does not pass on its rights.
void set_permissions(const Path& path, Permissions permissions);
/// Creates a file that its owner can write, and that is at no instant open to more users than `permissions`
/// allow. Without them the umask decides. On failure, as when the name is taken, errno says why.
Descriptor create_file(const Path& path, const std::optional<Permissions>& permissions);

}  // namespace memtally
