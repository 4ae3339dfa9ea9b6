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

  CheckedTime exit_time;  ///< This is 0 until the owner has been through exit().
  std::int64_t exit_status;
  std::array<char, 312> fault;  ///< Why the owner's writer gave up, if it did.

  RingCounters counters;

  // These two are 0 in version 1.
  std::uint64_t identity_checksum;  ///< It covers all fields before the heartbeat.
  /// It covers the exit's time and status, and is stored after them.
  std::atomic<std::uint64_t> exit_checksum;
};

static_assert(offsetof(RingHeader, counters) == 512 && sizeof(RingHeader) <= 4096);

enum class Liveness {
  running,
  dead,
  /// The owner shows no sign of life, but may be on another machine. It is probably dead, but its files must
  /// be left alone.
  silent,
};

/// A ring in a shared file mapping, so that published events outlive any death of their process.
class RingFile {
 public:
  /// Makes a ring of at most `bytes`, or returns null if the name is taken. All its disk space is reserved,
  /// because a write to a hole on a full disk would raise SIGBUS. `may_lock` promises that nobody will close
  /// our descriptor, so that a lock on it can show readers that we are alive.
  static std::unique_ptr<RingFile> create(const Path& path, std::uint64_t bytes, const ProcessIdentity& owner,
                                          bool may_lock);
  /// Opens another process's ring. Nothing done through the result changes the file.
  static std::unique_ptr<RingFile> open(const Path& path);
  /// If the ring's process is dead, punches a hole where the slots are that it never reached. They still read
  /// as zeroes.
  static void release_unused_space(const Path& path);

  [[nodiscard]] Ring& ring() { return ring_; }
  [[nodiscard]] RingHeader& header() const { return *header_; }
  [[nodiscard]] std::string recording_id() const;
  [[nodiscard]] std::string fault() const;
  [[nodiscard]] Liveness owner_liveness() const;
  /// Returns false once someone else has closed our descriptor, even if its number is in use again.
  [[nodiscard]] bool descriptor_is_intact() const { return file_identity(file_.get()) == identity_; }

  /// Touches the pages that producers will write next, so that the program's threads do not take the page
  /// faults. A page faults again each time that the kernel has written it back.
  void prepare_pages();
  /// If the file has been truncated, replaces the mapping with anonymous memory and returns true, since any
  /// access would raise SIGBUS. Only the owner may call this, and only while descriptor_is_intact().
  bool detach_if_cut_short();
  /// Replaces the mapping with anonymous memory whatever state the file is in. Returns false if that fails.
  bool detach();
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

/// Returns whether a living process records into this database.
bool is_being_written(const Path& database);

}  // namespace memtally
