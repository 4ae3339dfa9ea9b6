#include "schema/events/ring_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "schema/base/error.hpp"
#include "schema/events/ring_header_checks.hpp"

namespace memtally {
namespace {

constexpr std::array<char, 8> ring_magic{'m', 't', 'l', 'y', 'r', 'i', 'n', 'g'};
constexpr std::uint64_t ring_version = static_cast<std::uint64_t>(RingVersion::checked);
constexpr std::uint64_t header_bytes = 4096;
constexpr std::uint64_t header_slots = header_bytes / sizeof(Slot);
constexpr std::uint64_t min_slots = 256;
/// A stamp of version 1 has 56 bits for the position, and no real run comes near that.
constexpr std::uint64_t highest_position = std::uint64_t{1} << 56U;
/// The writer updates the heartbeat far more often than this, so an owner that has not is probably dead.
constexpr Time longest_silence = 10'000'000'000;

template <std::size_t size>
void store_text(std::array<char, size>& field, const std::string& text) {
  field = {};
  text.copy(field.data(), size - 1);
}

template <std::size_t size>
std::string load_text(const std::array<char, size>& field) {
  return {field.begin(), std::ranges::find(field, '\0')};
}

constexpr mode_t write_rights = S_IWUSR | S_IWGRP | S_IWOTH;

/// Makes the ring read-only, which does not affect our mapping. `: > FILE` and truncate then fail for all but
/// root, instead of killing the program with SIGBUS. A network file server may check the permission at each
/// write, so there the ring stays writable.
void protect_from_writes(const Descriptor& file, const Path& path) {
  struct stat status {};
  if (has_reliable_locks(path) && ::fstat(file.get(), &status) == 0)
    ::fchmod(file.get(), status.st_mode & ACCESSPERMS & ~write_rights);
}

struct flock whole_file_lock() {
  struct flock lock {};
  lock.l_type = F_WRLCK;
  return lock;
}

Ring ring_after(RingHeader& header, std::optional<RingVersion> existing) {
  const std::span slots(reinterpret_cast<Slot*>(&header) + header_slots, header.capacity);
  if (existing) return {header.counters, slots, *existing};
  return {header.counters, slots};
}

}  // namespace

void RingFile::Unmap::operator()(RingHeader* header) const { ::munmap(header, bytes); }

RingFile::RingFile(Descriptor file, Mapping header, std::optional<RingVersion> existing)
    : file_(std::move(file)), header_(std::move(header)), ring_(ring_after(*header_, existing)) {}

RingFile::Mapping RingFile::map(const Descriptor& file, std::size_t bytes, int sharing, const Path& path) {
  void* memory = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, sharing, file.get(), 0);
  if (memory == MAP_FAILED) throw_errno("cannot map " + path.string());
  return {static_cast<RingHeader*>(memory), Unmap{bytes}};
}

std::unique_ptr<RingFile> RingFile::create(const Path& path, std::uint64_t bytes,
                                           const ProcessIdentity& owner, bool may_lock) {
  Descriptor file(path, O_RDWR | O_CREAT | O_EXCL);
  if (!file && errno == EEXIST) return nullptr;
  if (!file) throw_errno("cannot write in " + path.parent_path().string());
  try {
    const std::uint64_t capacity = std::bit_floor(std::max(bytes / sizeof(Slot), min_slots));
    const std::uint64_t size = header_bytes + capacity * sizeof(Slot);
    if (const int error = ::posix_fallocate(file.get(), 0, static_cast<off_t>(size)); error != 0) {
      throw_errno("cannot reserve space for " + path.string(), error);
    }
    Mapping header = map(file, size, MAP_SHARED, path);
    ::madvise(header.get(), size, MADV_DONTFORK);
    ::madvise(header.get(), size, MADV_DONTDUMP);
    protect_from_writes(file, path);

    struct flock lock = whole_file_lock();
    header->owner_holds_lock = may_lock && ::fcntl(file.get(), F_SETLK, &lock) == 0 ? 1 : 0;
    header->version = ring_version;
    header->capacity = capacity;
    header->pid = owner.pid;
    header->heartbeat = now();
    store_text(header->recording_id, owner.recording_id);
    store_text(header->boot_id, boot_id());
    store_text(header->pid_namespace, pid_namespace());
    store_text(header->start_ticks, process_start_ticks(owner.pid));
    header->identity_checksum = identity_checksum_of(*header);
    header->magic = ring_magic;
    return std::unique_ptr<RingFile>(new RingFile(std::move(file), std::move(header)));
  } catch (...) {
    ::unlink(path.c_str());
    throw;
  }
}

