#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>

#include "inject/capture/cupti/subscriber.hpp"
#include "inject/emit/emitter.hpp"
#include "inject/session/writer_thread.hpp"

namespace memtally {

/// One process's recording, from CUDA's start to the exit. It is never destroyed: other threads may be in a
/// callback up to the very end.
class Session {
 public:
  /// Makes the files, with a relative output taken from `folder`. Throws if that fails.
  explicit Session(const Path& folder);

  /// Starts to follow CUDA. If that fails, the recording says why.
  void attach();
  /// Leaves a recording that only says why it is empty.
  void give_up(const std::string& reason);
  /// To be called early in the exit, while CUPTI and the driver still work. Callbacks go on after it.
  void begin_exit();
  /// To be called last of all.
  void finish(int exit_status);

 private:
  enum class Chores { running, stopping, stopped };

  void do_chores() noexcept;
  void sample_footprint();
  void report_writer_fault();

  const ProcessIdentity process_ = identify_this_process();
  WriterThread& writer_;
  Names names_{writer_.ring()};
  std::unique_ptr<Recorder> recorder_;
  std::unique_ptr<Subscriber> subscriber_;

  std::mutex mutex_;
  std::condition_variable changed_;
  Chores chores_ = Chores::stopped;
};

}  // namespace memtally
