#include "tools/launch/earlier.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "schema/base/signal_block.hpp"
#include "schema/events/ring_file.hpp"
#include "schema/query/recording.hpp"
#include "schema/store/format.hpp"
#include "tools/open/merged_file.hpp"

namespace memtally {
namespace {

/// A file that cannot be read counts as having figures, since another release or machine may read it.
bool file_has_figures(const Path& file) {
  try {
    const FinishedFile finished(file);
    const Recording recording(finished.path());
    return std::ranges::any_of(recording.processes(), [&](const ProcessRecord& process) {
      const auto has_blocks = [](const Account& account) {
        return (account.layer == Layer::allocated || account.layer == Layer::pinned ||
                account.layer == Layer::managed) &&
               account.totals.total.count != 0;
      };
      // A context alone is no result, unless the program succeeded without taking memory.
      return std::ranges::any_of(recording.accounts(process.key), has_blocks) ||
             (process.exit_status == 0 &&
              std::ranges::none_of(recording.notices(process.key), &NoticeRecord::is_gap));
    });
  } catch (const Error&) {
    return true;
  }
}

void check_is_at_rest(const Path& output) {
  check_output(output, true);
  const Path folder = parts_folder(output);
  if (!name_is_taken(folder)) return;
  if (!std::filesystem::is_directory(std::filesystem::symlink_status(folder)))
    throw Error("cannot replace " + folder.string() + ", which is not a folder");
  // A process that has just been killed holds its locks for a moment longer.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(2);
  while (is_being_run(folder) || std::ranges::any_of(recordings_in(folder), is_being_written)) {
    if (std::chrono::steady_clock::now() > deadline)
      throw Error("another run is still recording into " + folder.string() + ". Choose another name with -o");
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

void move_run(const Path& from, const Path& to) {
  const auto block = SignalBlock::of_endings();
  remove_run(to);
  move_recording(from, to);
  if (::rename(parts_folder(from).c_str(), parts_folder(to).c_str()) != 0 && errno != ENOENT)
    throw_errno("cannot move " + parts_folder(from).string());
}

}  // namespace

bool has_run(const Path& output) {
  return name_is_taken(output) || has_side_files(output) || name_is_taken(parts_folder(output));
}

bool has_figures(const Path& output) {
  std::error_code ignored;
  if (name_is_taken(output) && std::filesystem::file_size(output, ignored) != 0 && file_has_figures(output))
    return true;
  const Path folder = parts_folder(output);
  return name_is_taken(folder) && std::ranges::any_of(recordings_in(folder), file_has_figures);
}

std::optional<Permissions> permissions_to_keep(const Path& output) {
  const Path earlier = earlier_path(output);
  for (const Path& path : {output, earlier, parts_folder(output), parts_folder(earlier)}) {
    auto permissions = permissions_of(path);
    if (!permissions) continue;
    // A killed run leaves only its parts folder, whose permissions were derived from those of the file.
    if (std::filesystem::is_directory(path)) permissions->mode &= DEFFILEMODE;
    return permissions;
  }
  return std::nullopt;
}

void check_can_set_aside(const Path& output) {
  check_is_at_rest(output);
  check_is_at_rest(earlier_path(output));
}

bool set_aside(const Path& output) {
  // An empty folder is what a run leaves that was killed before CUDA started.
  ::rmdir(parts_folder(output).c_str());
  if (!has_run(output)) return false;
  if (has_run(earlier_path(output)) && !has_figures(output)) {
    remove_run(output);
    return false;
  }
  move_run(output, earlier_path(output));
  return true;
}

void restore_earlier(const Path& output) { move_run(earlier_path(output), output); }

void remove_run(const Path& output) {
  remove_recording(output);
  std::filesystem::remove_all(parts_folder(output));
}

}  // namespace memtally
