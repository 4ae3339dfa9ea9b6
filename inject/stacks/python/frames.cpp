#include "inject/stacks/python/frames.hpp"

#include <thread>

#include "inject/host/threads.hpp"
#include "inject/stacks/python/object.hpp"
#include "schema/base/error.hpp"
#include "schema/base/process.hpp"

namespace memtally {
namespace {

// A new code object may get the address of one that was freed. So deallocations are counted by a hash of the
// address, and what is cached about an address is valid only while that count has not changed.
constexpr unsigned deallocation_bits = 12;
std::array<std::atomic<std::uint32_t>, std::size_t{1} << deallocation_bits> deallocations;
void (*deallocate_code)(std::uintptr_t) = nullptr;

std::atomic<std::uint32_t>& deallocations_at(std::uintptr_t code) {
  return deallocations[code * golden_ratio_hash >> (64 - deallocation_bits)];
}

void count_deallocation(std::uintptr_t code) {
  deallocations_at(code).fetch_add(1, std::memory_order_relaxed);
  deallocate_code(code);
}

// The thread that shuts Python down frees the frames of daemon threads, wherever those are. So it waits for
// the walks under way, and after that only it may walk.
std::atomic<int> active_walks{0};
std::atomic<std::uint32_t> closing_thread{0};

Emitter* emitter_at_shutdown = nullptr;

/// Python's atexit module calls this early in the shutdown, before the frames of other threads are freed.
void* begin_shutdown(void* /*self*/, void* /*arguments*/) {
  if (is_forked_child()) return PythonObject::none();
  emitter_at_shutdown->guarded([] { emitter_at_shutdown->push(event::Shutdown{now()}); });
  closing_thread = thread_id();
  while (active_walks != 0) std::this_thread::yield();
  return PythonObject::none();
}

/// Python calls this itself, with the GIL, between two instructions or as its shutdown begins.
int register_exit_hook(void* /*unused*/) {
  static PythonMethod<void*> method{"memtally_at_exit", begin_shutdown, takes_no_arguments};
  PythonObject::import("atexit").call_method_with("register", PythonObject::function(method));
  return 0;
}

/// From Python 3.14, a frame keeps flags in these low bits of its references to objects.
constexpr std::uintptr_t reference_tags = 3;

int owner_of_frame(const PythonLayout& at, std::uintptr_t frame) {
  return at.owner != PythonLayout::none ? field_of<std::uint8_t>(frame, at.owner) : 0;
}

struct ActiveWalk {
  ActiveWalk() { ++active_walks; }
  ActiveWalk(const ActiveWalk&) = delete;
  ActiveWalk& operator=(const ActiveWalk&) = delete;
  ~ActiveWalk() { --active_walks; }
};

}  // namespace

PythonFrames::PythonFrames(const LoadedModule& module, std::uint32_t module_id, Emitter& emitter)
    : python_(module), module_id_(module_id), emitter_(emitter) {
  if (python_.is_finalizing() != 0) throw Error("Python was shutting down when it first used CUDA");
  emitter_at_shutdown = &emitter;
  PythonObject::bind_to(python_);
  PythonObject::call_soon(register_exit_hook);
  const std::atomic_ref slot(
      *at_address<decltype(deallocate_code)>(python_.code_type + PythonLayout::type_deallocate));
  deallocate_code = slot.load();
  slot.store(count_deallocation);
}

std::span<PythonFrames::Line> PythonFrames::walk(std::span<Line> buffer) {
  const ActiveWalk active;
  if (const std::uint32_t closing = closing_thread; closing != 0 && closing != thread_id()) return {};
  return buffer.first(follow(innermost_frame(), buffer));
}

std::uintptr_t PythonFrames::Call::argument(std::size_t index) const {
  return field_of(locals, index * sizeof(void*)) & ~reference_tags;
}

void PythonFrames::for_each_call(std::uintptr_t code, const std::function<bool(const Call&)>& visit) const {
  const ActiveWalk active;
  if (!is_running()) return;
  const PythonLayout& at = *python_.layout;
  for (std::uintptr_t frame = innermost_frame(); frame != 0; frame = field_of(frame, at.caller)) {
    if (owner_of_frame(at, frame) >= PythonLayout::owned_by_c_stack) continue;
    const Call call{field_of(frame, at.code) & ~reference_tags, frame + at.locals};
    const bool is_wanted =
        code != 0 ? call.code == code
                  : call.code != 0 && field_of(call.code, PythonLayout::type) == python_.code_type;
    if (is_wanted && !visit(call)) return;
  }
}

bool PythonFrames::is_running() { return closing_thread == 0; }

std::uintptr_t PythonFrames::innermost_frame() const {
  const PythonLayout& at = *python_.layout;
  std::uintptr_t frame = python_.thread_state();
  if (frame != 0) frame = field_of(frame, at.frame);
  if (frame != 0 && at.frame_within != PythonLayout::none) frame = field_of(frame, at.frame_within);
  return frame;
}

std::size_t PythonFrames::follow(std::uintptr_t frame, std::span<Line> buffer) {
  constexpr int instruction_bytes = 2;
  const PythonLayout& at = *python_.layout;
  std::size_t used = 0;
  for (; frame != 0 && used + 2 <= buffer.size(); frame = field_of(frame, at.caller)) {
    const int owner = owner_of_frame(at, frame);
    if (owner >= PythonLayout::owned_by_c_stack) {
      buffer[used++] = end_of_call;
      continue;
    }
    const std::uintptr_t code = field_of(frame, at.code) & ~reference_tags;
    if (code == 0 || field_of(code, PythonLayout::type) != python_.code_type) break;

    const int offset = at.minor >= 11
                           ? static_cast<int>(field_of(frame, at.instruction) - code - at.code_size)
                           : field_of<int>(frame, at.instruction) * (at.minor == 10 ? instruction_bytes : 1);
    // Python itself hides a frame that has not got to its first line.
    const bool has_started = at.minor < 11 || owner == PythonLayout::owned_by_generator ||
                             offset >= field_of<int>(code, at.first_traceable) * instruction_bytes;
    if (const Line line = has_started ? line_at(code, offset) : 0; line != 0) buffer[used++] = line;
    if (at.minor < 11 || (at.minor == 11 && field_of<bool>(frame, at.is_entry))) buffer[used++] = end_of_call;
  }
  return used;
}

PythonFrames::Line PythonFrames::line_at(std::uintptr_t code, int offset) {
  const LookupTable::Key key{code, static_cast<std::uint32_t>(offset)};
  const std::uint64_t generation = deallocations_at(code).load(std::memory_order_relaxed);
  if (const auto known = instructions_.find(key); known && *known >> 32U == generation)
    return static_cast<Line>(*known);

  const std::scoped_lock lock(mutex_);
  const Line line = define(code, offset);
  if (line != 0) instructions_.set(key, generation << 32U | line);
  return line;
}

/// Returns 0 if the ring has no room.
PythonFrames::Line PythonFrames::define(std::uintptr_t code, int offset) {
  const event::SourceLine source{
      .module = module_id_,
      .offset = last_line_ + 1,
      .function = emitter_.intern(python_.text_of(field_of(code, python_.layout->function))),
      .file = emitter_.intern(python_.text_of(field_of(code, python_.layout->file))),
      .line = python_.line_of(code, offset)};
  const LookupTable::Key key{std::uint64_t{source.function} << 32U | source.file,
                             static_cast<std::uint32_t>(source.line)};
  if (const auto known = lines_.find(key)) return static_cast<Line>(*known);
  if (!emitter_.push(source)) return 0;
  lines_.set(key, source.offset);
  return ++last_line_;
}

}  // namespace memtally
