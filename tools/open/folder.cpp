#include "tools/open/folder.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <set>

#include "schema/base/marks.hpp"
#include "schema/events/ring_file.hpp"
#include "schema/store/format.hpp"
#include "schema/store/job_store.hpp"
#include "tools/open/packed_recording.hpp"

namespace memtally {
namespace {

namespace fs = std::filesystem;

/// This is deep enough for a layout such as out/node3/rank7/app.db, without searching a whole home folder.
constexpr int subfolder_levels = 3;

constexpr std::array compressed_extensions{".gz", ".zst", ".zstd", ".xz",  ".bz2", ".lz4", ".lzma", ".lz",
                                           ".br", ".Z",   ".7z",   ".zip", ".tar", ".tgz", ".rar"};

/// A broken file named *.db is taken too, so that it is reported rather than passed over.
bool is_recording(const fs::directory_entry& entry) {
  std::error_code ignored;
  const Path extension = entry.path().extension();
  return entry.is_regular_file(ignored) && extension != earlier_extension &&
         (extension == ".db" || has_recording_marks(entry));
}

bool is_set_aside(const Path& folder) {
  return folder.extension() == parts_extension && folder.stem().extension() == earlier_extension;
}

bool is_parts_folder(const fs::directory_entry& entry) {
  std::error_code ignored;
  return entry.path().extension() == parts_extension && !is_set_aside(entry) && entry.is_directory(ignored);
}

/// Returns the entries of a folder, with each parts folder replaced by the entries within it.
std::vector<fs::directory_entry> entries_with_parts(const Path& folder) {
  std::vector<fs::directory_entry> entries;
  for (const fs::directory_entry& entry : entries_of(folder)) {
    if (is_parts_folder(entry)) {
      std::ranges::copy(entries_of(entry), std::back_inserter(entries));
    } else {
      entries.push_back(entry);
    }
  }
  return entries;
}

class UnreadSearch {
 public:
  explicit UnreadSearch(const Path& folder) : entries_(entries_with_parts(folder)) {
    for (const fs::directory_entry& entry : entries_) {
      if (entry.path().has_extension() && is_recording(entry)) extensions_.insert(entry.path().extension());
    }
  }

  std::vector<UnreadRecording> run() {
    std::error_code ignored;
    for (const fs::directory_entry& entry : entries_) {
      if (entry.is_directory(ignored)) {
        search_subfolder(entry);
      } else {
        look_at(entry);
      }
    }
    // Rings come last, because the side files of a recording that was found above need no warning of their
    // own.
    for (const fs::directory_entry& entry : entries_) {
      if (entry.path().native().ends_with(ring_suffix)) look_at_ring(entry);
    }
    return std::move(found_);
  }

 private:
  static constexpr std::string_view ring_suffix = "-ring";

  [[nodiscard]] bool is_named_like_recording(const Path& name) const {
    return extensions_.contains(name.extension());
  }

  void look_at(const fs::directory_entry& entry) {
    std::error_code ignored;
    const Path& path = entry.path();
    if (entry.is_symlink(ignored) && !entry.exists(ignored)) {
      if (is_named_like_recording(path) || path.extension() == parts_extension)
        found_.push_back(
            {path, "is a link to " + fs::read_symlink(path, ignored).string() + ", which is not there"});
      return;
    }
    Path inner = path;
    while (std::ranges::count(compressed_extensions, inner.extension().string()) != 0)
      inner.replace_extension();
    if (inner == path || !entry.is_regular_file(ignored)) return;
    if (!is_named_like_recording(inner)) inner.replace_filename(first_member_of(path).filename());
    if (is_named_like_recording(inner))
      found_.push_back({inner, "is packed in " + path.string() + ". Unpack it", "", path});
  }

  void search_subfolder(const Path& folder) {
    const auto is_passed_over = [](const Path& path) {
      return is_set_aside(path) || path.filename().native().starts_with('.');
    };
    if (is_passed_over(folder)) return;
    constexpr auto options =
        fs::directory_options::follow_directory_symlink | fs::directory_options::skip_permission_denied;
    std::set<Path> files;
    std::error_code error;
    for (fs::recursive_directory_iterator entry(folder, options, error), end; !error && entry != end;
         entry.increment(error)) {
      const bool passed_over = is_passed_over(entry->path());
      if (passed_over || entry.depth() + 1 >= subfolder_levels) entry.disable_recursion_pending();
      if (!passed_over && is_named_like_recording(entry->path())) files.insert(entry->path());
      if (!passed_over && is_named_like_recording(entry->path().stem())) look_at(*entry);
    }
    for (const Path& file : files) {
      if (!fs::is_regular_file(file, error) || !has_recording_marks(file)) continue;
      const std::string problem = "lies in a subfolder. Give " + file.parent_path().string() +
                                  " as well, or name the files that you mean";
      std::vector<std::string> ids = peek_recording_ids(file);
      if (ids.empty()) ids.emplace_back();
      for (const std::string& id : ids) found_.push_back({file, problem, id});
    }
  }

  void look_at_ring(const Path& ring) {
    const Path database = ring.native().substr(0, ring.native().size() - ring_suffix.size());
    if (name_is_taken(database) || database.extension() == earlier_extension ||
        std::ranges::count(found_, database, &UnreadRecording::name) != 0)
      return;
    try {
      const auto file = RingFile::open(ring);
      // A process makes its ring just before its database, and records nothing in between.
      if (file->ring().claimed() == 0 || name_is_taken(deletion_mark(database, file->header().pid))) return;
      found_.push_back({database,
                        "was deleted or moved, and only the side files of pid " +
                            std::to_string(file->header().pid) + " are left",
                        file->recording_id()});
    } catch (const Error&) {
      // It is some other file whose name ends so.
    }
  }

  std::vector<fs::directory_entry> entries_;
  std::set<Path> extensions_{".db"};  ///< These are the extensions that the folder's recordings have.
  std::vector<UnreadRecording> found_;
};

}  // namespace

std::vector<fs::directory_entry> entries_of(const Path& folder) {
  std::error_code error;
  const fs::directory_iterator listing(folder, error);
  if (error) throw Error(folder.string() + ": " + error.message());
  std::vector<fs::directory_entry> entries(begin(listing), end(listing));
  std::erase_if(entries, [](const auto& entry) { return entry.path().filename().string().starts_with('.'); });
  std::sort(entries.begin(), entries.end());
  return entries;
}

std::vector<Path> recordings_in(const Path& folder) {
  std::vector<Path> files;
  std::ranges::copy_if(entries_with_parts(folder), std::back_inserter(files), is_recording);
  return files;
}

std::vector<Path> marks_in(const Path& folder) {
  std::vector<Path> marks;
  std::ranges::copy_if(entries_with_parts(folder), std::back_inserter(marks),
                       [](const auto& entry) { return entry.path().extension() == unrecorded_extension; });
  return marks;
}

bool is_being_run(const Path& argument) {
  const auto is_locked = [](const Path& folder) {
    const Descriptor handle(folder, O_RDONLY | O_DIRECTORY);
    return handle && ::flock(handle.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  };
  std::error_code ignored;
  if (!fs::is_directory(argument, ignored)) return is_locked(parts_folder(argument));
  return is_locked(argument) ||
         std::ranges::any_of(entries_of(argument), [&](const fs::directory_entry& entry) {
           return is_parts_folder(entry) && is_locked(entry);
         });
}

std::vector<UnreadRecording> unread_recordings_in(const Path& folder) { return UnreadSearch(folder).run(); }

}  // namespace memtally
