#include "inject/session/session.hpp"

#include <unistd.h>

#include "inject/host/threads.hpp"
#include "inject/host/log.hpp"
#include "inject/allocators/nvtx/ranges.hpp"
#include "schema/injection.hpp"
#include "schema/process.hpp"
#include "schema/settings.hpp"

namespace memtally {
namespace {

constexpr std::chrono::milliseconds sample_interval{50};
constexpr unsigned samples_between_chores = 4;
constexpr std::chrono::seconds chore_patience{2};

std::uint64_t size_setting(const char* name, std::uint64_t fallback) {
  const std::string text = environment(name);
  try {
    if (text.empty()) return fallback;
    const std::uint64_t bytes = parse_size(text);
    if (const auto note = missing_unit_note(text)) log::warn(std::string(name) + ": " + *note);
    return bytes;
  } catch (const Error& error) {
    log::warn(std::string(name) + " is ignored: " + error.what());
    return fallback;
  }
}

WriterThread& start_writer(const Path& folder, const ProcessIdentity& process) {
  constexpr const char* default_name = "memtally.%p.db";
  const std::string pattern = environment("MEMTALLY_OUTPUT");
  Path wanted = folder / expand_output_pattern(pattern.empty() ? default_name : pattern, process);
  std::error_code ignored;
  if (!wanted.has_filename() || std::filesystem::is_directory(wanted, ignored)) {
    wanted /= expand_output_pattern(default_name, process);
  }
  WriterThread& writer =
      WriterThread::start({.wanted = wanted,
                           .max_size = size_setting("MEMTALLY_MAX_SIZE", default_max_size),
                           .ring_size = size_setting("MEMTALLY_RING_SIZE", default_ring_size)},
                          process);
  if (writer.path() != wanted) {
    log::warn(wanted.string() + " is taken, so this process records to " + writer.path().string());
  } else if (pattern.empty()) {
    // Whoever forgot the injection variable in a shell learns where the files come from.
    log::warn("recording to " + wanted.string() + " (set MEMTALLY_OUTPUT to choose the name)");
  } else {
    log::detail("recording to " + wanted.string());
  }
  return writer;
}

}  // namespace

Session::Session(const Path& folder) : writer_(start_writer(folder, process_)) {}

void Session::attach() {
  try {
    // Such a tool starts CUDA to look at the GPUs. A clean, empty recording of that would pass for the
    // program's.
    if (const auto tool = rival_tool(own_executable())) throw Error(displaced_by(*tool));
    recorder_ = std::make_unique<Recorder>(writer_.ring(), names_);
    subscriber_ = std::make_unique<Subscriber>(*recorder_, environment_flag("MEMTALLY_KERNEL_TIMES"));
    send_early_ranges(*recorder_);
    log::detail("following CUDA " + cuda_version_text(recorder_->driver.version) + " through " +
                recorder_->cupti.path + " (version " + std::to_string(recorder_->cupti.version) + ")");
  } catch (const std::exception& error) {
    return give_up(error.what());
  }
  const std::scoped_lock lock(mutex_);
  start_thread("memtally-chores", [this] { do_chores(); });
  chores_ = Chores::running;
}

void Session::give_up(const std::string& reason) { names_.note_gap("nothing is recorded: " + reason); }

void Session::do_chores() noexcept {
  // Nothing that this thread does may spoil a capture that another thread has open.
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  std::once_flag relaxed;
  std::unique_lock lock(mutex_);
  for (unsigned round = 1;
       !changed_.wait_for(lock, sample_interval, [&] { return chores_ != Chores::running; }); ++round) {
    lock.unlock();
    std::call_once(relaxed, recorder_->driver.exchange_capture_mode, &mode);
    sample_footprint();
    if (round % samples_between_chores == 0) {
      subscriber_->check_subscription();
      recorder_->activity.flush();
      recorder_->record([&] { recorder_->stacks.notice_unloads(); });
      report_writer_fault();
    }
    lock.lock();
  }
  chores_ = Chores::stopped;
  changed_.notify_all();
}

void Session::sample_footprint() {
  if (!recorder_->meter.is_stopped()) recorder_->record([&] { recorder_->meter.sample(); });
}

void Session::report_writer_fault() {
  if (const auto fault = writer_.take_fault()) log::warn(*fault);
}

void Session::begin_exit() {
  if (!subscriber_ || ::getpid() != process_.pid) return;
  std::unique_lock lock(mutex_);
  if (chores_ == Chores::running) chores_ = Chores::stopping;
  changed_.notify_all();
  // If CUPTI has hung that thread, it would hang this one too.
  if (!changed_.wait_for(lock, chore_patience, [&] { return chores_ == Chores::stopped; })) return;
  lock.unlock();
  subscriber_->check_subscription();
  const RelaxedCapture relaxed(recorder_->driver);
  sample_footprint();
  recorder_->meter.stop();
  recorder_->activity.flush(true);
  subscriber_->leave_if_fragile();
}

void Session::finish(int exit_status) {
  if (::getpid() != process_.pid) return;
  writer_.finish(exit_status);
  report_writer_fault();
}

}  // namespace memtally
