#include "schema/store/format.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "schema/base/library_code.hpp"
#include "sql/tables.hpp"
#include "sql/views.hpp"

namespace memtally {
namespace {

/// The first 100 bytes of a SQLite file, read without SQLite so that nothing is created beside a foreign
/// file.
class FileHeader {
 public:
  explicit FileHeader(const Path& path) : bytes_(read_file(path, size)) {}

  [[nodiscard]] bool whole() const { return bytes_.size() == size; }
  [[nodiscard]] bool starts_as_sqlite() const {
    constexpr std::string_view magic = "SQLite format 3";
    return !bytes_.empty() && magic.starts_with(std::string_view(bytes_).substr(0, magic.size()));
  }
  [[nodiscard]] bool is_compressed() const {
    // These start the files of gzip, zstd, xz, bzip2, lz4 and zip.
    constexpr std::array magics{"\x1f\x8b", "\x28\xb5\x2f\xfd", "\xfd\x37zXZ",
                                "BZh",      "\x04\x22\x4d\x18", "PK\x03\x04"};
    return std::ranges::any_of(magics, [&](const char* magic) { return bytes_.starts_with(magic); });
  }
  [[nodiscard]] bool uses_wal() const { return number(write_version_field) == wal_write_version; }
  [[nodiscard]] std::uint64_t file_size() const {
    const std::uint64_t page_size = number(page_size_field);
    constexpr std::uint64_t largest_page = 65536;  // It does not fit the field, so 1 stands for it.
    return (page_size == 1 ? largest_page : page_size) * number(page_count_field);
  }
  [[nodiscard]] std::uint64_t version() const { return number(user_version_field); }
  [[nodiscard]] std::uint64_t application() const { return number(application_id_field); }

 private:
  /// A big-endian number in the header, as SQLite's file format defines it.
  struct Field {
    std::size_t offset;
    std::size_t length;
  };
  static constexpr Field page_size_field{16, 2};
  static constexpr Field write_version_field{18, 1};
  static constexpr Field page_count_field{28, 4};
  static constexpr Field user_version_field{60, 4};
  static constexpr Field application_id_field{68, 4};
  static constexpr std::uint64_t wal_write_version = 2;
  static constexpr std::size_t size = 100;

  [[nodiscard]] std::uint64_t number(Field field) const {
    std::uint64_t value = 0;
    for (std::size_t i = field.offset; whole() && i < field.offset + field.length; ++i) {
      value = value << 8U | static_cast<unsigned char>(bytes_[i]);
    }
    return value;
  }

  std::string bytes_;
};

std::string views_script() {
  std::string script = sql::create_views;
  const auto fill_in = [&](std::string_view mark, std::span<const PathPattern> patterns, const char* column) {
    script.replace(script.find(mark), mark.size(), sql_matches_any(patterns, column));
  };
  fill_in("{is_library_script}", library_scripts, "source_path");
  fill_in("{is_library_module}", library_modules, "module_path");
  fill_in("{is_library_header}", library_headers, "source_path");
  fill_in("{is_library_function}", library_namespaces, "qualified_name");
  return script;
}

std::string first_image(const std::optional<ProcessIdentity>& process, std::uint64_t max_size) {
  Database database;
  database.run_script(("PRAGMA application_id = " + std::to_string(application_id)).c_str());
  database.run_script(sql::create_tables);
  upgrade_format(database, 1);
  database.run_script(views_script().c_str());
  if (process) {
    database.run(sql::insert_process, {{"recordingId", process->recording_id},
                                       {"pid", process->pid},
                                       {"host", process->host},
                                       {"rank", process->rank},
                                       {"program", process->program},
                                       {"command", process->command},
                                       {"start", process->start},
                                       {"recordingStart", process->recording_start},
                                       {"maxSize", max_size},
                                       {"madeBy", process->made_by},
                                       {"worldSize", process->world_size},
                                       {"localWorldSize", process->local_world_size}});
  }
  return database.image();
}

}  // namespace

Path draft_beside(const Path& path) {
  return path.parent_path() / (".memtally-" + std::to_string(::getpid()) + "-" + std::to_string(now()));
}

bool create_database(const Path& path, const std::optional<ProcessIdentity>& process,
                     std::uint64_t max_size) {
  const Path draft = draft_beside(path);
  const std::string image = first_image(process, max_size);
  const Descriptor file(draft, O_WRONLY | O_CREAT | O_EXCL);
  if (!file) throw_errno("cannot write in " + std::filesystem::absolute(path).parent_path().string());
  try {
    if (!write_all(file.get(), image)) throw_errno("cannot write " + path.string());
    if (rename_without_replacing(draft, path)) return true;
  } catch (...) {
    ::unlink(draft.c_str());
    throw;
  }
  ::unlink(draft.c_str());
  return false;
}

std::string empty_database_image() { return first_image(std::nullopt, 0); }

std::uint64_t check_format(const Path& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) throw Error(errno == ENOENT ? "no such file" : errno_text());
  if (!S_ISREG(status.st_mode)) throw Error("it is not a regular file");
  if (!Descriptor(path, O_RDONLY)) throw Error(errno_text());
  if (status.st_size == 0) throw Error("the file is empty");

