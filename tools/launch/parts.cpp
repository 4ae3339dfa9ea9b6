#include "tools/launch/parts.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "schema/base/marks.hpp"
#include "schema/base/settings.hpp"
#include "schema/base/signal_block.hpp"
#include "schema/events/ring_file.hpp"
#include "schema/query/recording.hpp"
#include "schema/store/format.hpp"
#include "tools/open/merged_file.hpp"
#include "tools/open/symbols/resolver.hpp"
#include "tools/open/terminal.hpp"

namespace memtally {
namespace {

/// Workers often outlive their launcher by a moment.
void wait_for_stragglers(const Path& folder) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(3);
  while (name_is_taken(folder) && std::ranges::any_of(recordings_in(folder), is_being_written) &&
         std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

/// Only the parent can know that a process was killed by a signal, or left through _exit.
void note_ending(std::vector<Input>& inputs, pid_t child, const Ending& ending) {
  Input* latest = nullptr;
  ProcessRecord record;
  for (Input& input : inputs) {
    input.read([&](const Recording& recording) {
      for (const ProcessRecord& process : recording.processes()) {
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

/// Those who may not read the output may not enter the folder of its parts.
mode_t folder_mode_for(const std::optional<Permissions>& output) {
  if (!output) return ACCESSPERMS;
  mode_t mode = S_IRWXU;
  if ((output->mode & S_IRGRP) != 0) mode |= (output->mode & S_IRWXG) | S_IXGRP;
  if ((output->mode & S_IROTH) != 0) mode |= (output->mode & S_IRWXO) | S_IXOTH;
  return mode;
}

/// Removes a mark whose meaning the output now holds, and the side files that its deleted recording left.
void remove_mark(const Path& mark) {
  const Path deleted = mark.parent_path() / mark.stem().stem().stem();
  if (!name_is_taken(deleted)) remove_recording(deleted);
  ::unlink(mark.c_str());
}

}  // namespace

Parts::Parts(Path output, const std::optional<Permissions>& permissions)
    : output_(std::move(output)), folder_(parts_folder(output_)), permissions_(permissions) {
  std::error_code ignored;
  std::filesystem::create_directories(folder_.parent_path(), ignored);
  if (::mkdir(folder_.c_str(), folder_mode_for(permissions)) != 0) {
    if (errno != EEXIST)
      throw_errno("cannot write in " + std::filesystem::absolute(folder_).parent_path().string());
    throw Error(folder_.string() +
                " holds another run, unfinished or still going. Read it with memtally report, " +
                "choose another name with -o, or replace it with --force");
  }
  if (permissions && permissions_of(folder_).value_or(*permissions).group != permissions->group)
    set_permissions(folder_, {folder_mode_for(permissions), permissions->group});
  lock_ = Descriptor(folder_, O_RDONLY | O_DIRECTORY);
  // The lock shows that the run is still going. The folder is new, so only a brief probe by memtally top can
  // delay it.
  ::flock(lock_.get(), LOCK_EX);
  watcher_.emplace(folder_);
}

Parts::~Parts() {
  if (lock_) ::rmdir(folder_.c_str());
}

Path Parts::pattern_for(const Path& output) {
  return escape_output_pattern(std::filesystem::absolute(parts_folder(output)).string()) + "/%h.%p.%i.db";
}

bool Parts::gather(pid_t child, const Ending& ending) {
  wait_for_stragglers(folder_);
  watcher_->finish();
  NameResolver resolver;
  Inputs inputs;
  inputs.gaps = absences_.take_gaps();
  for (const Path& file : recordings_in(folder_)) {
    try {
      inputs.files.emplace_back(file, resolver);
    } catch (const Error& error) {
      tell(error.what());
      inputs.gaps.push_back(std::string("a process is missing: ") + error.what());
    }
  }
  const std::vector<Path> marks = marks_in(folder_);
  for (const Path& mark : marks) inputs.gaps.push_back(explain_mark(mark));
  if (inputs.files.empty() && !inputs.gaps.empty())
    throw Error("nothing was saved, because " + inputs.gaps.front());
  if (inputs.files.empty()) return false;
  note_ending(inputs.files, child, ending);

  std::optional<Draft> draft;
  if (inputs.files.size() != 1 || !inputs.gaps.empty() || inputs.files.front().file().is_copy()) {
    merge_inputs(inputs, draft.emplace(output_, permissions_));
  } else if (permissions_) {
    set_permissions(inputs.files.front().name(), *permissions_);
  }
  // Signals are blocked until the parts are removed. Parts that stayed beside the output would look like a
  // job that went on.
  const auto block = SignalBlock::of_endings();
  publish(draft ? draft->path() : inputs.files.front().name(), output_, false);
  for (const Path& mark : marks) remove_mark(mark);
  for (const Input& input : inputs.files) {
    if (input.file().is_running()) {
      tell("a process of the job is still running, and goes on recording into " + input.name().string());
    } else {
      remove_recording(input.name());
    }
  }
  // From here on, a folder of this name is another run's.
  if (::rmdir(folder_.c_str()) == 0) lock_ = {};
  return true;
}

}  // namespace memtally
