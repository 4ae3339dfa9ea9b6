#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <string_view>

#include "inject/host/lookup_table.hpp"
#include "inject/host/threads.hpp"
#include "schema/events/ring.hpp"

namespace memtally {

/// The producer's end of the ring. Everything that the library records goes through here, from any thread.
class Emitter {
 public:
  /// A longer string is cut to this many bytes.
  static constexpr std::size_t longest_string = 8192;

  explicit Emitter(Ring& ring) : ring_(ring) {}

  /// Returns false if the ring had no room. The ring counts what it turns away.
  template <class Event>
  bool push(const Event& event) {
    return ring_.push(event);
  }
  /// How many events have been pushed so far, including those that are still being written.
  [[nodiscard]] std::uint64_t events_pushed() const { return ring_.claimed(); }
  void count_lost_event() { ring_.count_lost(1); }

  /// Returns the id of a string. A new string is sent through the ring before any thread can learn its id.
  /// The id is 0 for an empty string, and when the ring has no room.
  TextId intern(std::string_view text);
  TextId intern(const char* text) { return text != nullptr ? intern(std::string_view(text)) : 0; }
  /// Interns a constant string, and keeps its id in `cached` so that later calls need not hash it.
  TextId intern(std::string_view text, std::atomic<TextId>& cached) {
    if (cached.load(std::memory_order_acquire) == 0) cached = intern(text);
    return cached.load(std::memory_order_acquire);
  }

  /// Stores a message that reports show as a warning.
  void add_notice(const std::string& message);
  /// Stores a message that marks the recording as incomplete, and prints it on stderr the first time.
  void add_gap(const std::string& message);

  /// Runs `work` on one of the program's threads, without the program noticing. An exception stops the
  /// recording. Nothing is run once it has stopped, in a forked child, or from within other guarded work.
  template <class Work>
  void guarded(Work work) noexcept {
    if (is_stopped() || is_inside || is_forked_child()) return;
    const ProgramThreadGuard guard;
    is_inside = true;
    try {
      work();
    } catch (const std::exception& error) {
      stop(error.what());
    }
    is_inside = false;
  }
  /// Whether this thread is in guarded(). Driver calls that it makes there are memtally's, not the program's.
  [[nodiscard]] static bool is_in_guarded_work() { return is_inside; }

  /// Ends the recording early, and stores the reason as a gap.
  void stop(const std::string& reason) noexcept;
  /// Ends the recording as planned, with no gap.
  void finish() { stopped_ = true; }
  [[nodiscard]] bool is_stopped() const { return stopped_; }

 private:
  static inline thread_local bool is_inside = false;

  Ring& ring_;
  std::atomic<bool> stopped_{false};
  LookupTable string_ids_;
  std::mutex mutex_;
  TextId last_string_id_ = 0;
};

}  // namespace memtally
