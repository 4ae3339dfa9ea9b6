#include "tools/parts.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "schema/format.hpp"
#include "schema/reader.hpp"
#include "schema/ring_file.hpp"
#include "schema/settings.hpp"
#include "tools/names/resolver.hpp"
#include "tools/output.hpp"
#include "tools/terminal.hpp"

namespace memtally {
namespace {

/// Workers often outlive their launcher by a moment.
void wait_for_stragglers(const Path& folder) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(3);
  while (std::ranges::any_of(recordings_in(folder), is_being_written) &&
         std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

/// Only the parent can know that a process was killed by a signal, or left through _exit.
void note_ending(std::vector<Input>& inputs, pid_t child, const Ending& ending) {
  Input* latest = nullptr;
  ProcessRecord record;
  for (Input& input : inputs) {
    input.read([&](Database& database) {
      for (const ProcessRecord& process : read_processes(database)) {
        const ProcessIdentity& who = process.identity;
        // After an exec, one pid has several recordings.
        if (who.pid != child || who.host != host_name() ||
            who.recording_start < record.identity.recording_start)
          continue;
        latest = &input;
        record = process;
      }
    });
  }
  if (latest != nullptr && record.ended != Ended::running && record.exit_status != ending.status) {
    latest->edit([&](Database& database) { store_ending(database, ending); });
  }
}

/// Whether a finished recording holds nothing but the reason why it failed.
bool is_blank(const Path& file) {
  if (has_side_files(file)) return false;
  try {
    Database database(file, Database::Access::read);
    return std::ranges::all_of(read_processes(database), [&](const ProcessRecord& process) {
      return read_devices(database, process.key).empty() &&
             std::ranges::any_of(read_notices(database, process.key), &NoticeRecord::is_gap);
    });
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

Parts::Parts(Path output, bool replace)
    : output_(std::move(output)), folder_(parts_folder(output_)), replace_(replace) {
  check_output(output_, replace);
  if (replace) check_output(earlier_path(output_), true);
  if (replace && name_is_taken(folder_)) clear_earlier_run();
  std::error_code ignored;
  std::filesystem::create_directories(folder_.parent_path(), ignored);
  if (::mkdir(folder_.c_str(), 0777) != 0) {
    if (errno != EEXIST)
      throw_errno("cannot write in " + std::filesystem::absolute(folder_).parent_path().string());
    throw Error(folder_.string() +
                " holds another run, unfinished or still going. Read it with memtally report, " +
                "choose another name with -o, or replace it with --force");
  }
  lock_ = Descriptor(folder_, O_RDONLY | O_DIRECTORY);
  // The folder is new, so only a glance of memtally top can be in the way.
  ::flock(lock_.get(), LOCK_EX);
}

Parts::~Parts() { ::rmdir(folder_.c_str()); }

void Parts::clear_earlier_run() const {
  const Descriptor folder(folder_, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  if (!folder) throw_errno("cannot replace " + folder_.string());
  const std::vector<Path> files = recordings_in(folder_);
  if ((::flock(folder.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) ||
      std::ranges::any_of(files, is_being_written)) {
    throw Error("another run is still recording into " + folder_.string() + ". Choose another name with -o");
  }
  std::filesystem::remove_all(folder_);
}

Path Parts::pattern() const {
  return escape_output_pattern(std::filesystem::absolute(folder_).string()) + "/%h.%p.%i.db";
}

void Parts::set_earlier_aside() const {
  if (!replace_) return;
  if (name_is_taken(earlier_path(output_)) && is_blank(output_)) remove_recording(output_);
  if (name_is_taken(output_) || has_side_files(output_)) move_recording(output_, earlier_path(output_));
}

bool Parts::gather(pid_t child, const Ending& ending) {
  wait_for_stragglers(folder_);
  NameResolver resolver;
  Inputs inputs;
  for (const Path& file : recordings_in(folder_)) {
    try {
      inputs.files.emplace_back(file, resolver);
    } catch (const Error& error) {
      tell(error.what());
      inputs.gaps.push_back(std::string("a process is missing: ") + error.what());
    }
  }
  const std::vector<Path> marks = unrecorded_in(folder_);
  for (const Path& mark : marks) inputs.gaps.push_back(explain_unrecorded(mark));
  if (inputs.files.empty() && !inputs.gaps.empty())
    throw Error("nothing was saved, because " + inputs.gaps.front());
  if (inputs.files.empty()) return false;
  note_ending(inputs.files, child, ending);

  if (inputs.files.size() == 1 && inputs.gaps.empty() && !inputs.files.front().recording().is_copy()) {
    publish(inputs.files.front().name(), output_, false);
  } else {
    merge_inputs(inputs, output_, false);
  }
  if (replace_ && !is_blank(output_)) remove_recording(earlier_path(output_));
  for (const Path& mark : marks) ::unlink(mark.c_str());
  for (const Input& input : inputs.files) {
    if (input.recording().is_running()) {
      tell("a process of the job is still running, and goes on recording into " + input.name().string());
    } else {
      remove_recording(input.name());
    }
  }
  return true;
}

}  // namespace memtally
