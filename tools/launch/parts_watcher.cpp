#include "tools/launch/parts_watcher.hpp"

#include <sys/inotify.h>
#include <unistd.h>

#include <csignal>

#include "schema/base/marks.hpp"
#include "schema/base/signal_block.hpp"
#include "schema/base/text.hpp"
#include "schema/store/format.hpp"
#include "schema/store/recovery.hpp"

namespace memtally {
namespace {

constexpr std::chrono::milliseconds local_look_interval{100};
/// Each look at a network file system is a request to a server that thousands of ranks may share.
constexpr std::chrono::milliseconds network_look_interval{2000};
constexpr std::uint32_t new_names = IN_CREATE | IN_MOVED_TO;

/// A part is named HOST.PID.ID.db.
std::optional<std::int64_t> pid_in_part_name(const Path& name) {
  const std::string dotted_pid = name.stem().stem().extension();
  if (name.extension() != ".db" || dotted_pid.empty()) return std::nullopt;
  return parse_count(dotted_pid.substr(1));
}

}  // namespace

PartsWatcher::PartsWatcher(Path folder)
    : folder_(std::move(folder)), notifications_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {
  ::inotify_add_watch(notifications_.get(), folder_.c_str(), new_names);
}

void PartsWatcher::start() {
  const auto block = SignalBlock::of_all();
  try {
    thread_ = std::thread([this] { keep_looking(); });
  } catch (const std::system_error&) {
    // The job must run all the same. Its rings then stay until its end.
  }
}

void PartsWatcher::finish() {
  stop_thread();
  std::filesystem::create_directories(folder_);
  const std::set<Path> present = look();
  for (const Path& name : seen_) {
    if (!present.contains(name) && !mark_deleted(name))
      throw_errno((folder_ / name).string() + " was deleted during the job, and no mark of that can be left");
  }
}

void PartsWatcher::stop_thread() {
  if (!thread_.joinable()) return;
  {
    const std::scoped_lock lock(mutex_);
    is_stopping_ = true;
  }
  stop_wanted_.notify_all();
  thread_.join();
}

void PartsWatcher::keep_looking() {
  const auto interval = has_reliable_locks(folder_) ? local_look_interval : network_look_interval;
  std::set<Path> tried;
  std::set<Path> missed;
  std::unique_lock lock(mutex_);
  while (!stop_wanted_.wait_for(lock, interval, [&] { return is_stopping_; })) {
    lock.unlock();
    try {
      const std::set<Path> present = look();
      for (const Path& name : seen_) {
        if (!present.contains(name)) {
          // The mark is left now in case memtally is killed before finish(). It waits for a second look, so
          // that it does not make an rm -r of the folder fail.
          if (!missed.insert(name).second) mark_deleted(name);
        } else if (present.contains(ring_path(name)) && !tried.contains(name) &&
                   finish_if_dead(folder_ / name)) {
          tried.insert(name);
        }
      }
    } catch (const std::exception&) {
      // Whatever is wrong with the files is reported when they are gathered.
    }
    lock.lock();
  }
}

std::set<Path> PartsWatcher::look() {
  // The folder may have been deleted, and made again by a process that started later.
  ::inotify_add_watch(notifications_.get(), folder_.c_str(), new_names);
  read_notifications();
  std::set<Path> present;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder_, ignored)) {
    present.insert(entry.path().filename());
    note_name(entry.path().filename());
  }
  return present;
}

void PartsWatcher::read_notifications() {
  alignas(inotify_event) std::array<char, 8192> buffer{};
  for (ssize_t size = 0; (size = ::read(notifications_.get(), buffer.data(), buffer.size())) > 0;) {
    for (const char* at = buffer.data(); at < buffer.data() + size;) {
      const auto* event = reinterpret_cast<const inotify_event*>(at);
      if (event->len != 0) note_name(event->name);
      at += sizeof(inotify_event) + event->len;
    }
  }
}

void PartsWatcher::note_name(const Path& name) {
  if (pid_in_part_name(name)) seen_.insert(name);
}

bool PartsWatcher::mark_deleted(const Path& name) const {
  const Path part = folder_ / name;
  const std::int64_t pid = *pid_in_part_name(name);
  // A listing can miss a name that is being replaced; and a process that finds no room removes its own file.
  return name_is_taken(part) || name_is_taken(no_room_mark(part, pid)) ||
         leave_mark(deletion_mark(part, pid));
}

}  // namespace memtally
