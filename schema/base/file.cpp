#include "schema/base/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>

#include "schema/base/error.hpp"

namespace memtally {
namespace {

constexpr std::array<std::uint32_t, 8> network_file_systems{
    0x6969,      // NFS
    0x0BD00BD0,  // Lustre
    0x47504653,  // GPFS
    0x19830326,  // BeeGFS
    0x00C36400,  // Ceph
    0xFF534D42,  // CIFS
    0xFE534D42,  // SMB2
    0x65735546,  // FUSE
};

}  // namespace

Descriptor::Descriptor(const Path& path, int flags, mode_t mode)
    : fd_(::open(path.c_str(), flags | O_CLOEXEC, mode)) {}

Descriptor::~Descriptor() {
  const int saved = errno;
  if (fd_ >= 0) ::close(fd_);
  errno = saved;
}

std::optional<FileIdentity> file_identity(int fd) {
  struct stat status {};
  if (::fstat(fd, &status) != 0) return std::nullopt;
  return FileIdentity{status.st_dev, status.st_ino};
}

std::string read_file(const Path& path, std::size_t limit) {
  const Descriptor file(path, O_RDONLY);
  std::string bytes(limit, '\0');
  std::size_t size = 0;
  while (file && size < limit) {
    const ssize_t count = ::read(file.get(), &bytes[size], limit - size);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) break;
    size += static_cast<std::size_t>(count);
  }
  bytes.resize(size);
  return bytes;
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(fd, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    bytes.remove_prefix(static_cast<std::size_t>(count));
  }
  return true;
}

void flush_to_disk(const Path& path) {
  const Descriptor file(path, O_RDONLY);
  if (!file || (::fsync(file.get()) != 0 && errno != EINVAL)) throw_errno("cannot write " + path.string());
}

bool name_is_taken(const Path& path) {
  struct stat status {};
  return ::lstat(path.c_str(), &status) == 0;
}

bool rename_without_replacing(const Path& from, const Path& to) {
  // link() is the only way to claim a name that is atomic on NFS too. Where the file system has no hard
  // links, the name is reserved with an empty file and then replaced.
  if (::link(from.c_str(), to.c_str()) == 0) {
    ::unlink(from.c_str());
    return true;
  }
  if (errno != EEXIST && Descriptor(to, O_WRONLY | O_CREAT | O_EXCL) &&
      ::rename(from.c_str(), to.c_str()) == 0) {
    return true;
  }
  if (errno == EEXIST) return false;
  throw_errno("cannot create " + to.string());
}

bool has_reliable_locks(const Path& file) {
  const Path folder = file.has_parent_path() ? file.parent_path() : ".";
  struct statfs system {};
  if (::statfs(folder.c_str(), &system) == 0 &&
      std::ranges::count(network_file_systems, static_cast<std::uint32_t>(system.f_type)) != 0) {
    return false;
  }
  // The probe uses the folder, because closing any descriptor of the file would drop the locks that we hold
  // on it.
  const Descriptor probe(folder, O_RDONLY);
  struct flock lock {};
  lock.l_type = F_RDLCK;
  return !probe || ::fcntl(probe.get(), F_GETLK, &lock) == 0 || (errno != ENOLCK && errno != ENOSYS);
}

}  // namespace memtally
