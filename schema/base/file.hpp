#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace memtally {

using Path = std::filesystem::path;

/// An open file descriptor, or none.
class Descriptor {
 public:
  Descriptor() = default;
  /// Opens close-on-exec. On failure the result is false and errno says why.
  Descriptor(const Path& path, int flags, mode_t mode = 0666);
  /// Takes over a descriptor that is open already, or -1.
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  explicit operator bool() const { return fd_ >= 0; }
  [[nodiscard]] int get() const { return fd_; }

 private:
  int fd_ = -1;
};

using FileIdentity = std::pair<dev_t, ino_t>;

/// Nothing when the descriptor is not open.
std::optional<FileIdentity> file_identity(int fd);
/// Up to `limit` bytes from the start of a file; empty when it cannot be read.
std::string read_file(const Path& path, std::size_t limit);
/// False, with errno set, unless every byte was written.
bool write_all(int fd, std::string_view bytes);
void flush_to_disk(const Path& path);
/// True for a dangling link too.
bool name_is_taken(const Path& path);
/// Gives `from` the name `to`, unless that is taken.
bool rename_without_replacing(const Path& from, const Path& to);
/// Whether locks and shared mappings of this file can be relied on, as they cannot on network file systems.
bool has_reliable_locks(const Path& file);

inline Path with_suffix(Path path, std::string_view suffix) { return path += suffix; }

}  // namespace memtally
