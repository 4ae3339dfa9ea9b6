#include "inject/session/session.hpp"

#include <unistd.h>

#include "inject/allocators/adapter.hpp"
#include "inject/allocators/nvtx/ranges.hpp"
#include "inject/host/log.hpp"
#include "inject/host/threads.hpp"
#include "schema/base/injection.hpp"
#include "schema/base/process.hpp"
#include "schema/base/settings.hpp"

namespace memtally {
namespace {

constexpr std::chrono::milliseconds sample_interval{50};
/// CUPTI, the loader and the writer are polled less often than NVML, since no figure depends on how soon.
constexpr unsigned samples_between_polls = 4;
/// How long the exit waits for the polling thread, which CUPTI may have blocked.
constexpr std::chrono::seconds poller_timeout{2};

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
    // This tells someone who left the injection variable set in a shell where the files are coming from.
    log::warn("recording to " + wanted.string() + " (set MEMTALLY_OUTPUT to choose the name)");
  } else {
    log::detail("recording to " + wanted.string());
  }
  return writer;
}

ProcessIdentity identify(bool is_attached) {
  ProcessIdentity process = identify_this_process();
  // One rank of a job is attached to by itself, and the others are not missing from its recording.
  if (is_attached) process.world_size = process.local_world_size = std::nullopt;
  return process;
}

}  // namespace

Session::Session(const Path& folder, bool is_attached)
    : is_attached_(is_attached), process_(identify(is_attached)), writer_(start_writer(folder, process_)) {
  if (is_attached) emitter_.push(event::HasFeature{Feature::attached});
}

Session::Capture::Capture(Emitter& emitter, CaptureWay way, bool is_attached)
    : cupti(way == CaptureWay::cupti ? std::make_unique<Cupti>(driver.version) : nullptr),
      recorder(emitter, driver, cupti ? static_cast<const HandleIds&>(*cupti) : handles,
               AllocatorAdapter::hooks_of_all()) {
  recorder.footprint = &overheads;
  if (is_attached) overheads.adopt_earlier_contexts();
  if (environment_flag("MEMTALLY_USES")) recorder.follow_uses();
  const Activity::Wanted activities{environment_flag("MEMTALLY_KERNEL_TIMES"),
                                    environment_flag("MEMTALLY_MIGRATIONS")};
  const std::string following = "following CUDA " + cuda_version_text(driver.version);
  if (cupti) {
    log::detail(following + " through " + cupti->path + " (version " + std::to_string(cupti->version) + ")");
    subscriber.emplace(*cupti, recorder, activities);
    return;
  }
  if (activities.kernel_times) emitter.add_notice("kernel times are not recorded, since they need CUPTI");
  if (activities.migrations) emitter.add_notice("migrations are not recorded, since they need CUPTI");
  log::detail(following + " directly");
  direct.emplace(recorder, handles);
}

void Session::start_capture(CaptureWay way) {
  try {
    capture_ = std::make_unique<Capture>(emitter_, way, is_attached_);
  } catch (const Error& error) {
    if (way == CaptureWay::direct || !is_in_wrapped_call() || chosen_capture() == CaptureWay::cupti) throw;
    capture_ = std::make_unique<Capture>(emitter_, CaptureWay::direct, is_attached_);
    // What follows the first sentence is advice, which is not needed now.
    const std::string reason = error.what();
    log::warn("capturing directly, since " + reason.substr(0, reason.find(". ")));
  }
}

void Session::follow_cuda(CaptureWay way) {
  try {
    // Such a tool starts CUDA only to look at the GPUs. An empty recording of that would pass for the
    // program's.
    if (const auto tool = rival_tool(own_executable())) throw Error(displaced_by(*tool));
    start_capture(way);
    send_early_ranges(capture_->recorder);
    // An allocator whose cache is warm may never call the driver again, and so never show on a stack.
    if (is_attached_) emitter_.guarded([&] { capture_->recorder.stacks.report_loaded_modules(); });
  } catch (const std::exception& error) {
    give_up(error.what());
    return;
  }
  const std::scoped_lock lock(mutex_);
  start_thread("memtally-poll", [this] { poll_until_exit(); });
  polling_ = Polling::running;
}

void Session::give_up(const std::string& reason) {
  why_not_recording_ = reason;
  emitter_.add_gap(nothing_recorded + reason);
}

void Session::begin_measurement(std::uint64_t id) {
  if (capture_) {
    capture_->recorder.needs_freed_sizes = is_attached_;
    sample_footprint();
  }
  emitter_.push(event::MeasurementEdge{.id = id});
}

Measurement Session::end_measurement(std::uint64_t id) {
  if (!is_recording()) throw Error(why_not_recording_);
  sample_footprint();
  std::optional<Measurement> measurement;
  if (emitter_.push(event::MeasurementEdge{.id = id, .is_end = 1}))
    measurement = writer_.wait_for_measurement(id);
  if (writer_.ring().lost() != 0) throw Error("events of this process were lost");
  if (!measurement) throw Error("the recording in " + path().string() + " is not being written");
  return std::move(*measurement);
}

void Session::poll_until_exit() noexcept {
  // In relaxed mode, this thread's queries cannot invalidate a stream capture that another thread has open.
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  std::once_flag relaxed;
  std::unique_lock lock(mutex_);
  for (unsigned round = 1;
       !changed_.wait_for(lock, sample_interval, [&] { return polling_ != Polling::running; }); ++round) {
    lock.unlock();
    std::call_once(relaxed, capture_->driver.exchange_capture_mode, &mode);
    sample_footprint();
    if (round % samples_between_polls == 0) {
      if (capture_->subscriber) capture_->subscriber->poll();
      emitter_.guarded([&] { capture_->recorder.stacks.notice_unloads(); });
      report_writer_fault();
    }
    lock.lock();
  }
  polling_ = Polling::stopped;
  changed_.notify_all();
}

void Session::sample_footprint() {
  const std::scoped_lock lock(sampling_mutex_);
  if (!capture_->sampler.is_stopped()) emitter_.guarded([&] { capture_->sampler.sample_periodically(); });
}

void Session::report_writer_fault() {
  if (const auto fault = writer_.take_fault()) log::warn(*fault);
}

/// Returns false if CUPTI has blocked the polling thread. It would then block the caller too.
bool Session::stop_polling() {
  std::unique_lock lock(mutex_);
  if (polling_ == Polling::running) polling_ = Polling::stopping;
  changed_.notify_all();
  return changed_.wait_for(lock, poller_timeout, [&] { return polling_ == Polling::stopped; });
}

void Session::detach() {
  const bool may_call_cupti = capture_ && stop_polling();
  if (may_call_cupti) sample_footprint();
  emitter_.finish();
  if (may_call_cupti && capture_->subscriber) capture_->subscriber->release_callbacks();
  writer_.detach();
}

void Session::begin_exit() {
  if (!capture_ || ::getpid() != process_.pid || !stop_polling()) return;
  if (capture_->subscriber) capture_->subscriber->check_subscription();
  const RelaxedCapture relaxed(capture_->driver);
  sample_footprint();
  capture_->sampler.stop();
  if (capture_->subscriber) capture_->subscriber->prepare_for_exit();
}

void Session::finish(int exit_status) {
  if (::getpid() != process_.pid) return;
  writer_.finish(exit_status);
  report_writer_fault();
}

}  // namespace memtally
