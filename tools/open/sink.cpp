#include "tools/open/sink.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "schema/store/format.hpp"

namespace memtally {

Sink::Sink(Path path) : path_(std::move(path)) {
  namespace fs = std::filesystem;
  if (path_ == "-") return;
  std::error_code ignored;
  const bool is_file = fs::is_regular_file(path_, ignored);
  if (is_file && is_sqlite(path_))
    throw Error(path_.string() +
                " is a database, and would be overwritten. Choose another name for the output");
  if (!fs::is_symlink(path_, ignored) && (is_file || !name_is_taken(path_))) {
    draft_.emplace(path_, permissions_of(path_));
    return;
  }
  file_ = Descriptor(path_, O_WRONLY | O_CREAT | O_TRUNC);
  if (!file_) throw_errno("cannot write " + path_.string());
}

void Sink::write(std::string_view bytes) {
  constexpr std::size_t full = std::size_t{1} << 20U;
  buffer_ += bytes;
  if (buffer_.size() >= full) flush();
}

void Sink::finish() {
  flush();
  if (!draft_) return;
  draft_->seal();
  if (::rename(draft_->path().c_str(), path_.c_str()) != 0) throw_errno("cannot create " + path_.string());
}

void Sink::flush() {
  const int target = draft_ ? draft_->descriptor() : file_ ? file_.get() : STDOUT_FILENO;
  if (!write_all(target, buffer_)) throw_errno("cannot write " + path_.string());
  buffer_.clear();
}

}  // namespace memtally
