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

/// Returns nothing if the descriptor is not open.
std::optional<FileIdentity> file_identity(int fd);
/// Returns up to `limit` bytes from the start of a file, or an empty string if it cannot be read.
std::string read_file(const Path& path, std::size_t limit);
/// Returns false, with errno set, unless every byte was written.
bool write_all(int fd, std::string_view bytes);
void flush_to_disk(const Path& path);
/// Returns whether anything has this name, even a dangling symbolic link.
bool name_is_taken(const Path& path);
/// Renames a file, or returns false if the new name is taken.
bool rename_without_replacing(const Path& from, const Path& to);
/// Returns whether locks and shared mappings of this file can be relied on. On network file systems they
/// cannot.
bool has_reliable_locks(const Path& file);

inline Path with_suffix(Path path, std::string_view suffix) { return path += suffix; }

}  // namespace memtally