std::unique_ptr<RingFile> RingFile::open(const Path& path) {
  Descriptor file(path, O_RDONLY | O_NONBLOCK);
  struct stat status {};
  if (!file || ::fstat(file.get(), &status) != 0) throw_errno("cannot read " + path.string());
  const auto size = static_cast<std::uint64_t>(status.st_size);
  if (!S_ISREG(status.st_mode) || size < header_bytes) throw Error(path.string() + " is cut short");

  Mapping header = map(file, size, MAP_PRIVATE | MAP_NORESERVE, path);
  if (header->magic != ring_magic) throw Error(path.string() + " is not a memtally ring");
  if (header->version > ring_version) throw Error(path.string() + " is damaged, or from a newer memtally");
  if (!passes_checks(*header) || !std::has_single_bit(header->capacity) ||
      header->counters.claimed >= highest_position) {
    throw Error(path.string() + " is damaged");
  }
  if (header->capacity > (size - header_bytes) / sizeof(Slot)) throw Error(path.string() + " is cut short");
  const auto version = static_cast<RingVersion>(header->version);
  return std::unique_ptr<RingFile>(new RingFile(std::move(file), std::move(header), version));
}

void RingFile::release_unused_space(const Path& path) {
  std::unique_ptr<RingFile> dead;
  try {
    dead = open(path);
  } catch (const Error&) {
    return;  // The ring is just being made, or has just been removed.
  }
  if (dead->owner_liveness() != Liveness::dead) return;
  const Ring& ring = dead->ring();
  const std::uint64_t touched = ring.claimed() + Ring::vacancy_lead;
  if (touched >= ring.capacity()) return;
  // A damaged counter must not cost events, so the slots themselves have to agree that they were never used.
  const auto* slots = reinterpret_cast<const Slot*>(&dead->header()) + header_slots;
  if (slots[touched].stamp != 0 || slots[ring.capacity() - 1].stamp != 0) return;

  struct stat status {};
  const int reader = dead->file_.get();
  if (::fstat(reader, &status) != 0 || ::fchmod(reader, status.st_mode | S_IWUSR) != 0) return;
  const Descriptor writer(path, O_WRONLY | O_NOFOLLOW | O_NONBLOCK);
  ::fchmod(reader, status.st_mode & ~write_rights);
  if (!writer || file_identity(writer.get()) != dead->identity_) return;
  const auto used = static_cast<off_t>(header_bytes + touched * sizeof(Slot));
  ::fallocate(writer.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, used, status.st_size - used);
}

bool RingFile::detach_if_cut_short() {
  // Unlike fstat, this does not make NFS write the ring's pages back.
  const off_t end = ::lseek(file_.get(), 0, SEEK_END);
  return !is_detached_ && end >= 0 && static_cast<std::size_t>(end) < header_.get_deleter().bytes && detach();
}

bool RingFile::detach() {
  is_detached_ = ::mmap(header_.get(), header_.get_deleter().bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0) != MAP_FAILED;
  return is_detached_;
}

void RingFile::prepare_pages() {
  // This is MADV_POPULATE_WRITE of Linux 5.14. On older kernels the call fails, which does no harm.
  constexpr int populate_for_writing = 23;
  // The call blocks the program's own mmap() calls, so it is made for small pieces.
  constexpr std::size_t piece = std::size_t{256} << 10U;
  // The producers may speed up by this factor before the next call, and still not reach an unprepared page.
  constexpr std::uint64_t headroom = 8;
  const std::uint64_t position = ring_.claimed();
  const std::uint64_t advance = position - std::exchange(prepared_at_, position);
  if (advance == 0) return;
  const std::size_t size = header_.get_deleter().bytes;
  const std::size_t first = position % ring_.capacity() * sizeof(Slot) / piece;
  const std::size_t pieces = (size + piece - 1) / piece;
  const std::size_t ahead = 1 + std::min<std::size_t>(headroom * advance * sizeof(Slot) / piece, pieces / 4);
  for (std::size_t i = 0; i <= ahead; ++i) {
    const std::size_t offset = (first + i) % pieces * piece;
    ::madvise(reinterpret_cast<char*>(header_.get()) + offset, std::min(piece, size - offset),
              populate_for_writing);
  }
}

std::string RingFile::recording_id() const { return load_text(header_->recording_id); }

std::string RingFile::fault() const { return load_text(header_->fault); }

Liveness RingFile::owner_liveness() const {
  struct flock lock = whole_file_lock();
  const bool asked = ::fcntl(file_.get(), F_GETLK, &lock) == 0;
  if (asked && lock.l_type != F_UNLCK) return Liveness::running;

  // A free lock proves nothing across machines, where a file system may keep locks local.
  if (load_text(header_->boot_id) == boot_id()) {
    if (asked && header_->owner_holds_lock != 0) return Liveness::dead;
    const std::string start_ticks = load_text(header_->start_ticks);
    if (!start_ticks.empty() && load_text(header_->pid_namespace) == pid_namespace()) {
      if (process_start_ticks(header_->pid) != start_ticks) return Liveness::dead;
    }
  }
  const bool heard_lately = now() < header_->heartbeat + longest_silence;
  return heard_lately && header_->exit_time == 0 ? Liveness::running : Liveness::silent;
}

void RingFile::note_exit(int status) {
  header_->exit_status = status;
  header_->exit_time = now();
  header_->exit_checksum = exit_checksum_of(*header_);
}

void RingFile::note_fault(const std::string& message) { store_text(header_->fault, message); }

bool is_being_written(const Path& database) {
  try {
    return RingFile::open(ring_path(database))->owner_liveness() == Liveness::running;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace memtally
