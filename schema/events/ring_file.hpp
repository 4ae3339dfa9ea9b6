#pragma once

#include <memory>
#include <optional>
#include <string>

#include "schema/base/file.hpp"
#include "schema/base/process.hpp"
#include "schema/events/ring.hpp"

namespace memtally {

/// The first page of a ring file. The slots follow it.
struct RingHeader {
  std::array<char, 8> magic;
  std::uint64_t version;
  std::uint64_t capacity;
  std::array<char, 40> recording_id;

  // What a reader needs to tell whether the owner still lives.
  std::array<char, 40> boot_id;
  std::array<char, 32> pid_namespace;
  std::array<char, 24> start_ticks;
  std::int64_t pid;
  std::uint64_t owner_holds_lock;
  CheckedTime heartbeat;

  CheckedTime exit_time;  ///< Non-zero once the owner has been through exit().
  std::int64_t exit_status;
  std::array<char, 312> fault;  ///< Why the owner's writer gave up, if it did.

  RingCounters counters;

  // These two are 0 in version 1.
  std::uint64_t identity_checksum;           ///< Of all that comes before the heartbeat.
  std::atomic<std::uint64_t> exit_checksum;  ///< Of the exit's time and status, and stored after them.
};

static_assert(offsetof(RingHeader, counters) == 512 && sizeof(RingHeader) <= 4096);

enum class Liveness {
  running,
  dead,
  silent,  ///< On another machine, and no sign of life: probably dead, but its files must be left alone.
};

/// A ring in a shared file mapping, so that published events outlive any death of their process.
class RingFile {
 public:
  /// Makes a ring of at most `bytes`, with all its disk space reserved: a write to a hole on a full disk
  /// would be a SIGBUS. Null when the name is taken. `may_lock` says that nobody will close our descriptor,
  /// so that a lock on it can stand for our being alive.
  static std::unique_ptr<RingFile> create(const Path& path, std::uint64_t bytes, const ProcessIdentity& owner,
                                          bool may_lock);
  /// Opens another process's ring. Nothing done through the result changes the file.
  static std::unique_ptr<RingFile> open(const Path& path);
  /// If the ring's process is dead, turns the slots that it never reached into a hole, which reads the same.
  static void release_unused_space(const Path& path);

  [[nodiscard]] Ring& ring() { return ring_; }
  [[nodiscard]] RingHeader& header() const { return *header_; }
  [[nodiscard]] std::string recording_id() const;
  [[nodiscard]] std::string fault() const;
  [[nodiscard]] Liveness owner_liveness() const;
  /// False once someone else has closed our descriptor, whether or not its number is in use again.
  [[nodiscard]] bool descriptor_is_intact() const { return file_identity(file_.get()) == identity_; }

  /// Takes the page faults that producers would take next. A page faults anew each time that the kernel has
  /// written it back.
  void prepare_pages();
  /// For the owner, on a descriptor that is surely its own. Any access to a file that was cut short raises
  /// SIGBUS, so in that case this puts empty memory of no file in the ring's place, and returns true.
  bool detach_if_cut_short();
  void note_exit(int status);
  void note_fault(const std::string& message);

 private:
  struct Unmap {
    std::size_t bytes;
    void operator()(RingHeader* header) const;
  };
  using Mapping = std::unique_ptr<RingHeader, Unmap>;

  /// `existing` is the version of a ring that is opened rather than made.
  RingFile(Descriptor file, Mapping header, std::optional<RingVersion> existing = std::nullopt);
  static Mapping map(const Descriptor& file, std::size_t bytes, int sharing, const Path& path);

  Descriptor file_;
  std::optional<FileIdentity> identity_ = file_identity(file_.get());
  Mapping header_;
  Ring ring_;
  std::uint64_t prepared_at_ = 0;
  bool is_detached_ = false;
};

inline Path ring_path(const Path& database) { return with_suffix(database, "-ring"); }

/// Whether a living process records into this database.
bool is_being_written(const Path& database);

}  // namespace memtally
