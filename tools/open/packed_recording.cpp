#include "tools/open/packed_recording.hpp"

#include <fcntl.h>
#include <zlib.h>

#include <memory>

#include "schema/base/error.hpp"
#include "schema/base/scratch_folder.hpp"
#include "schema/store/format.hpp"
#include "schema/store/job_store.hpp"

namespace memtally {
namespace {

constexpr std::size_t tar_header_bytes = 512;

/// Reads a file, and unpacks it on the way if it is gzipped.
class GzipReader {
 public:
  explicit GzipReader(const Path& path) : file_(gzopen(path.c_str(), "rb"), gzclose) {}

  std::string read(std::size_t most) {
    std::string bytes(most, '\0');
    const int count = file_ ? gzread(file_.get(), bytes.data(), static_cast<unsigned>(most)) : 0;
    bytes.resize(count > 0 ? static_cast<std::size_t>(count) : 0);
    return bytes;
  }
  [[nodiscard]] bool is_gzipped() const { return file_ && gzdirect(file_.get()) == 0; }

 private:
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
};

bool is_tar_header(std::string_view head) {
  constexpr std::size_t magic_at = 257;
  return head.size() == tar_header_bytes && head.substr(magic_at).starts_with("ustar");
}

}  // namespace

Path first_member_of(const Path& archive) {
  constexpr std::size_t zip_name_length_at = 26;
  constexpr std::size_t zip_name_at = 30;
  const std::string head = GzipReader(archive).read(tar_header_bytes);
  if (head.starts_with("PK\x03\x04") && head.size() > zip_name_at)
    return head.substr(zip_name_at, static_cast<unsigned char>(head[zip_name_length_at]));
  return is_tar_header(head) ? head.substr(0, head.find('\0')) : "";
}

std::optional<std::vector<std::string>> recording_ids_packed_in(const Path& archive) try {
  constexpr std::size_t piece = std::size_t{1} << 20U;
  // A larger recording is not unpacked only to learn its ids.
  constexpr int max_pieces = 256;
  GzipReader reader(archive);
  std::string head = reader.read(tar_header_bytes);
  if (is_tar_header(head)) {
    head = reader.read(tar_header_bytes);
  } else if (!reader.is_gzipped()) {
    return std::nullopt;
  }

  const ScratchFolder scratch;
  const Path copy = scratch.path() / "unpacked.db";
  const Descriptor file(copy, O_WRONLY | O_CREAT);
  if (!write_all(file.get(), head)) return std::nullopt;
  if (!has_recording_marks(copy)) return std::vector<std::string>();
  for (int pieces = 0; pieces < max_pieces && !(head = reader.read(piece)).empty(); ++pieces) {
    if (!write_all(file.get(), head)) return std::nullopt;
  }
  std::vector<std::string> ids = peek_recording_ids(copy);
  return ids.empty() ? std::nullopt : std::optional(std::move(ids));
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace memtally
