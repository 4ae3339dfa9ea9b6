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
#include "tools/render/terminal.hpp"

namespace memtally {
namespace {

bool is_being_written(const Path& file) {
  try {
    return RingFile::open(ring_path(file))->owner_liveness() == Liveness::running;
  } catch (const Error&) {
    return false;
  }
}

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

}  // namespace

Parts::Parts(Path output, bool replace) : output_(std::move(output)), folder_(parts_folder(output_)) {
  check_output(output_, replace);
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
  ::flock(lock_.get(), LOCK_EX | LOCK_NB);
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

bool Parts::gather(pid_t child, const Ending& ending) {
  wait_for_stragglers(folder_);
  NameResolver resolver;
  std::vector<Input> inputs;
  std::vector<std::string> problems;
  for (const Path& file : recordings_in(folder_)) {
    try {
      inputs.emplace_back(file, resolver);
    } catch (const Error& error) {
      tell(problems.emplace_back(error.what()));
    }
  }
  if (inputs.empty() && !problems.empty()) throw Error("no recording could be read");
  if (inputs.empty()) return false;
  note_ending(inputs, child, ending);
  for (const std::string& problem : problems) {
    inputs.front().edit(
        [&](Database& database) { store_notice(database, "a process is missing: " + problem, true); });
  }

  if (inputs.size() == 1 && !inputs.front().recording().is_copy()) {
    publish(inputs.front().name(), output_, false);
  } else {
    merge_inputs(inputs, output_, false);
  }
  for (const Input& input : inputs) {
    if (input.recording().is_running()) {
      tell("a process of the job is still running, and goes on recording into " + input.name().string());
    } else {
      remove_recording(input.name());
    }
  }
  return true;
}

}  // namespace memtally
