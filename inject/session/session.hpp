#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>

#include "inject/capture/cupti/subscriber.hpp"
#include "inject/footprint/overhead_tracker.hpp"
#include "inject/session/writer_thread.hpp"

namespace memtally {

/// The recording of one process, from the start of CUDA to the exit. A session is never destroyed, because
/// other threads may be inside a callback until the very end.
class Session {
 public:
  /// Creates the recording's files, and throws if that fails. A relative output path is taken from `folder`.
  explicit Session(const Path& folder);

  /// Starts to follow CUDA. If that fails, the recording says why.
  void attach();
  /// Leaves a recording that holds nothing but the reason why it is empty.
  void give_up(const std::string& reason);
  /// This must be called early in the exit, while CUPTI and the driver still work. Callbacks go on after it.
  void begin_exit();
  /// This must be called last of all.
  void finish(int exit_status);

 private:
  /// Everything that follows CUDA, in the order in which it is set up.
  struct Capture {
    explicit Capture(Emitter& emitter);

    const Driver driver;
    const Cupti cupti{driver.version};
    Recorder recorder;
    FootprintSampler sampler{driver, recorder.devices, recorder.pools, recorder.emitter};
    OverheadTracker overheads{recorder, sampler};
    std::optional<Subscriber> subscriber;
  };
  enum class Polling { running, stopping, stopped };

  void poll_until_exit() noexcept;
  void sample_footprint();
  void report_writer_fault();

  const ProcessIdentity process_ = identify_this_process();
  WriterThread& writer_;
  Emitter emitter_{writer_.ring()};
  std::unique_ptr<Capture> capture_;
  Subscriber* subscriber_ = nullptr;  ///< This is null unless CUDA is being followed.

  std::mutex mutex_;
  std::condition_variable changed_;
  Polling polling_ = Polling::stopped;
};

}  // namespace memtally
