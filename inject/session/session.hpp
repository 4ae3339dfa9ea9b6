#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>

#include "inject/capture/cupti/subscriber.hpp"
#include "inject/capture/direct/direct_capture.hpp"
#include "inject/footprint/overhead_tracker.hpp"
#include "inject/session/writer_thread.hpp"
#include "schema/base/settings.hpp"

namespace memtally {

/// The recording of one process, from the start of CUDA to the exit. A session is never destroyed, because
/// other threads may be inside a callback until the very end.
class Session {
 public:
  /// Creates the recording's files, and throws if that fails. A relative output path is taken from `folder`.
  /// `is_attached` says that the process has been using CUDA for some time.
  Session(const Path& folder, bool is_attached);

  /// Starts to follow CUDA. If CUPTI fails and the driver has been wrapped, direct capture takes its place,
  /// unless MEMTALLY_CAPTURE asks for CUPTI. If nothing works, the recording says why.
  void follow_cuda(CaptureWay way);
  /// Leaves a recording that holds nothing but the reason why it is empty.
  void give_up(const std::string& reason);
  void add_notice(const std::string& message) { emitter_.add_notice(message); }
  [[nodiscard]] bool is_recording() const { return capture_ && !emitter_.is_stopped(); }
  /// Finishes the recording for good, and leaves the process to run on.
  void detach();
  /// Waits a bounded time until a detached recording's files are finished.
  void wait_for_files() { writer_.wait_until_finished(); }
  [[nodiscard]] const Path& path() const { return writer_.path(); }

  void begin_measurement(std::uint64_t id);
  /// Throws, with the reason, if its figures are not known.
  Measurement end_measurement(std::uint64_t id);

  /// This must be called early in the exit, while CUPTI and the driver still work. Callbacks go on after it.
  void begin_exit();
  /// This must be called last of all.
  void finish(int exit_status);

 private:
  /// Everything that follows CUDA, in the order in which it is set up.
  struct Capture {
    Capture(Emitter& emitter, CaptureWay way, bool is_attached);

    const Driver driver;
    const std::unique_ptr<const Cupti> cupti;  ///< This is null under direct capture.
    HandleTable handles{driver};
    Recorder recorder;
    FootprintSampler sampler{driver, recorder.devices, recorder.pools, recorder.emitter};
    OverheadTracker overheads{recorder, sampler, cupti != nullptr};
    // One of these two is set.
    std::optional<Subscriber> subscriber;
    std::optional<DirectCapture> direct;
  };
  enum class Polling { running, stopping, stopped };

  void start_capture(CaptureWay way);
  void poll_until_exit() noexcept;
  bool stop_polling();
  void sample_footprint();
  void report_writer_fault();

  const bool is_attached_;
  const ProcessIdentity process_;
  WriterThread& writer_;
  Emitter emitter_{writer_.ring()};
  std::unique_ptr<Capture> capture_;  ///< This is null unless CUDA is being followed.
  std::string why_not_recording_ = "the recording has stopped";

  std::mutex sampling_mutex_;
  std::mutex mutex_;
  std::condition_variable changed_;
  Polling polling_ = Polling::stopped;
};

}  // namespace memtally