  const FileHeader header(path);
  if (header.is_compressed()) throw Error("it is compressed. Unpack it first");
  if (!header.starts_as_sqlite()) throw Error("it is not a memtally recording (not a SQLite database)");
  if (!header.whole()) throw Error("the file is cut short");
  if (header.application() != application_id) {
    throw Error("it is a SQLite database, but not a memtally recording");
  }
  if (header.version() > format_version) {
    throw Error("it was made by a newer memtally (format " + std::to_string(header.version()) +
                "; this one reads up to " + std::to_string(format_version) + ")");
  }
  // A log or a journal may hold the pages that the file lacks.
  const auto size = static_cast<std::uint64_t>(status.st_size);
  if (size < header.file_size() && !name_is_taken(with_suffix(path, "-wal")) &&
      !name_is_taken(with_suffix(path, "-journal"))) {
    throw Error("the file is cut short (" + std::to_string(size) + " of " +
                std::to_string(header.file_size()) + " bytes)");
  }
  return header.version();
}

void upgrade_format(Database& database, std::uint64_t version) {
  if (version < 2) database.run_script(sql::upgrade_to_format_2);
  if (version < 3) database.run_script(sql::upgrade_to_format_3);
}

bool has_recording_marks(const Path& path) {
  const FileHeader header(path);
  return header.starts_as_sqlite() && header.application() == application_id;
}

bool is_sqlite(const Path& path) {
  const FileHeader header(path);
  return header.whole() && header.starts_as_sqlite();
}

bool has_side_files(const Path& path) {
  return std::ranges::any_of(side_file_suffixes,
                             [&](const char* suffix) { return name_is_taken(with_suffix(path, suffix)); });
}

bool uses_wal(const Path& path) { return FileHeader(path).uses_wal(); }

void enable_wal(Database& database) {
  // No event is at stake yet, so the switch need not wait for the disk.
  database.run_script("PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL");
  // Each checkpoint waits for the disk, so they come only every 8000 pages, or 31 MiB. The page cache gets 16
  // MiB.
  database.run_script("PRAGMA wal_autocheckpoint = 8000; PRAGMA cache_size = -16384");
}

bool disable_wal(Database& database) {
  try {
    std::string mode;
    database.query("PRAGMA journal_mode = DELETE").next({{"journal_mode", mode}});
    return mode == "delete";
  } catch (const DatabaseBusy&) {
    return false;
  }
}

void remove_recording(const Path& path) {
  for (const char* suffix : side_file_suffixes) ::unlink(with_suffix(path, suffix).c_str());
  ::unlink(live_copy_path(path).c_str());
  ::unlink(path.c_str());
}

void move_recording(const Path& from, const Path& to) {
  remove_recording(to);
  ::unlink(live_copy_path(from).c_str());
  if (::rename(from.c_str(), to.c_str()) != 0 && errno != ENOENT) throw_errno("cannot move " + from.string());
  for (const char* suffix : side_file_suffixes) {
    ::rename(with_suffix(from, suffix).c_str(), with_suffix(to, suffix).c_str());
  }
}

}  // namespace memtally
