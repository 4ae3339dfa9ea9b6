#include "schema/base/temporary_path.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "schema/base/signal_block.hpp"

namespace memtally {
namespace {

TemporaryPath* newest_temporary = nullptr;

/// This makes only system calls, since opendir() allocates and so may not run in a signal handler.
void remove_file_or_flat_folder(const char* path) {
  if (::unlink(path) == 0) return;
  const int folder = ::open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (folder < 0) return;
  alignas(dirent64) std::array<char, 4096> listing{};
  for (long size = 0; (size = ::syscall(SYS_getdents64, folder, listing.data(), listing.size())) > 0;) {
    for (long offset = 0; offset < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(listing.data() + offset);
      ::unlinkat(folder, entry->d_name, 0);
      offset += entry->d_reclen;
    }
  }
  ::close(folder);
  ::rmdir(path);
}

}  // namespace

TemporaryPath::TemporaryPath(Path path) : path_(std::move(path)), older_(newest_temporary) {
  const auto block = SignalBlock::of_endings();
  if (older_ != nullptr) older_->newer_ = this;
  newest_temporary = this;
}

TemporaryPath::~TemporaryPath() {
  const auto block = SignalBlock::of_endings();
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
  if (older_ != nullptr) older_->newer_ = newer_;
  if (newer_ != nullptr) {
    newer_->older_ = older_;
  } else {
    newest_temporary = older_;
  }
}

void TemporaryPath::remove_all() noexcept {
  for (const TemporaryPath* each = newest_temporary; each != nullptr; each = each->older_)
    remove_file_or_flat_folder(each->path_.c_str());
}

}  // namespace memtally
